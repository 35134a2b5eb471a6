"""Plays the steps in order, and has the judge look at all that happened after each."""

import argparse
import sys
import tempfile
import time
import traceback
from contextlib import ExitStack
from pathlib import Path

from cluster import Cluster
from judge import Judge
from sandbox import Release, Sandbox
from steps import STEPS, VALUES, Step, Trial


def play(step: Step, trial: Trial) -> bool:
    started = time.monotonic()
    try:
        step(trial)
    except Exception:
        print(f"FAIL {step.__name__} ({time.monotonic() - started:.0f} s)")
        traceback.print_exc(file=sys.stdout)
        print(*trial.judge.faults(), "The operator's log ends:", trial.sandbox.end_of_log(), sep="\n")
        return False
    print(f"ok   {step.__name__} ({time.monotonic() - started:.0f} s)")
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description="Upgrades one release of Condo to another, and rolls back.")
    for name in ["old_programs", "old_chart", "new_programs", "new_chart"]:
        parser.add_argument(name, type=lambda text: Path(text).resolve(), help="a folder")
    arguments = parser.parse_args()
    old = Release(arguments.old_programs, arguments.old_chart)
    new = Release(arguments.new_programs, arguments.new_chart)

    results: list[bool] = []
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="condo-upgrade-")))
        sandbox = Sandbox(folder, old, VALUES, cleanup)
        cluster = Cluster(sandbox, cleanup)
        trial = Trial(old, new, sandbox, cluster, Judge(cluster))
        for step in STEPS:
            if all(results):
                results.append(play(step, trial))
            else:
                print(f"FAIL {step.__name__}: not run, since an earlier step failed")
                results.append(False)
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    sys.exit(0 if all(results) else 1)


main()
