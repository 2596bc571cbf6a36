#!/usr/bin/env bash
# Runs a command as root of new network, mount, PID and host name namespaces. Nothing in them can
# reach AWS or the host's ports, and every process, mount and file ends with the command.
# With E2E_SETUP=kubelet it also keeps a real kubelet from changing the host.
set -euo pipefail
self=$(realpath "$0")
# Otherwise mount keeps records in the host's /run.
mount() { command mount --no-mtab "$@"; }

# Prints "<type> <mount point> <our cgroup>" for each hierarchy.
hierarchies() {
  local type mount options
  findmnt --list --noheadings --types cgroup,cgroup2 --output FSTYPE,TARGET,FS-OPTIONS |
    while read -r type mount options; do
      if [[ $type == cgroup2 ]]; then
        # Version 2 delegates controllers only from a cgroup without processes, so not from ours.
        echo "$type $mount /"
      else
        awk -F: -v at="$type $mount" -v options=",$options," '$2 != "" && index(options, "," $2 ",") {print at, $3}' /proc/self/cgroup
      fi
    done
}

# Makes a cgroup if it is missing, and moves this shell into it.
join_cgroup() {
  mkdir -p "$1"
  if [[ -e $1/cgroup.clone_children && -e $1/cpuset.cpus ]]; then
    cat "$1/../cpuset.cpus" >"$1/cpuset.cpus"
    cat "$1/../cpuset.mems" >"$1/cpuset.mems"
  fi
  echo "$BASHPID" >"$1/cgroup.procs"
}

clean_up() {
  local subtree
  for subtree in "${subtrees[@]}"; do
    # A cgroup stays busy for a moment after its last process has been killed.
    for _ in {1..50}; do
      [[ -d $subtree ]] || break
      find "$subtree" -depth -type d -exec rmdir {} + 2>/dev/null || sleep 0.2
    done
    [[ ! -d $subtree ]] || echo "could not remove the cgroup $subtree" >&2
  done
  rm -rf --one-file-system "$TMPDIR"
}

outside() {
  subtrees=()
  TMPDIR=$(mktemp -d -t outrigger-e2e.XXXXXX)
  export TMPDIR
  trap clean_up EXIT
  chmod 755 "$TMPDIR"
  if [[ ${E2E_SETUP:-} == kubelet ]]; then
    ((EUID == 0)) || { echo "the real kubelet needs root" >&2 && exit 1; }
    hierarchies >"$TMPDIR/hierarchies"
    while read -r _ mount ours; do subtrees+=("$mount${ours%/}/${TMPDIR##*/}"); done <"$TMPDIR/hierarchies"
    (
      for subtree in "${subtrees[@]}"; do join_cgroup "$subtree"; done
      exec unshare --cgroup --mount "$self" --in-cgroups "$@"
    )
  elif ((EUID == 0)); then
    (enter_namespaces "$@")
  else
    (E2E_USER_NAMESPACE=1 exec unshare --user --map-root-user "$self" --as-root "$@")
  fi
}

# Collects our subtrees, to stand in for /sys/fs/cgroup, and leaves their roots to the kubelet.
in_cgroups() {
  local mount ours view
  mkdir "$TMPDIR/cgroup"
  mount -t tmpfs tmpfs "$TMPDIR/cgroup"
  while read -r _ mount ours; do
    view=$TMPDIR/cgroup${mount#/sys/fs/cgroup}
    mkdir -p "$view"
    mount --bind "$mount${ours%/}/${TMPDIR##*/}" "$view"
    join_cgroup "$view/suite"
  done <"$TMPDIR/hierarchies"
  enter_namespaces "$@"
}

enter_namespaces() {
  exec unshare --net --mount --uts --ipc --pid --fork --kill-child --mount-proc "$self" --inside "$@"
}

shield_host() {
  local setting path
  umount --lazy /sys
  mount -t sysfs -o ro sysfs /sys
  mount --move "$TMPDIR/cgroup" /sys/fs/cgroup
  # Only the network settings belong to our namespace.
  mount --bind /proc/sys /proc/sys
  mount --bind /proc/sys/net /proc/sys/net
  mount -o remount,bind,ro /proc/sys
  # The kubelet insists on writing these, so it gets private copies.
  for setting in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
    cat "/proc/sys/$setting" >"$TMPDIR/${setting##*/}"
    mount --bind "$TMPDIR/${setting##*/}" "/proc/sys/$setting"
  done
  for path in /var/lib /var/log; do mount -t tmpfs tmpfs "$path"; done
  mount --rbind "$TMPDIR" "$TMPDIR"
  mount -o remount,bind,ro /
}

inside() {
  PATH=$PATH:/usr/sbin:/sbin
  mount -t tmpfs tmpfs /run
  [[ ${E2E_SETUP:-} != kubelet ]] || shield_host
  ip link set lo up
  # Not exec: as process 1, this shell must stay to reap orphans.
  E2E_ISOLATED=1 "$@" || exit
}

case ${1:?usage: isolate.sh COMMAND [ARGUMENT...]} in
--as-root) enter_namespaces "${@:2}" ;;
--in-cgroups) in_cgroups "${@:2}" ;;
--inside) inside "${@:2}" ;;
*) outside "$@" ;;
esac
