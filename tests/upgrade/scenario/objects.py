"""Reads Kubernetes objects, and what Condo stores on them in format 1."""

import json
import re
from datetime import datetime
from typing import Any, NamedTuple

Object = dict[str, Any]

POOL = "kubecondo.io/pool"
POOL_LABEL = "node-restriction.kubernetes.io/condo-pool"
DIGEST_LABEL = "node-restriction.kubernetes.io/condo-record"
RECORD = "kubecondo.io/record"
NOTICE = "kubecondo.io/EvictionNotice"
EVICT_AT = "kubecondo.io/evict-at"


class Key(NamedTuple):
    kind: str
    name: str
    namespace: str = ""

    def __str__(self) -> str:
        return "/".join(filter(None, [self.kind, self.namespace, self.name]))


class Notice(NamedTuple):
    """What a notice promises. The rest of its message is free text."""

    reason: str
    given: str
    deadline: str


def key_of(item: Object) -> Key:
    return Key(item["kind"], item["metadata"]["name"], item["metadata"].get("namespace", ""))


def revision(item: Object) -> int:
    return int(item["metadata"]["resourceVersion"])


def labels(item: Object) -> dict[str, str]:
    return dict(item["metadata"].get("labels", {}))


def annotations(item: Object) -> dict[str, str]:
    return dict(item["metadata"].get("annotations", {}))


def condition(item: Object, kind: str) -> Object:
    return next((found for found in item.get("status", {}).get("conditions", []) if found["type"] == kind), {})


def epoch(rfc3339: str) -> float:
    return datetime.strptime(rfc3339, "%Y-%m-%dT%H:%M:%S%z").timestamp()


def is_ready(item: Object) -> bool:
    """Whether a pool or grant is Ready, by a status that describes its present spec."""
    is_current = item.get("status", {}).get("observedGeneration") == item["metadata"]["generation"]
    return bool(is_current and condition(item, "Ready").get("status") == "True")


def taints(node: Object) -> list[Object]:
    return list(node["spec"].get("taints", []))


def has_taint(node: Object, key: str, effect: str) -> bool:
    return any(taint["key"] == key and taint["effect"] == effect for taint in taints(node))


def record(node: Object) -> Object:
    return dict(json.loads(annotations(node).get(RECORD, "{}")))


def notice(pod: Object) -> Notice | None:
    found = condition(pod, NOTICE)
    if found.get("status") != "True":
        return None
    deadline = re.match(r"Leaves at (\S+): ", found["message"])
    assert deadline, f"{key_of(pod)} has a notice that format 1 cannot read: {found}"
    return Notice(found["reason"], found["lastTransitionTime"], deadline[1])


def shows_its_deadline(pod: Object) -> bool:
    """Whether the annotation agrees with the notice, or both are absent."""
    given = notice(pod)
    return annotations(pod).get(EVICT_AT) == (given.deadline if given else None)


def deleted_at(pod: Object) -> float | None:
    """The second of the delete, by the API server's clock."""
    metadata = pod["metadata"]
    if "deletionTimestamp" not in metadata:
        return None
    return epoch(metadata["deletionTimestamp"]) - int(metadata["deletionGracePeriodSeconds"])
