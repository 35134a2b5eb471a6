"""Upgrades, new certificates and lost replicas."""

import base64
import os
import signal
import ssl
import time
from contextlib import suppress
from pathlib import Path

import kube
import pods
import release
import site_setup
from traffic import Traffic


def rolling_upgrade_fails_no_request():
    old = kube.uids(release.replicas())
    with Traffic() as traffic:
        release.upgrade("next")
        new = release.replicas()
    assert not old & kube.uids(new), "the upgrade did not replace both pods"
    assert {pod["spec"]["nodeName"] for pod in new} == {"shared"}, "a replica runs on the granted node"
    return traffic


def upgrade_without_changes_keeps_the_ca():
    def state():
        return {"Secret": release.secret(), "webhook entries": release.webhooks(), "pods": release.container_ids()}

    before = state()
    tag = release.replicas()[0]["spec"]["containers"][0]["image"].rpartition(":")[2]
    with Traffic() as traffic:
        release.upgrade(tag)
    changed = [name for name, value in state().items() if value != before[name]]
    assert not changed, f"the upgrade changed: {changed}"
    return traffic


def serves(pod, secret):
    """Whether the replica serves the Secret's certificate, and exports its expiry."""
    try:
        served, expiry = release.handshake(release.replica_address(pod), secret["ca.crt"])
    except ssl.SSLCertVerificationError:
        return False
    return served == ssl.PEM_cert_to_DER_cert(secret["tls.crt"]) and expiry in release.metric(
        pod, "condo_certificate_expiry_timestamp_seconds"
    )


def renew_after(damage):
    """Patches the Secret under traffic, and waits for both replicas to serve its next certificate."""
    old = release.secret()
    replicas = release.replicas()
    containers = release.container_ids()

    def renewed():
        secret = release.secret()
        return secret.keys() >= old.keys() and secret["tls.crt"] != old["tls.crt"] and secret

    with Traffic() as traffic:
        kube.patch(release.SECRET, {"data": damage})
        new = kube.wait_for("a new certificate in the Secret", renewed, seconds=90)
        kube.wait_for("both replicas to serve it", lambda: all(serves(pod, new) for pod in replicas), seconds=90)
    assert release.container_ids() == containers, "a replica restarted"
    return old, new, traffic


def lost_certificate_is_issued_again():
    old, new, traffic = renew_after({"tls.crt": None})
    assert new["ca.crt"] == old["ca.crt"], "the CA changed"
    return traffic


def mismatched_key_is_replaced():
    key = kube.run("openssl", "genpkey", "-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-256")
    old, new, traffic = renew_after({"tls.key": base64.b64encode(key.encode()).decode()})
    assert new["ca.crt"] == old["ca.crt"], "the CA changed"
    return traffic


def ca_rotates_with_overlap():
    old, new, traffic = renew_after({"ca.key": None})
    assert new["ca.key"] != old["ca.key"], "the CA's key is the same"
    for pod in release.replicas():
        assert not serves(pod, new | {"ca.crt": old["ca.crt"]}), "the new certificate is signed by the old CA"
    return traffic


def process_of(pod):
    container = pod["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2]
    for cgroup in Path("/proc").glob("[0-9]*/cgroup"):
        with suppress(FileNotFoundError, ProcessLookupError):
            if container in cgroup.read_text():
                return int(cgroup.parent.name)
    raise AssertionError(f"no process belongs to container {container}")


def leaders():
    return [pod for pod in release.replicas() if release.metric(pod, "condo_leader") == [1]]


def await_leader():
    def agreed():
        claimed = leaders()
        return [pod["metadata"]["name"] for pod in claimed] == [release.lease_holder()] and claimed[0]

    return kube.wait_for("the Lease's holder, and no other replica, to export condo_leader 1", agreed)


def follower_takes_over_from_a_killed_leader():
    leader = await_leader()
    name = leader["metadata"]["name"]
    process = process_of(leader)

    # Frozen, it cannot hand the Lease back when its pod is deleted; deleted, it is not restarted when killed.
    killed = time.time()
    os.kill(process, signal.SIGSTOP)
    kube.delete(f"{release.PODS}/{name}?gracePeriodSeconds=0")
    os.kill(process, signal.SIGKILL)

    others = [t for t in kube.get(site_setup.GRANTED)["spec"]["taints"] if t["key"] != site_setup.POOL_KEY]
    kube.patch(site_setup.GRANTED, {"spec": {"taints": others}})
    assert release.lease_holder() == name, "the Lease was handed over, so this was no crash"

    kube.wait_for("the taint to be repaired", site_setup.is_tainted)
    took = time.time() - killed
    assert release.lease_holder() not in (name, None, ""), "the taint was repaired without the Lease"
    assert took <= 20, f"the first write came after {took:.1f} s"
    await_leader()
    return f"the taint was repaired after {took:.1f} s"


def assert_operator_is_down():
    try:
        pods.dry_run("guest", pods.guarded_pod())
    except kube.ApiError as error:
        assert "failed calling webhook" in str(error), error
    else:
        raise AssertionError("a pod that needs the guard was admitted with no operator running")


def network_plugin_and_operator_start_unaided():
    site_setup.create_namespace("network")
    plugin_pods = kube.pods_in("network")
    labels = {"app": "plugin"}
    template = pods.pod("plugin", labels, hostNetwork=True, tolerations=[{"operator": "Exists"}])
    kube.create(
        "/apis/apps/v1/namespaces/network/daemonsets",
        {"metadata": {"name": "plugin"}, "spec": {"selector": {"matchLabels": labels}, "template": template}},
    )

    def await_plugin(apart_from):
        def running():
            ready = [p for p in kube.items(plugin_pods) if kube.is_ready(p) and p["metadata"]["uid"] not in apart_from]
            return {pod["spec"]["nodeName"] for pod in ready} == {"shared", "granted"} and kube.uids(ready)

        return kube.wait_for("a new plugin pod to run on each node", running)

    first = await_plugin(apart_from=set())

    # As on a node without a network, only the plugin can start.
    with site_setup.cordoned("shared"):
        running = kube.uids(release.replicas())
        kube.delete(release.PODS)
        kube.wait_for("the replicas to go", lambda: not running & kube.uids(kube.items(release.PODS)))
        assert_operator_is_down()

        # These pending pods were created while the webhook could still answer.
        pending = kube.uids(kube.items(release.PODS))
        kube.delete(release.PODS)
        kube.delete(plugin_pods)
        await_plugin(apart_from=first)
        assert_operator_is_down()

    assert not pending & kube.uids(release.replicas()), "the operator's pods are not new"
    release.await_service()
    await_leader()
    pods.assert_steered(pods.dry_run("lab", pods.pod("owner")))
    for pod in kube.items(plugin_pods):
        assert "kubecondo.io/evict-at" not in pod["metadata"].get("annotations", {}), "a plugin pod was given notice"
    kube.delete("/apis/apps/v1/namespaces/network/daemonsets/plugin")
