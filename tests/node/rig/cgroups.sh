# shellcheck shell=bash
# Each node has a cgroup of its own as its root: a kubelet kills pods there that it does not know,
# and cgroups outlive their processes, so they have to be found again.

# Prints the folder, in each hierarchy, that a node's cgroup goes in.
cgroup_parents() {
  local controllers path
  if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
    # In version 2, only the root can both hold processes and hand controllers down.
    echo /sys/fs/cgroup
    return
  fi
  while IFS=: read -r _ controllers path; do
    controllers=${controllers#name=}
    echo "/sys/fs/cgroup/${controllers:-unified}$path"
  done </proc/$$/cgroup
}

# enter_cgroups NODE: moves the calling shell into a new cgroup.
enter_cgroups() {
  local name=${WORK##*/}.$1 parent setting
  for parent in $(cgroup_parents); do
    [[ -d $parent ]] || continue
    mkdir "$parent/$name"
    # A new cpuset is empty, and takes no process until it is filled.
    for setting in cpuset.cpus cpuset.mems; do
      [[ ! -e $parent/$setting ]] || cat "$parent/$setting" >"$parent/$name/$setting"
    done
    echo $$ >"$parent/$name/cgroup.procs"
  done
}

# Inside a new cgroup namespace, the inherited mounts still show the host's whole tree.
remount_cgroups() {
  local mounts target type options
  mounts=$(findmnt --raw --noheadings --types cgroup,cgroup2 --output TARGET,FSTYPE,FS-OPTIONS)
  while read -r target type options; do
    umount "$target"
    mount -t "$type" -o "${options/,release_agent=*,/,}" cgroup "$target"
  done <<<"$mounts"
  if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
    mkdir /sys/fs/cgroup/rig
    echo $$ >/sys/fs/cgroup/rig/cgroup.procs
    sed 's/[^ ]\+/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
  fi
}

remove_cgroups() {
  local parent cgroup
  for parent in $(cgroup_parents); do
    for cgroup in "$parent/${WORK##*/}".*; do
      [[ ! -d $cgroup ]] || await "$cgroup to empty" find "$cgroup" -depth -type d -delete
    done
  done
}
