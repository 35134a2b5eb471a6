"""What to show when a scenario fails."""

import subprocess
import threading
import time
from contextlib import suppress
from glob import glob
from pathlib import Path

import kube
import release

LOGS = kube.WORK / "logs"
TAIL = 30


def keep_operator_logs():
    """The kubelet deletes a log with its pod, and a replica that is gone is often the one to ask."""

    def copy_forever():
        sources = {}
        while True:
            for path in map(Path, glob(f"{LOGS}/*/pods/{release.NAMESPACE}_*/*/*.log")):
                if path not in sources:
                    with suppress(FileNotFoundError):
                        sources[path] = path.open("rb")
            for path, source in sources.items():
                if text := source.read():
                    pod = path.parts[-3].split("_")[1]
                    with (LOGS / f"{pod}.log").open("ab") as copy:
                        copy.write(text)
            time.sleep(0.5)

    threading.Thread(target=copy_forever, daemon=True).start()


def show(title, text):
    print(f"  --- {title}")
    for line in text.splitlines()[-TAIL:]:
        print(f"  {line[:400]}")


def dump(since):
    marks = "custom-columns=NAME:.metadata.name,TAINTS:.spec.taints,LABELS:.metadata.labels"
    for arguments in (
        ["nodes", "--output", marks],
        ["pods", "--all-namespaces", "--output", "wide"],
        ["dedicatednodepools", "--all-namespaces", "--output", "jsonpath={range ..conditions[*]}{@}{'\\n'}{end}"],
        ["events", "--all-namespaces", "--sort-by", ".metadata.creationTimestamp"],
    ):
        command = ["kubectl", "--request-timeout=5s", "get", *arguments]
        result = subprocess.run(command, check=False, capture_output=True, text=True)
        show(arguments[0], result.stdout + result.stderr)
    lines = (LOGS / "apiserver.log").read_text(errors="replace").splitlines()
    show("failed webhook calls", "\n".join(line for line in lines if "Failed calling webhook" in line))
    for path in sorted(LOGS.glob("condo-*.log")):
        if path.stat().st_mtime >= since:
            show(path.name, path.read_text(errors="replace"))
    crashed = LOGS / "crashed"
    for server in crashed.read_text().split() if crashed.exists() else []:
        show(f"{server} has crashed", (LOGS / f"{server}.log").read_text(errors="replace"))
    print("  --- set CONDO_NODE_LOGS to a folder to keep every log in full")
