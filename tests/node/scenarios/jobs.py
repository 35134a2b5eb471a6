"""Jobs from `kubectl condo run`, with real programs in them."""

from contextlib import contextmanager

import dns
import kube
import pods
import site_setup

SAVED = pods.REPORTS / "checkpoints"


@contextmanager
def submitted(namespace, name, flags, *command):
    """Gives a function that waits for the Job to be complete."""
    plugin = str(kube.WORK / "kubectl-condo")
    kube.run(plugin, "run", name, "-n", namespace, "--image", pods.IMAGE, "--memory", "64Mi", *flags.split(), "--", *command)
    path = f"/apis/batch/v1/namespaces/{namespace}/jobs/{name}"
    try:
        yield lambda: kube.wait_for(f"{name} to be complete", lambda: kube.condition(kube.get(path), "Complete"), 90)
    finally:
        kube.delete(f"{path}?propagationPolicy=Background")


def make_claim():
    size = {"storage": "1Mi"}
    volume = {"capacity": size, "hostPath": {"path": str(SAVED), "type": "DirectoryOrCreate"}}
    claim = {"resources": {"requests": size}, "volumeName": "checkpoints"}
    for path, spec in [("persistentvolumes", volume), ("namespaces/guest/persistentvolumeclaims", claim)]:
        kube.create(f"/api/v1/{path}", {"metadata": {"name": "checkpoints"}, "spec": {"accessModes": ["ReadWriteMany"], **spec}})


def displaced_job_saves_on_sigterm_and_resumes():
    make_claim()
    script = """
        [ -f /data/saved ] && exec cp /data/saved /data/resumed
        trap 'printf %s "$1" > /data/saved; exit 143' TERM
        touch /data/started
        sleep 86400 & wait"""
    odd = "$(HOSTNAME) $$ $HOME `id` \"é\""
    cores = int(kube.get(site_setup.GRANTED)["status"]["allocatable"]["cpu"]) * 0.6
    flags = f"--spot --cpus {cores} --volume checkpoints:/data"
    with site_setup.cordoned("shared"), submitted("guest", "resumes", flags, "sh", "-c", script, "sh", odd) as completion:
        pods.await_report("checkpoints", "started")
        kube.create(kube.pods_in("lab"), pods.pod("returning", container={"resources": {"requests": {"cpu": str(cores)}}}))
        pods.await_report("returning", "started")
        assert not (SAVED / "resumed").exists()
        kube.delete(f"{kube.pods_in('lab')}/returning")
        completion()
    assert (SAVED / "resumed").read_text() == odd


def pods_of_a_job_on_two_nodes_find_each_other():
    script = """
        if [ "$PET_NODE_RANK" = 0 ]; then
          [ "$(nc -l -p "$MASTER_PORT" -e cat /proc/self/environ; echo served)" = served ]
        else
          until nc "$PET_MASTER_ADDR" "$PET_MASTER_PORT" < /dev/null | tr '\\0' ' ' | grep 'PET_NNODES=2'; do sleep 1; done
        fi"""
    with dns.serving(), submitted("lab", "pair", "--nodes 2 --cpus 0.1", "sh", "-c", script) as completion:
        completion()
