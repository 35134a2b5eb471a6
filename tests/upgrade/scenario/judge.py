"""Holds objects to the state that they had, in every state that the watches have seen since.

A later release may add fields, labels, taints and conditions, so only a loss or a change is a fault.
"""

import hashlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from cluster import Cluster
from manifests import PROBE_LABEL
from objects import (
    DIGEST_LABEL,
    EVICT_AT,
    RECORD,
    Key,
    Object,
    annotations,
    deleted_at,
    epoch,
    key_of,
    labels,
    notice,
    record,
    taints,
)
from watch import CUSTOM_KINDS

# The test writes this deadline on pods to see it corrected. An operator that believed it would evict at once.
FALSE_DEADLINE = "2001-01-01T00:00:00Z"


class Fault(NamedTuple):
    key: Key
    text: str

    def __str__(self) -> str:
        return f"{self.key} {self.text}"


def node_faults(before: Object, now: Object) -> Iterator[str]:
    for taint in taints(before):
        if taint not in taints(now):
            yield f"lost the taint {taint['key']}:{taint['effect']}"
    for key, value in labels(before).items():
        if key not in (PROBE_LABEL, DIGEST_LABEL) and labels(now).get(key) != value:
            yield f"lost the label {key}={value}"
    for field in ["holder", "grant", "since"]:
        if record(now).get(field) != record(before).get(field):
            yield f"changed its record's {field} from {record(before).get(field)} to {record(now).get(field)}"
    text = annotations(now).get(RECORD)
    if text and labels(now).get(DIGEST_LABEL) != hashlib.sha256(text.encode()).hexdigest()[:48]:
        yield "has a record that does not match its digest"


def pod_faults(before: Object, now: Object) -> Iterator[str]:
    promised, current = notice(before), notice(now)
    if now["spec"].get("nodeName") != before["spec"].get("nodeName"):
        yield f"got onto {now['spec']['nodeName']}"
    if (deleted := deleted_at(now)) is not None:
        if not promised:
            yield "was deleted without notice"
        elif deleted < epoch(promised.deadline):
            yield f"was deleted before its deadline, by {epoch(promised.deadline) - deleted:.0f} s"
    elif promised and not current:
        yield "lost its notice"
    elif current != promised:
        yield f"has the notice {current} in place of {promised}"
    elif (shown := annotations(now).get(EVICT_AT)) not in (promised and promised.deadline, FALSE_DEADLINE):
        yield f"shows the deadline {shown}"


def lost_fields(before: object, now: object, path: str) -> Iterator[str]:
    if isinstance(before, dict) and isinstance(now, dict):
        for key, value in before.items():
            yield from lost_fields(value, now.get(key), f"{path}.{key}")
    elif isinstance(before, list) and isinstance(now, list) and len(before) == len(now):
        for index, value in enumerate(before):
            yield from lost_fields(value, now[index], f"{path}[{index}]")
    elif before != now:
        yield f"changed {path} from {before} to {now}"


def spec_faults(before: Object, now: Object) -> Iterator[str]:
    """The UID gives away an object that was deleted and made again while its watch restarted."""
    yield from lost_fields(before["metadata"]["uid"], now["metadata"]["uid"], "metadata.uid")
    yield from lost_fields(before["spec"], now["spec"], "spec")


def webhook_faults(before: Object, now: Object) -> Iterator[str]:
    """Most entries fail open, so one that loses its CA for a moment lets pods in unchecked."""
    # An entry that one release drops and a rollback brings back is new, and the chart gives a new one no CA.
    present = {entry["name"] for entry in now["webhooks"]}
    before["webhooks"] = [entry for entry in before["webhooks"] if entry["name"] in present]
    known = {entry["name"] for entry in before["webhooks"]}
    for entry in now["webhooks"]:
        if entry["name"] in known and not entry["clientConfig"].get("caBundle"):
            yield f"lost the CA of {entry['name']}"


RULES: dict[str, Callable[[Object, Object], Iterator[str]]] = {
    "Node": node_faults,
    "Pod": pod_faults,
    "NodeGrant": spec_faults,
    "DedicatedNodePool": spec_faults,
    "MutatingWebhookConfiguration": webhook_faults,
    "ValidatingWebhookConfiguration": webhook_faults,
}


class Judge:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        # For each object, this has the state to keep and the index of the first event to judge.
        self._held: dict[Key, tuple[Object, int]] = {}

    def hold(self, *items: Object) -> None:
        """From now on, these have to stay as they are."""
        for item in items:
            key = key_of(item)
            events = self._cluster.events(key)
            assert events, f"no watch has seen {key}"
            state = events[-1]["object"]
            if key.kind in CUSTOM_KINDS:
                # Only the manifest's fields count, since a rollback rightly prunes the defaults of a later release.
                state = {**state, "spec": item["spec"]}
            self._held.setdefault(key, (state, len(events) - 1))

    def faults(self) -> list[Fault]:
        faults = [Fault(Key(kind, ""), "is no longer watched") for kind in self._cluster.ended_watches()]
        for key, (state, first) in self._held.items():
            for event in self._cluster.events(key)[first:]:
                faults += [Fault(key, text) for text in RULES[key.kind](state, event["object"])]
                # A pod's rule has judged the time of its delete.
                if event["type"] == "DELETED" and not (key.kind == "Pod" and deleted_at(event["object"])):
                    faults.append(Fault(key, "is gone"))
        return list(dict.fromkeys(faults))

    def acquit(self) -> None:
        assert not self.faults(), "the judge found the faults below"
        for kind in RULES:
            unjudged = [str(key) for key in map(key_of, self._cluster.all(kind)) if key not in self._held]
            assert not unjudged, f"the judge was never told of {unjudged}"
