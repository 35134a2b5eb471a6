"""Builds the objects that the test creates. They are valid in format 1, and so in every later one."""

from typing import Any

from objects import POOL, Object

# Far longer than the test, so that a pod under such a notice has to be there at the end.
LONG_NOTICE_SECONDS = 3600
# An extra label of every pool, which the test removes to see it repaired.
PROBE_LABEL = "example.org/probe"
HOSTNAME = "kubernetes.io/hostname"
FABRIC = {"key": "example.org/fabric", "value": "infiniband", "effect": "NoSchedule"}
TOLERATE_FABRIC = {"key": FABRIC["key"], "operator": "Exists"}
TOLERATE_POOLS = {"key": POOL, "operator": "Exists"}
TOLERATE_ALL = {"operator": "Exists"}


def namespace(name: str) -> Object:
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}


def node(name: str, labels: dict[str, str] | None = None) -> Object:
    """It has a label and a taint that are not Condo's. The taint keeps no pod off, so it hides no opening."""
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {HOSTNAME: name, "example.org/rack": "7", **(labels or {})}},
        "spec": {"taints": [{"key": "example.org/noisy", "value": "true", "effect": "PreferNoSchedule"}]},
    }


def grant(name: str, **spec: Any) -> Object:
    return {
        "apiVersion": "kubecondo.io/v1alpha1",
        "kind": "NodeGrant",
        "metadata": {"name": name},
        "spec": {"limits": {"keys": ["example.org/*"]}, **spec},
    }


def pool(home: str, notice_seconds: int = LONG_NOTICE_SECONDS, **spec: Any) -> Object:
    """Its id is `<home>.pool`."""
    return {
        "apiVersion": "kubecondo.io/v1alpha1",
        "kind": "DedicatedNodePool",
        "metadata": {"name": "pool", "namespace": home},
        "spec": {
            "labels": {PROBE_LABEL: "true", "example.org/group": home},
            "eviction": {"tolerationSeconds": notice_seconds},
            **spec,
        },
    }


def pod_spec(on: str | None, **spec: Any) -> Object:
    container = {"name": "main", "image": "app", "resources": {"limits": {"cpu": "10m", "memory": "16Mi"}}}
    return {"containers": [container], **({"nodeSelector": {HOSTNAME: on}} if on else {}), **spec}


def pod(home: str, name: str, on: str | None = None, labels: dict[str, str] | None = None, **spec: Any) -> Object:
    metadata = {"name": name, "namespace": home, "labels": labels or {}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec(on, **spec)}


def guest(name: str, on: str | None = None, **spec: Any) -> Object:
    return pod("office", name, on, {"kubecondo.io/spot": "true"}, **spec)


def member(name: str, of: str) -> Object:
    return pod("partners", name, labels={POOL: f"{of}.pool"})


def daemon_set(home: str, name: str, on: str, **spec: Any) -> Object:
    template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec(on, **spec)}
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name, "namespace": home},
        "spec": {"selector": {"matchLabels": {"app": name}}, "template": template},
    }


def binding(item: Object, to: str) -> Object:
    return {"apiVersion": "v1", "kind": "Binding", "metadata": item["metadata"], "target": {"kind": "Node", "name": to}}
