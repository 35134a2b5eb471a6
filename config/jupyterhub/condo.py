"""Starts each user's notebook on their lab's machines. Add this to jupyterhub_config.py."""

from kubespawner import KubeSpawner

# For each JupyterHub group, the id of its pool. The pool has to list the hub's namespace as a member.
POOLS = {
    "vision": "vision.gpus",
    "chemistry": "chemistry.gpus",
}


def ask_for_pool(spawner: KubeSpawner) -> None:
    groups = {group.name for group in spawner.user.groups}
    labels = dict(spawner.extra_labels)
    # The hub keeps a spawner between starts, and its user may have left the lab since the last one.
    labels.pop("kubecondo.io/pool", None)
    for group, pool in POOLS.items():
        if group in groups:
            labels["kubecondo.io/pool"] = pool
            break
    spawner.extra_labels = labels
    # Otherwise all of the hub's users would share one turn in the queue. The spawner fills in the name.
    spawner.extra_annotations = {**spawner.extra_annotations, "kubecondo.io/user": "{unescaped_username}"}


c.KubeSpawner.pre_spawn_hook = ask_for_pool  # type: ignore[name-defined]
