"""The Helm release, and its replicas as seen from outside."""

import base64
import re
import socket
import ssl
import urllib.request
from pathlib import Path

import kube

NAMESPACE = "condo-system"
MAX_GRACE = 3
PODS = kube.pods_in(NAMESPACE)
SECRET = f"/api/v1/namespaces/{NAMESPACE}/secrets/condo-tls"
ADMISSION = "/apis/admissionregistration.k8s.io/v1"
CHART = str(Path(__file__).resolve().parents[3] / "charts/condo")


def helm(*arguments):
    return kube.run("helm", *arguments, "--namespace", NAMESPACE, "--wait", "--timeout", "60s")


def _values(tag):
    image = f"image.repository=localhost/condo,image.tag={tag},image.pullPolicy=Never"
    return ["--set", f"{image},maxGracePeriodSeconds={MAX_GRACE},releaseDelaySeconds=3"]


def install():
    helm("install", "condo", CHART, *_values("test"))
    await_service()


def upgrade(tag):
    helm("upgrade", "condo", CHART, *_values(tag))


def uninstall():
    helm("uninstall", "condo")
    kube.wait_for("the operator's pods to go", lambda: not kube.items(PODS))


def replicas():
    """The two ready pods, once there is no other."""

    def settled():
        pods = kube.items(PODS)
        return len(pods) == 2 and all(map(kube.is_ready, pods)) and pods

    return kube.wait_for("exactly two replicas, both ready", settled)


def container_ids():
    """These change when a pod is replaced, and when its container restarts."""
    return {pod["status"]["containerStatuses"][0]["containerID"] for pod in replicas()}


def lease_holder():
    return kube.get(f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases/condo")["spec"].get("holderIdentity")


def metric(pod, name):
    with urllib.request.urlopen(f"http://{pod['status']['podIP']}:8080/metrics", timeout=5) as response:
        text = response.read().decode()
    return [float(value) for value in re.findall(rf"^{name}(?:{{.*}})? (\S+)$", text, re.MULTILINE)]


def secret():
    return {key: base64.b64decode(value).decode() for key, value in kube.get(SECRET).get("data", {}).items()}


def webhooks():
    return [
        webhook
        for kind in ("mutating", "validating")
        for configuration in kube.items(f"{ADMISSION}/{kind}webhookconfigurations")
        for webhook in configuration["webhooks"]
    ]


def ca_bundles():
    """What the API server trusts: one value, unless the entries disagree."""
    return {base64.b64decode(webhook["clientConfig"].get("caBundle", "")).decode() for webhook in webhooks()}


def service_address():
    reference = webhooks()[0]["clientConfig"]["service"]
    service = kube.get(f"/api/v1/namespaces/{NAMESPACE}/services/{reference['name']}")
    return service["spec"]["clusterIP"], reference["port"]


def await_service():
    """kube-proxy routes to a pod up to a second after it is ready."""
    address = service_address()

    def connects():
        with socket.socket() as connection:
            connection.settimeout(1)
            return connection.connect_ex(address) == 0

    kube.wait_for("the Service to reach a replica", connects)


def replica_address(pod):
    ports = pod["spec"]["containers"][0]["ports"]
    return pod["status"]["podIP"], next(port["containerPort"] for port in ports if port["name"] == "webhook")


def handshake(address, trusted):
    """Connects as the API server would. Gives the certificate that was served, and when it expires."""
    context = ssl.create_default_context(cadata=trusted)
    with (
        socket.create_connection(address, timeout=5) as connection,
        context.wrap_socket(connection, server_hostname=f"condo.{NAMESPACE}.svc") as tls,
    ):
        return tls.getpeercert(binary_form=True), ssl.cert_time_to_seconds(tls.getpeercert()["notAfter"])
