"""The board as the chart deploys it."""

import urllib.error
import urllib.request

import kube
import pods
import release
import site_setup


def deployed_board_shows_the_pool_and_names_no_pod():
    replicas = release.container_ids()
    release.helm("upgrade", "condo", release.CHART, "--reuse-values", "--set", "board.enabled=true")
    kube.create(kube.pods_in("lab"), pods.pod("private-name", container={"resources": {"limits": {"cpu": "999"}}}))
    service = kube.get(f"/api/v1/namespaces/{release.NAMESPACE}/services/condo-board")["spec"]
    assert service["type"] == "ClusterIP"

    def page(path):
        request = urllib.request.Request(f"http://{service['clusterIP']}/{path}", headers={"Host": "board.example.org"})
        try:
            with urllib.request.urlopen(request, timeout=5) as response:
                return response.read().decode()
        except (urllib.error.URLError, TimeoutError):
            return ""

    pool = f"pool?id={site_setup.POOL_ID}"
    kube.wait_for("the board to show the waiting owner", lambda: "A pod in <strong>lab" in page(pool))
    kube.wait_for("the board to show the pool's offer", lambda: site_setup.POOL_ID in page(""))
    for path in ["", "pools", pool, "lending"]:
        text = page(path)
        assert "<h1>" in text and "private-name" not in text and "may be stale. </strong>The cluster" not in text, text

    user = f"system:serviceaccount:{release.NAMESPACE}:condo-board"
    for verb, group, resource in [("list", "", "pods"), ("patch", "", "nodes"), ("update", "kubecondo.io", "usagereports")]:
        question = {"spec": {"user": user, "resourceAttributes": {"verb": verb, "group": group, "resource": resource}}}
        assert not kube.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", question)["status"]["allowed"], resource

    release.helm("upgrade", "condo", release.CHART, "--reuse-values", "--set", "board.enabled=false")
    assert release.container_ids() == replicas, "the board disturbed the operator"
