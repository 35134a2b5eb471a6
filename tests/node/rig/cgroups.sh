# shellcheck shell=bash
# Cgroups outlive their processes. The cluster gets one of its own as its root, so that all of them can be removed.

# Prints the folder, in each hierarchy, that the cluster's cgroup goes in.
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

# enter_cgroups NAME: moves the calling shell into a new cgroup.
enter_cgroups() {
  local parent setting
  for parent in $(cgroup_parents); do
    [[ -d $parent ]] || continue
    mkdir "$parent/$1"
    # A new cpuset is empty, and takes no process until it is filled.
    for setting in cpuset.cpus cpuset.mems; do
      [[ ! -e $parent/$setting ]] || cat "$parent/$setting" >"$parent/$1/$setting"
    done
    echo $BASHPID >"$parent/$1/cgroup.procs"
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

# remove_cgroups NAME
remove_cgroups() {
  local parent
  for parent in $(cgroup_parents); do
    [[ ! -d $parent/$1 ]] || await "$parent/$1 to empty" find "$parent/$1" -depth -type d -delete
  done
}
