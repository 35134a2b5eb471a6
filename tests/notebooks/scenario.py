"""Two labs and a visitor start notebooks in the hub's one namespace."""

import asyncio
import json
import subprocess

from jupyterhub import orm
from jupyterhub.objects import Hub
from jupyterhub.user import User
from kubespawner import KubeSpawner
from traitlets.config import PyFileConfigLoader

GPU = "nvidia.com/gpu"


def kubectl(command, text=""):
    result = subprocess.run(["kubectl", *command.split()], input=text, capture_output=True, text=True, check=False)
    assert result.returncode == 0, f"kubectl {command}: {result.stderr}"
    return result.stdout


def prepare():
    for name, gpus in [("vision-1", 2), ("chemistry-1", 2), ("shared-1", 8)]:
        capacity = {"cpu": "16", "memory": "64Gi", "pods": "110", GPU: gpus}
        node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": {"capacity": capacity}}
        kubectl("create -f -", json.dumps(node))
    kubectl("create namespace jupyterhub")
    for lab in ["vision", "chemistry"]:
        kubectl(f"create namespace {lab}")
        kubectl(f"condo grant {lab} --nodes {lab}-1 --namespaces {lab}")
        kubectl(f"condo create gpus -n {lab} --affinity Overflow --members jupyterhub")
    for condition in ["Ready", "TiersAvailable"]:
        kubectl(f"wait dnp --all -A --for=condition={condition} --timeout=90s")
    kubectl("wait node --all --for=jsonpath={.status.conditions[0].status}=True --timeout=90s")
    # From here on, the spawner has a hub's rights.
    kubectl("create serviceaccount hub -n jupyterhub")
    kubectl("create rolebinding hub -n jupyterhub --clusterrole=edit --serviceaccount=jupyterhub:hub")
    kubectl(f"config set-credentials hub --token={kubectl('create token hub -n jupyterhub')}")
    kubectl("config set-context --current --user=hub")


async def main():
    config = PyFileConfigLoader("config/jupyterhub/condo.py").load_config()
    config.KubeSpawner.namespace = "jupyterhub"
    config.KubeSpawner.extra_resource_limits = {GPU: "1"}
    config.KubeSpawner.start_timeout = 90
    # Simulated pods have no address.
    config.KubeSpawner.get_pod_url = lambda spawner, pod: "http://127.0.0.1:1"
    KubeSpawner.is_pod_running = lambda spawner, pod: pod is not None and pod["status"]["phase"] == "Running"
    database = orm.new_session_factory()()
    groups = {name: orm.Group(name=name) for name in ["vision", "chemistry", "seminar"]}
    settings = {"spawner_class": KubeSpawner, "config": config, "hub": Hub(), "db": database}

    def user(name, *memberships):
        record = orm.User(name=name, groups=[groups[group] for group in memberships])
        database.add(record)
        database.commit()
        return User(record, settings, db=database)

    async def start(someone):
        spawner = someone.spawner
        spawner.run_pre_spawn_hook()
        await spawner.start()
        pod = json.loads(kubectl(f"get pod {spawner.pod_name} -n jupyterhub -o json"))
        spec = pod["spec"]
        assert pod["metadata"]["annotations"]["kubecondo.io/user"] == someone.name
        outcome = (spec["nodeName"], spec.get("priorityClassName"))
        print(f"{someone.name}: {outcome}")
        return outcome

    first = user("vision-a", "seminar", "vision")
    assert await start(user("visitor")) == ("shared-1", None)
    assert await start(user("listener", "seminar")) == ("shared-1", None)
    assert await start(first) == ("vision-1", "condo-owner")
    assert await start(user("chemistry-a", "chemistry")) == ("chemistry-1", "condo-owner")
    assert await start(user("vision-b", "vision")) == ("vision-1", "condo-owner")
    assert await start(user("vision-c", "vision")) == ("shared-1", "condo-owner"), "the lab's machine is full"

    whole = user("vision-d@example.org", "vision")
    whole.spawner.extra_resource_limits = {GPU: "8"}
    waiting = asyncio.create_task(start(whole))
    for _ in range(300):
        await asyncio.sleep(0.2)
        if line := json.loads(kubectl("condo queue -n jupyterhub -o json"))["queues"]:
            break
    assert [entry["user"] for entry in line[0]["entries"]] == [whole.name], "the queue knows whose notebook waits"
    waiting.cancel()
    await whole.spawner.stop(now=True)

    await first.spawner.stop(now=True)
    first.orm_user.groups.remove(groups["vision"])
    assert await start(first) == ("shared-1", None), "they have left the lab"
    await KubeSpawner._stop_all_reflectors()


prepare()
asyncio.run(main())
