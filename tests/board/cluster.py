"""Objects for the sandbox, and a board to look at them."""

import contextlib
import json
import subprocess

GPU = "nvidia.com/gpu"
OURS = "kubecondo.io/v1alpha1"


def kubectl(command, text=""):
    result = subprocess.run(["kubectl", *command.split()], input=text, capture_output=True, text=True, check=False)
    assert result.returncode == 0, f"kubectl {command}: {result.stderr}"
    return result.stdout


def create(*items):
    kubectl("create --validate=false -f -", json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))


def patch(target, change, flags=""):
    subprocess.run(["kubectl", "patch", *target.split(), *flags.split(), "--type=merge", "-p", json.dumps(change)], check=True, capture_output=True)


def thing(version, kind, name, namespace=None, labels=None, **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": namespace, "labels": labels}, **fields}


def namespace(name):
    return thing("v1", "Namespace", name)


def node(name, gpus=0, model=""):
    capacity = {"cpu": "32", "memory": "128Gi", "pods": "110", GPU: gpus}
    return thing("v1", "Node", name, labels={"nvidia.com/gpu.product": model}, status={"capacity": capacity})


def grant(name, nodes, namespaces):
    return thing(OURS, "NodeGrant", name, spec={"nodeNames": nodes, "namespaces": namespaces})


def pool(namespace, name, **spec):
    return thing(OURS, "DedicatedNodePool", name, namespace, spec=spec)


def pod(namespace, name, gpus, labels=None, **spec):
    container = {"name": "main", "image": "app", "resources": {"limits": {"cpu": "2", "memory": "8Gi", GPU: gpus}}}
    return thing("v1", "Pod", name, namespace, labels, spec={"containers": [container], **spec})


@contextlib.contextmanager
def board(flags):
    """Gives the address that the plugin prints, and expects it to end well on a signal."""
    with subprocess.Popen(["kubectl-condo", "board", *flags.split()], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()
    assert process.returncode == 0
