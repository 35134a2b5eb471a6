"""Makes the grants, pools, pods and notices that have to last, and hands each to the judge once it has settled."""

import time
from datetime import datetime, timedelta, timezone

import manifests as make
from cluster import Cluster, wait_for
from judge import Judge
from manifests import FABRIC, LONG_NOTICE_SECONDS, TOLERATE_ALL, TOLERATE_FABRIC, TOLERATE_POOLS
from objects import (
    POOL,
    POOL_LABEL,
    Key,
    Object,
    condition,
    epoch,
    has_taint,
    is_ready,
    key_of,
    labels,
    notice,
    record,
    shows_its_deadline,
)

# The pending pods select on these labels, so that they can get onto no node but one that has opened.
GRANTED = "example.org/granted"
CLOSED = "example.org/closed"
CHEMISTRY = {"node-restriction.kubernetes.io/owner": "chemistry"}
# Long enough for a busy machine to change the operator meanwhile.
SHORT_NOTICE_SECONDS = 15


def wait_until_running(cluster: Cluster, *pods: Object) -> None:
    for pod in pods:
        cluster.wait(key_of(pod), "run", lambda seen: seen["status"]["phase"] == "Running")


def start(cluster: Cluster, *pods: Object) -> None:
    cluster.create(*pods)
    wait_until_running(cluster, *pods)


def edit(cluster: Cluster, pool: Object, **spec: object) -> None:
    """Changes the manifest too, since the judge holds the pool to that."""
    pool["spec"].update(spec)
    cluster.patch([pool], {"spec": spec})


def wait_until_ready(cluster: Cluster, *pools_and_grants: Object) -> None:
    for item in pools_and_grants:
        cluster.wait(key_of(item), "be Ready at its present generation", is_ready)


def wait_for_notice(cluster: Cluster, pod: Object, reason: str) -> None:
    def is_given(seen: Object) -> bool:
        given = notice(seen)
        return given is not None and given.reason == reason and shows_its_deadline(seen)

    cluster.wait(key_of(pod), f"get notice for {reason}", is_given)


def wait_for_taint(cluster: Cluster, node: str, key: str, effect: str) -> None:
    cluster.wait(Key("Node", node), f"have the taint {key}:{effect}", lambda seen: has_taint(seen, key, effect))


def wait_for_holder(cluster: Cluster, node: str, holder: str) -> None:
    """A record's `since` may advance once after it is written, so this also waits until that time is well past."""

    def is_held(seen: Object) -> bool:
        is_marked = labels(seen).get(POOL_LABEL) == holder and has_taint(seen, POOL, "NoSchedule")
        return is_marked and record(seen).get("holder") == holder and time.time() > epoch(record(seen)["since"]) + 2

    cluster.wait(Key("Node", node), f"be held by {holder}", is_held)


def build(cluster: Cluster, judge: Judge) -> None:
    """Each group has a pool on one node, which is named after the group."""
    now = datetime.now(timezone.utc)
    far_day = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"][(now.weekday() + 3) % 7]
    weekly = {"days": [far_day], "from": "09:00", "to": "13:00", "timeZone": "Europe/Berlin"}
    pools = {
        "vision": make.pool(
            "vision",
            taints=[FABRIC],
            memberNamespaces=["partners"],
            placement={"strategy": "Spread"},
            spot={"maxRunSeconds": LONG_NOTICE_SECONDS // 2},
            reservations=[{"name": "course", "weekly": weekly}],
        ),
        "chemistry": make.pool("chemistry", effect="NoExecute", memberNamespaces=["partners"]),
        "biology": make.pool("biology", effect="NoExecute"),
        "physics": make.pool("physics"),
        "astronomy": make.pool("astronomy"),
        # A guest here gets its short notice as soon as it comes.
        "brief": make.pool("brief", SHORT_NOTICE_SECONDS, spot={"maxRunSeconds": 1}),
    }
    limits = {"effects": ["NoSchedule"], "keys": ["example.org/*"]}
    grants = [
        make.grant("vision", nodeNames=["vision", "not-yet-bought"], namespaces=["vision"], limits=limits),
        make.grant("chemistry", nodeSelector={"matchLabels": CHEMISTRY}, namespaces=["chemistry"]),
        *(make.grant(name, nodeNames=[name], namespaces=[name]) for name in pools.keys() - {"vision", "chemistry"}),
        make.grant("spare", nodeNames=["spare"]),
    ]
    cluster.create(
        *map(make.namespace, [*pools, "office", "partners", "agents"]),
        make.node("shared"),
        make.node("chemistry", {GRANTED: "true", **CHEMISTRY}),
        *(make.node(name, {GRANTED: "true", CLOSED: "true"}) for name in ["physics", "astronomy"]),
        *(make.node(name, {GRANTED: "true"}) for name in ["vision", "biology", "brief", "spare"]),
    )

    pods_before_the_grants(cluster)
    cluster.create(*pools.values(), *grants)
    wait_until_ready(cluster, *pools.values(), *grants)
    for name in pools:
        wait_for_holder(cluster, name, f"{name}.pool")
    wait_for_holder(cluster, "spare", "unclaimed")
    pods_after_the_grants(cluster)

    edit(cluster, pools["physics"], spot={"policy": "Deny"})
    start_and_end = {
        field: f"{now + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"
        for field, seconds in [("start", LONG_NOTICE_SECONDS // 2), ("end", LONG_NOTICE_SECONDS * 2)]
    }
    edit(cluster, pools["astronomy"], reservations=[{"name": "transit", **start_and_end}])
    for name in ["physics", "astronomy"]:
        wait_for_taint(cluster, name, "kubecondo.io/closed", "NoSchedule")
    wait_for_taint(cluster, "vision", FABRIC["key"], FABRIC["effect"])
    wait_for_taint(cluster, "chemistry", POOL, "NoExecute")
    assert not has_taint(cluster.latest(Key("Node", "biology")), POOL, "NoExecute"), "biology is not staged"
    pending_pods(cluster)

    reasons = {
        "dedicated": "Dedicated",
        "trespasser": "Trespass",
        "max-run": "MaxRun",
        "closed": "Closed",
        "reserved": "Reserved",
    }
    for pod in cluster.all("Pod"):
        if reason := reasons.pop(pod["metadata"]["name"], None):
            wait_for_notice(cluster, pod, reason)
        else:
            assert not notice(pod), f"{key_of(pod)} has {notice(pod)}"
    assert not reasons, f"these pods are missing: {list(reasons)}"
    judge.hold(*cluster.all("Pod"), *cluster.all("Node"), *pools.values(), *grants)
    judge.hold(*cluster.all("MutatingWebhookConfiguration"), *cluster.all("ValidatingWebhookConfiguration"))


def pods_before_the_grants(cluster: Cluster) -> None:
    daemon_sets = [
        make.daemon_set("agents", "driver", "chemistry", tolerations=[TOLERATE_ALL]),
        make.daemon_set("office", "blocker", "biology"),
    ]
    cluster.create(*daemon_sets)
    start(
        cluster,
        make.pod("office", "regular", "shared"),
        make.pod("office", "bystander", "vision"),
        make.pod("office", "dedicated", "biology"),
        make.pod("chemistry", "early-owner", "chemistry"),
        # Format 1 takes these for members, although they never asked for the pool.
        make.pod("partners", "keyless-under-no-schedule", "vision", tolerations=[TOLERATE_ALL]),
        make.pod("partners", "keyless-under-no-execute", "chemistry", tolerations=[TOLERATE_ALL]),
        # Only the value `systemNamespaces` keeps this one from getting notice.
        make.pod("agents", "system", "chemistry", tolerations=[TOLERATE_POOLS]),
    )

    def daemons() -> list[Object]:
        return [pod for pod in cluster.all("Pod") if "ownerReferences" in pod["metadata"]]

    wait_for("the DaemonSets' pods", lambda: len(daemons()) == len(daemon_sets))
    wait_until_running(cluster, *daemons())


def pods_after_the_grants(cluster: Cluster) -> None:
    start(
        cluster,
        *(make.pod(home, "owner") for home in ["vision", "chemistry", "biology", "physics"]),
        *(make.member(f"member-of-{home}", home) for home in ["vision", "chemistry"]),
        *(make.guest(f"guest-on-{node}", node) for node in ["shared", "spare", "chemistry"]),
        make.guest("max-run", "vision", tolerations=[TOLERATE_FABRIC]),
        make.guest("closed", "physics"),
        make.guest("reserved", "astronomy"),
    )
    # A direct binding skips admission.
    trespasser = make.pod("office", "trespasser", schedulerName="none")
    cluster.kubectl([trespasser, make.binding(trespasser, "spare")], "create")
    wait_until_running(cluster, trespasser)


def pending_pods(cluster: Cluster) -> None:
    pods = [
        make.pod("office", "waiting-regular", nodeSelector={GRANTED: "true"}, tolerations=[TOLERATE_FABRIC]),
        make.guest("waiting-guest", nodeSelector={CLOSED: "true"}),
    ]
    cluster.create(*pods)
    for pod in pods:
        cluster.wait(
            key_of(pod), "be turned away", lambda seen: condition(seen, "PodScheduled").get("status") == "False"
        )


def add_group(cluster: Cluster, judge: Judge, name: str) -> None:
    """Has the running operator write a record, tolerations and a notice, which those after it have to keep."""
    node = make.node(name)
    grant = make.grant(name, nodeNames=[name], namespaces=[name])
    pool = make.pool(name, effect="NoExecute", taints=[FABRIC], memberNamespaces=["partners"])
    cluster.create(make.namespace(name), node, pool, grant)
    wait_until_ready(cluster, pool, grant)
    wait_for_holder(cluster, name, f"{name}.pool")

    staying = [make.pod(name, "owner"), make.member(f"member-of-{name}", name)]
    guest = make.guest(f"guest-on-{name}", name, tolerations=[TOLERATE_FABRIC])
    start(cluster, *staying, guest)
    for pod in staying:
        seen = cluster.latest(key_of(pod))
        assert seen["spec"]["nodeName"] == name and not notice(seen), f"{key_of(pod)} is not at home: {seen}"
    edit(cluster, pool, spot={"policy": "Deny"})
    wait_for_notice(cluster, guest, "Closed")
    wait_for_taint(cluster, name, "kubecondo.io/closed", "NoSchedule")
    wait_for_taint(cluster, name, POOL, "NoExecute")
    cluster.patch([node], {"metadata": {"labels": {GRANTED: "true", CLOSED: "true"}}})
    judge.hold(node, grant, pool, *staying, guest)
