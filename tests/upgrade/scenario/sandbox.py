"""Runs the old release's sandbox, and changes the chart and the operator in it."""

import filecmp
import json
import os
import shutil
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

# The sandbox gives up on a component after 180 s, and its message says more than a timeout here would.
COMMAND_SECONDS = 200


@dataclass(frozen=True)
class Release:
    programs: Path
    chart: Path


def set_flags(values: list[str]) -> list[str]:
    return [f"--set={value}" for value in values]


def end(process: subprocess.Popen[str]) -> None:
    process.terminate()
    process.wait()


def files_in(folder: Path) -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Sandbox:
    def __init__(self, folder: Path, release: Release, values: list[str], cleanup: ExitStack) -> None:
        self._programs = folder / "programs"
        self._dir = folder / "cluster"
        # The tools see neither the user's kubeconfig nor their proxies.
        self.environment = {
            "PATH": f"{self._dir / 'bin'}:{self._programs}",
            "HOME": str(folder),
            "KUBECONFIG": str(self._dir / "kubeconfig"),
        }
        self._programs.mkdir()
        self._copy(release, "condo-sandbox", "condo-operator", "kubectl-condo")
        process = subprocess.Popen(
            [str(self._programs / "condo-sandbox"), "up", f"--dir={self._dir}", *set_flags(values)],
            # Under Cargo, the sandbox may build the present tree.
            env={name: value for name, value in os.environ.items() if name != "CARGO"},
            stdout=subprocess.PIPE,
            text=True,
        )
        cleanup.callback(end, process)
        assert process.stdout and process.stdout.readline() == "ready\n", "the sandbox did not start"
        assert files_in(self._dir / "chart") == files_in(release.chart), f"the sandbox's chart is not {release.chart}"

    def run(self, *command: str, text: str = "") -> str:
        result = subprocess.run(
            command,
            input=text,
            env=self.environment,
            check=False,
            capture_output=True,
            text=True,
            timeout=COMMAND_SECONDS,
        )
        assert result.returncode == 0, f"{' '.join(command)}:\n{result.stderr}"
        return result.stdout

    def helm(self, verb: str, *arguments: str) -> str:
        return self.run("helm", "--namespace=condo-system", *verb.split(), "condo", *arguments)

    def required_values(self) -> list[str]:
        """The values that the sandbox adds to its caller's, and that a plain upgrade has to repeat."""
        return ["replicaCount=0", f"webhook.url={self._described('webhookUrl').rpartition('/')[0]}"]

    def stop_operator(self) -> None:
        self.run("condo-sandbox", "stop", "operator", f"--dir={self._dir}")

    def start_operator(self, release: Release) -> None:
        """Returns once it answers reviews. The plugin changes with it."""
        self._copy(release, "condo-operator", "kubectl-condo")
        self.run("condo-sandbox", "start", "operator", f"--dir={self._dir}")
        running = Path("/proc", self._described("operatorPid"), "exe")
        wanted = release.programs / "condo-operator"
        assert filecmp.cmp(running, wanted, shallow=False), f"the operator that runs is not {wanted}"

    def end_of_log(self) -> str:
        return "\n".join((self._dir / "logs/operator.log").read_text().splitlines()[-30:])

    def _copy(self, release: Release, *names: str) -> None:
        for name in names:
            (self._programs / name).unlink(missing_ok=True)
            shutil.copy(release.programs / name, self._programs)

    def _described(self, key: str) -> str:
        return str(json.loads((self._dir / "sandbox.json").read_text())[key])
