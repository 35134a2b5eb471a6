"""Owners of which the pool has room for one at a time."""

import manifests as make
from cluster import Cluster, documents, wait_for
from objects import Object, condition, key_of
from site_setup import start, wait_until_running


def whole_node(name: str) -> Object:
    pod = make.pod("vision", f"line-{name}")
    pod["spec"]["containers"][0]["resources"]["limits"]["cpu"] = "6"
    return pod


class Line:
    """It begins with one pod that runs, and one that the scheduler has turned away."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._pods = [whole_node("running"), whole_node("first")]
        start(cluster, self._pods[0])
        cluster.create(self._pods[1])
        self._wait_until_pending("Unschedulable")

    def _wait_until_pending(self, reason: str) -> None:
        self._cluster.wait(key_of(self._pods[-1]), "wait", lambda seen: condition(seen, "PodScheduled").get("reason") == reason)

    def join_through_the_queue(self, name: str) -> None:
        pod = whole_node(name)
        dry_run = ["create", "--dry-run=server", "--output=json"]
        wait_for("owners to be queued", lambda: "schedulingGates" in next(documents(self._cluster.kubectl([pod], *dry_run)))["spec"])
        self._cluster.create(pod)
        self._pods.append(pod)
        self._wait_until_pending("SchedulingGated")

    def advance(self) -> None:
        """Ends the pod that runs, and sees the oldest of the others start."""
        self._cluster.kubectl([self._pods.pop(0)], "delete")
        wait_until_running(self._cluster, self._pods[0])

    def clear(self) -> None:
        self._cluster.kubectl(self._pods, "delete")
