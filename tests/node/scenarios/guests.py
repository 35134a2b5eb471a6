"""What a spot pod's container sees when it has to leave."""

import time

import kube
import pods
import site_setup
from release import MAX_GRACE

GUESTS = kube.pods_in("guest")
OWNERS = kube.pods_in("lab")
FORCE_AFTER = MAX_GRACE + 10
# For the scheduler, the kubelet and containerd on a busy machine.
SLACK = 10


def create_guest(name, container, **details):
    """A spot pod that takes every CPU of the granted node."""
    cpus = kube.get(site_setup.GRANTED)["status"]["allocatable"]["cpu"]
    container = {"resources": {"requests": {"cpu": cpus}}, **container}
    on_granted = {"kubernetes.io/hostname": "granted"}
    guest = kube.create(GUESTS, pods.pod(name, pods.SPOT, container=container, nodeSelector=on_granted, **details))
    pods.assert_spot(guest)
    return guest


def create_owner(name):
    """The shared node has room for it, so only steering makes it preempt."""
    owner = kube.create(OWNERS, pods.pod(name, container={"resources": {"requests": {"cpu": "100m"}}}))
    pods.assert_steered(owner)


def await_owner(name):
    started = pods.await_report(name, "started")
    node = kube.get(f"{OWNERS}/{name}")["spec"]["nodeName"]
    assert node == "granted", f"the owner runs on {node}"
    return started


def is_leaving(name):
    pod = kube.find(f"{GUESTS}/{name}")
    return pod is None or "deletionTimestamp" in pod["metadata"]


def spot_pod_gets_sigterm_and_the_owner_runs():
    create_guest("polite", {})
    pods.await_report("polite", "started")

    arrived = time.time()
    create_owner("first-owner")
    signalled = pods.await_report("polite", "sigterm")
    started = await_owner("first-owner")

    assert arrived < signalled < started, f"out of order: {arrived=} {signalled=} {started=}"
    kube.wait_for("the guest to go", lambda: not kube.find(f"{GUESTS}/polite"), seconds=SLACK)
    preempted = "/api/v1/namespaces/guest/events?fieldSelector=involvedObject.name=polite,reason=Preempted"
    kube.wait_for("the scheduler to report the preemption", lambda: kube.items(preempted))
    return f"the owner waited {started - arrived:.1f} s"


def guest_reads_its_deadline():
    max_run = 10
    site_setup.configure_pool(spot={"maxRunSeconds": max_run}, eviction={"tolerationSeconds": 6})
    field = {"fieldPath": "metadata.annotations['kubecondo.io/evict-at']"}
    create_guest(
        "punctual",
        {"volumeMounts": [{"name": "pod", "mountPath": "/pod"}]},
        volumes=[{"name": "pod", "downwardAPI": {"items": [{"path": "evict-at", "fieldRef": field}]}}],
        script="until [ -s /pod/evict-at ]; do sleep 0.1; done; cat /pod/evict-at >/out/new; mv /out/new /out/deadline",
    )

    read = pods.await_report("punctual", "deadline")
    deadline = kube.epoch((pods.REPORTS / "punctual/deadline").read_text())
    assert read < deadline, f"the guest learnt of its deadline {read - deadline:.1f} s after it"
    bound = kube.epoch(kube.condition(kube.get(f"{GUESTS}/punctual"), "PodScheduled")["lastTransitionTime"])
    assert max_run <= deadline - bound <= max_run + 3, f"the deadline is {deadline - bound} s after the binding"

    kube.wait_for("the guest to be deleted", lambda: is_leaving("punctual"))
    late = time.time() - deadline
    assert 0 <= late <= 2, f"the guest was deleted {late:+.2f} s from its deadline"
    assert pods.await_report("punctual", "sigterm") >= deadline, "SIGTERM came before the deadline"
    return f"read {deadline - read:.1f} s ahead, deleted {late:.2f} s after it"


def hanging_guest_does_not_hold_the_owner():
    hook = ["sh", "-c", "touch /out/hanging; until [ -e /out/release ]; do sleep 1; done"]
    lifecycle = {"postStart": {"exec": {"command": hook}}}
    guest = create_guest("hanging", {"lifecycle": lifecycle}, terminationGracePeriodSeconds=3600)
    grace = guest["spec"]["terminationGracePeriodSeconds"]
    assert grace == MAX_GRACE, f"the guest has a grace period of {grace} s"
    pods.await_report("hanging", "hanging")

    try:
        arrived = time.time()
        create_owner("second-owner")
        kube.wait_for("the guest to go", lambda: not kube.find(f"{GUESTS}/hanging"))
        held = time.time() - arrived
        waited = await_owner("second-owner") - arrived
    finally:
        # A forced delete leaves the process behind.
        (pods.REPORTS / "hanging/release").touch()

    # A deletion timestamp is cut to whole seconds.
    assert held >= FORCE_AFTER - 1, f"the guest went after {held:.1f} s: it was forced early, or it never hung"
    assert waited <= FORCE_AFTER + SLACK, f"the owner waited {waited:.1f} s"
    return f"the guest was forced out after {held:.1f} s, and the owner waited {waited:.1f} s"


def guest_with_a_finalizer_does_not_hold_the_owner():
    create_guest("clinging", {"command": ["sh", "-c", "touch /out/started; exec sleep 86400"]})
    pods.await_report("clinging", "started")
    kube.patch(f"{GUESTS}/clinging", {"metadata": {"finalizers": ["example.org/hold"]}})
    kube.delete(f"{GUESTS}/clinging?gracePeriodSeconds=86400")
    arrived = time.time()
    create_owner("third-owner")
    waited = await_owner("third-owner") - arrived

    assert not kube.find(f"{GUESTS}/clinging"), "the guest is still there"
    assert waited <= FORCE_AFTER + SLACK, f"the owner waited {waited:.1f} s"
    return f"the owner waited {waited:.1f} s"


def deployment_with_a_node_name_does_not_starve_the_owner():
    cpus = kube.get(site_setup.GRANTED)["status"]["allocatable"]["cpu"]
    labels = {"app": "squatter", **pods.SPOT}
    squatter = pods.pod("squatter", container={"resources": {"requests": {"cpu": cpus}}}, nodeName="granted")
    template = {"metadata": {"labels": labels}, "spec": squatter["spec"]}
    deployments = "/apis/apps/v1/namespaces/guest/deployments"
    spec = {"selector": {"matchLabels": labels}, "template": template}
    kube.create(deployments, {"metadata": {"name": "squatter"}, "spec": spec})
    try:
        pods.await_report("squatter", "started")
        arrived = time.time()
        create_owner("fourth-owner")
        waited = await_owner("fourth-owner") - arrived
    finally:
        kube.delete(f"{deployments}/squatter")
        kube.wait_for("its ReplicaSet to go", lambda: not kube.items("/apis/apps/v1/namespaces/guest/replicasets"))

    assert waited <= 15 + MAX_GRACE + SLACK, f"the owner waited {waited:.1f} s"
    return f"the owner waited {waited:.1f} s"
