"""The cluster that each scenario starts from: `lab` owns the node `granted`, and `guest` owns nothing."""

from contextlib import contextmanager

import kube
import release

POOL_KEY = "kubecondo.io/pool"
POOL_LABEL = "node-restriction.kubernetes.io/condo-pool"
POOL_ID = "lab.gpus"
GRANTS = "/apis/kubecondo.io/v1alpha1/nodegrants"
POOLS = "/apis/kubecondo.io/v1alpha1/namespaces/lab/dedicatednodepools"
POOL = f"{POOLS}/gpus"
GRANTED = kube.node("granted")


def create_namespace(name, labels=None):
    kube.create("/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
    account = f"/api/v1/namespaces/{name}/serviceaccounts/default"
    kube.wait_for(f"the default ServiceAccount of {name}", lambda: kube.find(account))


def grant_and_claim():
    version = {"apiVersion": "kubecondo.io/v1alpha1"}
    grant = {"nodeNames": ["granted"], "namespaces": ["lab"]}
    kube.create(GRANTS, {**version, "kind": "NodeGrant", "metadata": {"name": "lab"}, "spec": grant})
    kube.create(POOLS, {**version, "kind": "DedicatedNodePool", "metadata": {"name": "gpus"}, "spec": {}})
    await_pool()


def await_pool():
    def ready():
        pool = kube.get(POOL)
        return kube.is_ready(pool) and pool["status"]["observedGeneration"] == pool["metadata"]["generation"]

    kube.wait_for("the pool to be Ready", ready)


def configure_pool(**spec):
    kube.patch(POOL, {"spec": spec})
    await_pool()


def is_tainted():
    taints = kube.get(GRANTED)["spec"].get("taints", [])
    return (POOL_KEY, POOL_ID, "NoSchedule") in [(t["key"], t.get("value"), t["effect"]) for t in taints]


@contextmanager
def cordoned(name):
    kube.patch(kube.node(name), {"spec": {"unschedulable": True}})
    try:
        yield
    finally:
        kube.patch(kube.node(name), {"spec": {"unschedulable": None}})


def reset():
    for namespace in ("lab", "guest"):
        kube.delete(f"{kube.pods_in(namespace)}?gracePeriodSeconds=0")
    release.replicas()
    configure_pool(spot=None, eviction=None)
