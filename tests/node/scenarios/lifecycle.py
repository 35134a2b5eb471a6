"""Installing and removing."""

import json

import kube
import pods
import release
import site_setup

AS_FOUND = kube.WORK / "nodes-as-found.json"


def node_marks():
    return {
        node["metadata"]["name"]: {
            "labels": node["metadata"]["labels"],
            "annotations": node["metadata"].get("annotations", {}),
            "taints": node["spec"].get("taints", []),
        }
        for node in kube.items("/api/v1/nodes")
    }


def chart_installs_under_restricted_pod_security():
    site_setup.create_namespace(release.NAMESPACE, {"pod-security.kubernetes.io/enforce": "restricted"})
    site_setup.create_namespace("lab")
    site_setup.create_namespace("guest")

    # Somebody else's marks, which have to outlast Condo's.
    theirs = {"example.com/rack": "7"}
    taint = {"key": "example.com/noisy", "effect": "PreferNoSchedule"}
    kube.patch(site_setup.GRANTED, {"metadata": {"labels": theirs, "annotations": theirs}, "spec": {"taints": [taint]}})
    AS_FOUND.write_text(json.dumps(node_marks()))

    # Before the grant, nothing else tells the scheduler to keep the operator off this node.
    with site_setup.cordoned("granted"):
        release.install()
        release.replicas()
    pods.assert_spot(pods.dry_run("guest", pods.guarded_pod()))

    site_setup.grant_and_claim()
    assert site_setup.is_tainted(), "the pool is Ready, but its node has no taint"
    pods.assert_steered(pods.dry_run("lab", pods.pod("owner")))


def uninstall_blocks_nothing():
    marked = node_marks()
    kube.create(kube.pods_in("lab"), pods.pod("left-waiting", {"kubecondo.io/gang": "short", "kubecondo.io/gang-size": "2"}))
    release.uninstall()
    pods.await_report("left-waiting", "started")
    assert site_setup.is_tainted() and node_marks() == marked, f"the uninstall changed the nodes: {node_marks()}"
    assert not release.webhooks(), "webhook entries are left"
    assert not kube.items(f"{release.ADMISSION}/validatingadmissionpolicybindings"), "admission policies are left"
    pods.dry_run("guest", pods.guarded_pod())
    assert kube.find(site_setup.POOL) and kube.items(site_setup.GRANTS), "the pool or its grant went with the release"

    release.install()
    pods.assert_spot(pods.dry_run("guest", pods.guarded_pod()))
    assert node_marks() == marked, f"the reinstall changed the nodes: {node_marks()}"

    found = json.loads(AS_FOUND.read_text())
    kube.delete(site_setup.GRANTS)
    kube.wait_for("the nodes to be as they were found", lambda: node_marks() == found)
    release.uninstall()
    assert node_marks() == found, f"marks came back: {node_marks()}"
