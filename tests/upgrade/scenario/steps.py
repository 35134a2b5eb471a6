"""The course of the test. Each step goes on from where the last one left the cluster."""

from collections.abc import Callable
from dataclasses import dataclass

import probes
import queueing
import reports
import sabotage
import site_setup
from cluster import Cluster
from judge import Judge
from sandbox import Release, Sandbox, set_flags

VALUES = [
    "systemNamespaces={openshift-*,agents}",
    f"spotPriority={probes.SPOT_PRIORITY}",
    f"maxGracePeriodSeconds={probes.MAX_GRACE_SECONDS}",
    "viewer.enabled=true",
]


@dataclass(frozen=True)
class Trial:
    old: Release
    new: Release
    sandbox: Sandbox
    cluster: Cluster
    judge: Judge


Step = Callable[[Trial], None]


def check_operator(trial: Trial, name: str) -> None:
    probes.admits_pods(trial.cluster, trial.judge, name)
    probes.looks_at_everything(trial.cluster)
    status = trial.sandbox.run("kubectl", "condo", "status", "--all-namespaces")
    for pool in trial.cluster.all("DedicatedNodePool"):
        assert pool["status"]["id"] in status, f"the plugin does not show {pool['status']['id']}:\n{status}"


def change_operator(trial: Trial, release: Release, name: str, *, across_a_notice: bool) -> None:
    """Follows a change of the chart. As in a rolling update, the last operator first serves under the next chart."""
    probes.admits_pods(trial.cluster, trial.judge, f"amid-{name}")
    short = probes.ShortNotice(trial.cluster, trial.judge, name) if across_a_notice else None
    trial.sandbox.stop_operator()
    trial.sandbox.start_operator(release)
    assert not short or short.is_still_running(), "the operator came up too late to show that it awaits a deadline"
    site_setup.add_group(trial.cluster, trial.judge, name)
    check_operator(trial, name)
    if short:
        short.wait_until_carried_out()
    trial.judge.acquit()


def roll_back(trial: Trial, name: str, *, across_a_notice: bool) -> None:
    trial.sandbox.helm("rollback")
    installed = trial.sandbox.helm("get manifest", "--revision=1")
    assert trial.sandbox.helm("get manifest") == installed, "the rollback did not bring the old chart back"
    change_operator(trial, trial.old, name, across_a_notice=across_a_notice)


def old_release_serves_a_site(trial: Trial) -> None:
    site_setup.build(trial.cluster, trial.judge)
    check_operator(trial, "install")
    trial.judge.acquit()


def plain_upgrade_keeps_everything(trial: Trial) -> None:
    trial.sandbox.helm("upgrade", str(trial.new.chart), *set_flags(trial.sandbox.required_values() + VALUES))
    change_operator(trial, trial.new, "upgrade", across_a_notice=True)
    reports.store(trial.sandbox)


def rollback_keeps_everything(trial: Trial) -> None:
    roll_back(trial, "rollback", across_a_notice=True)


def upgrade_with_reused_values_keeps_everything(trial: Trial) -> None:
    """As the manual says to do it. Plain --reuse-values would leave out the new chart's defaults."""
    trial.sandbox.helm("upgrade", str(trial.new.chart), "--reset-then-reuse-values")
    change_operator(trial, trial.new, "reuse", across_a_notice=False)
    reports.check(trial.sandbox)


def second_rollback_keeps_everything(trial: Trial) -> None:
    roll_back(trial, "second-rollback", across_a_notice=False)


def pending_pods_outlast_the_coming_and_going_of_the_queue(trial: Trial) -> None:
    cluster, line = trial.cluster, queueing.Line(trial.cluster)
    trial.sandbox.helm("upgrade", str(trial.new.chart), "--reset-then-reuse-values", "--set=queue.enabled=true")
    trial.sandbox.stop_operator()
    trial.sandbox.start_operator(trial.new)
    line.join_through_the_queue("second")
    line.join_through_the_queue("third")
    line.advance()
    line.advance()
    # An operator that saw the old chart's settings would release the pod by itself.
    trial.sandbox.stop_operator()
    trial.sandbox.helm("rollback")
    # As the changelog says to do it.
    released = trial.sandbox.run(str(trial.new.programs / "kubectl-condo"), "queue", "--release-all")
    assert released == "1 pod released\n", released
    trial.sandbox.start_operator(trial.old)
    line.advance()
    line.clear()
    probes.admits_pods(cluster, trial.judge, "after-the-queue")


def judge_notices_broken_promises(trial: Trial) -> None:
    trial.judge.acquit()
    sabotage.break_promises(trial.cluster, trial.judge)


STEPS: list[Step] = [
    old_release_serves_a_site,
    plain_upgrade_keeps_everything,
    rollback_keeps_everything,
    upgrade_with_reused_values_keeps_everything,
    second_rollback_keeps_everything,
    pending_pods_outlast_the_coming_and_going_of_the_queue,
    judge_notices_broken_promises,
]
