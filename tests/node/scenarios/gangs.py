"""When the containers of a gang's pods really start."""

import time

import kube
import pods
import site_setup

OWNERS = kube.pods_in("lab")
# For the kubelet and containerd on a busy machine.
SLACK = 5


def pods_of_a_gang_start_together():
    cpus = int(kube.get(site_setup.GRANTED)["status"]["allocatable"]["cpu"])
    third = {"resources": {"requests": {"cpu": f"{cpus * 300}m"}}}
    kube.create(OWNERS, pods.pod("earlier", container=third))
    pods.await_report("earlier", "started")

    names = [f"member-{index}" for index in range(3)]
    for name in names:
        kube.create(OWNERS, pods.pod(name, {"kubecondo.io/gang": "trio", "kubecondo.io/gang-size": "3"}, container=third))
    line = "/apis/kubecondo.io/v1alpha1/namespaces/lab/queuereports/lab.gpus"
    kube.wait_for("all three to wait", lambda: (report := kube.find(line)) and report["spec"]["pods"] == 3)

    freed = time.time()
    kube.delete(f"{OWNERS}/earlier")
    starts = [pods.await_report(name, "started") for name in names]
    assert min(starts) > freed, "a pod started while there was room for only two"
    assert max(starts) - min(starts) < SLACK, f"they started at {starts}"
    return f"within {max(starts) - min(starts):.1f} s of each other"
