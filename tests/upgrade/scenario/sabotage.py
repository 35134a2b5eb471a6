"""Breaks each promise on purpose, and expects the judge to say so. The operator undoes several of these at once."""

import json

from cluster import Cluster, wait_for
from judge import Judge
from objects import NOTICE, POOL, RECORD, Key, Object, record, taints


def break_promises(cluster: Cluster, judge: Judge) -> None:
    def expect(key: Key, text: str) -> None:
        def is_reported() -> bool:
            return any(fault.key == key and fault.text.startswith(text) for fault in judge.faults())

        wait_for(f"the judge to report that {key} {text}", is_reported)

    def pod(name: str) -> Key:
        return Key("Pod", name, "office")

    def edit_notice(key: Key, change: Object) -> None:
        patch = {"status": {"conditions": [{"type": NOTICE, **change}]}}
        cluster.write([cluster.latest(key)], "patch", "--subresource=status", f"--patch={json.dumps(patch)}")

    edit_notice(pod("dedicated"), {"$patch": "delete"})
    expect(pod("dedicated"), "lost its notice")
    edit_notice(pod("max-run"), {"message": "Leaves at 2100-01-01T00:00:00Z: postponed"})
    expect(pod("max-run"), "has the notice")

    spare = Key("NodeGrant", "spare")
    # Deleting the grant would open its node only after the release delay.
    cluster.patch([cluster.latest(spare)], {"spec": {"nodeNames": ["absent"], "nodeSelector": None}})
    expect(pod("waiting-regular"), "got onto spare")
    doomed = [pod("regular"), pod("reserved"), spare]
    cluster.kubectl([cluster.latest(key) for key in doomed], "delete", "--wait=false")
    expect(pod("regular"), "was deleted without notice")
    expect(pod("reserved"), "was deleted before its deadline")
    expect(spare, "is gone")

    physics = Key("DedicatedNodePool", "pool", "physics")
    cluster.patch([cluster.latest(physics)], {"spec": {"spot": {"policy": "Allow"}}})
    expect(physics, "changed spec.spot.policy")
    expect(pod("waiting-guest"), "got onto physics")

    vision = Key("Node", "vision")
    node = cluster.latest(vision)
    forged = json.dumps({**record(node), "since": "2100-01-01T00:00:00Z"})
    metadata = {"labels": {"example.org/rack": None}, "annotations": {RECORD: forged}}
    others = [taint for taint in taints(node) if taint["key"] != POOL]
    cluster.patch([node], {"metadata": metadata, "spec": {"taints": others}})
    for text in [
        f"lost the taint {POOL}",
        "lost the label",
        "changed its record's since",
        "has a record that does not",
    ]:
        expect(vision, text)

    webhooks = Key("MutatingWebhookConfiguration", "condo")
    removal = [{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]
    cluster.write([cluster.latest(webhooks)], "patch", "--type=json", f"--patch={json.dumps(removal)}")
    expect(webhooks, "lost the CA")
