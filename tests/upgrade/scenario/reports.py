"""Samples of each format of the reports. They have to outlast a rollback, and be read whole afterwards."""

import json
from pathlib import Path

from sandbox import Sandbox

SAMPLES = sorted((Path(__file__).parent.parent / "reports").glob("*.json"))


def store(sandbox: Sandbox) -> None:
    sandbox.run("kubectl", "wait", "crd", "--all", "--for=condition=Established")
    for path in SAMPLES:
        sandbox.run("kubectl", "create", "-f", str(path))


def check(sandbox: Sandbox) -> None:
    for path in SAMPLES:
        stored = json.loads(sandbox.run("kubectl", "get", "-f", str(path), "-o", "json"))["items"]
        written = json.loads(path.read_text())["items"]
        assert [item["spec"] for item in stored] == [item["spec"] for item in written], f"{path.name} has changed"
    groups = json.loads(sandbox.run("kubectl", "condo", "report", "--month=2100-01", "-o", "json"))["groups"]
    assert [(row["group"], row["gpuHoursLent"], row["gpuHoursBorrowed"]) for row in groups] == [
        ("default", 0, 20.25),
        ("sample", 20.25, 0),
    ], groups
    assert "gave way to group sample" in sandbox.run("kubectl", "condo", "history", "-n", "kube-public")
