"""Busybox pods. A container reports by leaving files in /out, which outlive it and carry the time."""

import kube
from site_setup import POOL_ID, POOL_KEY, POOL_LABEL

IMAGE = "localhost/busybox:test"
REPORTS = kube.WORK / "reports"
SPOT = {"kubecondo.io/spot": "true"}


def pod(name, labels=None, script="", container=None, **spec):
    """Reports `started`, runs the script, then idles until it reports `sigterm`."""
    program = f"trap 'touch /out/sigterm; exit 143' TERM\ntouch /out/started\n{script}\nsleep 86400 & wait"
    container = {"name": "main", "image": IMAGE, "command": ["sh", "-c", program], **(container or {})}
    container["volumeMounts"] = [*container.get("volumeMounts", []), {"name": "out", "mountPath": "/out"}]
    out = {"name": "out", "hostPath": {"path": str(REPORTS / name), "type": "DirectoryOrCreate"}}
    spec["volumes"] = [*spec.get("volumes", []), out]
    return {"metadata": {"name": name, "labels": labels}, "spec": {"containers": [container], **spec}}


def guarded_pod():
    """A pod that only the fail-closed webhook entry can admit."""
    return pod("guarded", SPOT, tolerations=[{"key": POOL_KEY, "operator": "Exists"}])


def dry_run(namespace, body):
    return kube.create(f"{kube.pods_in(namespace)}?dryRun=All", body)


def await_report(name, report):
    """When the container wrote the report."""
    path = REPORTS / name / report
    kube.wait_for(f"pod {name} to report {report}", path.exists)
    return path.stat().st_mtime


def assert_steered(owner):
    spec = owner["spec"]
    tolerations = [(t.get("key"), t.get("value")) for t in spec["tolerations"]]
    assert (POOL_KEY, POOL_ID) in tolerations, f"an owner lacks the pool's toleration: {tolerations}"
    required = spec.get("affinity", {}).get("nodeAffinity", {}).get("requiredDuringSchedulingIgnoredDuringExecution")
    in_pool = {"key": POOL_LABEL, "operator": "In", "values": [POOL_ID]}
    assert required and all(in_pool in term["matchExpressions"] for term in required["nodeSelectorTerms"]), (
        f"an owner is not steered: {spec.get('affinity')}"
    )


def assert_spot(guest):
    spec = guest["spec"]
    assert spec.get("priorityClassName") == "spot-low-priority" and spec["priority"] < 0, f"not a spot pod: {spec}"
