"""Shows that the running operator works, since one that did nothing would also break nothing."""

import time

import manifests as make
from cluster import Cluster, documents, wait_for
from judge import FALSE_DEADLINE, Judge
from manifests import PROBE_LABEL
from objects import EVICT_AT, POOL_LABEL, Key, Object, deleted_at, epoch, key_of, labels, notice, shows_its_deadline
from site_setup import start, wait_for_notice, wait_until_ready

# Neither is the chart's default, so an upgrade that drops the values shows.
SPOT_PRIORITY = -50
MAX_GRACE_SECONDS = 90
# How long a busy machine may take to act on a deadline.
LATENESS_SECONDS = 10


def admits_pods(cluster: Cluster, judge: Judge, name: str) -> None:
    owner = make.pod("vision", f"owner-{name}")
    guest = make.guest(f"spot-{name}", "spare", terminationGracePeriodSeconds=600)

    def is_steered(pod: Object) -> bool:
        return POOL_LABEL in str(pod["spec"].get("affinity"))

    # The API server takes a moment to load webhook entries that have changed.
    dry_run = ["create", "--dry-run=server", "--output=json"]
    wait_for("owners to be steered", lambda: is_steered(next(documents(cluster.kubectl([owner], *dry_run)))))
    start(cluster, owner, guest)
    judge.hold(owner, guest)
    owner, guest = cluster.latest(key_of(owner)), cluster.latest(key_of(guest))
    assert is_steered(owner) and owner["spec"]["nodeName"] == "vision", f"the owner was not steered: {owner}"
    settings = guest["spec"]["priority"], guest["spec"]["terminationGracePeriodSeconds"]
    assert settings == (SPOT_PRIORITY, MAX_GRACE_SECONDS), f"a guest's priority and grace are {settings}"
    assert not notice(owner) and not notice(guest), "a pod got notice as it came"


def looks_at_everything(cluster: Cluster) -> None:
    """Disturbs the pools' nodes, the pods on granted nodes, the pools and the grants, and waits for each answer."""
    granted = {node["metadata"]["name"] for node in cluster.all("Node") if POOL_LABEL in labels(node)}
    nodes = [node for node in cluster.all("Node") if PROBE_LABEL in labels(node)]
    # A guest under short notice could leave in the middle of this.
    pods = [pod for pod in cluster.all("Pod") if pod["spec"].get("nodeName") in granted - {"brief"}]
    pools, grants = cluster.all("DedicatedNodePool"), cluster.all("NodeGrant")
    assert len(nodes) == len(pools), f"{len(pools)} pools have labelled {len(nodes)} nodes"

    cluster.patch(nodes, {"metadata": {"labels": {PROBE_LABEL: None}}})
    cluster.patch(pods, {"metadata": {"annotations": {EVICT_AT: FALSE_DEADLINE}}})
    # The number of pools differs at each call. It is below every notice, so as a limit it changes nothing.
    cluster.patch(pools, {"spec": {"eviction": {"disruptionBudgetSeconds": len(pools)}}})
    cluster.patch(grants, {"spec": {"limits": {"minTolerationSeconds": len(pools)}}})

    for node in nodes:
        cluster.wait(key_of(node), "get its label back", lambda seen: PROBE_LABEL in labels(seen))
    for pod in pods:
        cluster.wait(key_of(pod), "have its annotation corrected", shows_its_deadline)
    for item in pools + grants:
        generation = cluster.latest(key_of(item))["metadata"]["generation"]
        assert generation > item["metadata"]["generation"], f"the edit did not change {key_of(item)}"
    wait_until_ready(cluster, *pools, *grants)


class ShortNotice:
    """A notice that the running operator gives, and that the next one has to carry out."""

    def __init__(self, cluster: Cluster, judge: Judge, name: str) -> None:
        guest = make.guest(f"brief-{name}", "brief")
        start(cluster, guest)
        wait_for_notice(cluster, guest, "MaxRun")
        judge.hold(guest)
        self._cluster = cluster
        self._key: Key = key_of(guest)
        given = notice(cluster.latest(self._key))
        assert given, f"{self._key} lost its notice"
        self._deadline = epoch(given.deadline)

    def is_still_running(self) -> bool:
        return time.time() < self._deadline

    def wait_until_carried_out(self) -> None:
        """The judge is the one to notice if that is early."""
        self._cluster.wait(self._key, "be evicted", deleted_at)
        deletes = (deleted_at(event["object"]) for event in self._cluster.events(self._key))
        lateness = next(filter(None, deletes)) - self._deadline
        assert lateness <= LATENESS_SECONDS, f"{self._key} was evicted {lateness:.0f} s after its deadline"
