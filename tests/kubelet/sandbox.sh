#!/usr/bin/env bash
# Runs a command on a make-believe VM: in its own user, mount, network, PID and UTS namespaces, with an SMBIOS UUID,
# and with nothing of the real machine that a kubelet could change. Needs no root.
set -euo pipefail

die() { echo "sandbox.sh: $*" >&2; exit 1; }

if [[ ${1:-} != --inside ]]; then
  PATH=$PATH:/usr/sbin:/sbin
  for program in unshare mount findmnt ip; do
    command -v "$program" >/dev/null || die "$program is missing; install util-linux, mount and iproute2"
  done
  namespaces=(unshare --user --map-root-user --mount --net --pid --uts --fork --mount-proc --kill-child)
  "${namespaces[@]}" true ||
    die "cannot create user namespaces. Allow them for this user (on Ubuntu, see the sysctl" \
      "kernel.apparmor_restrict_unprivileged_userns), or use a machine that does"
  exec "${namespaces[@]}" "$0" --inside "$@"
fi
shift
(($$ == 1)) || die "--inside is only for the first process of the new namespaces"

# A kubelet sets sysctls such as vm.overcommit_memory, and root's namespace would let that through.
mount --bind /proc/sys /proc/sys
findmnt --list --noheadings --output TARGET | grep -E '^/(proc/)?sys(/|$)' | sort -u | while read -r target; do
  # A mount that another one hides cannot be reached, so it cannot be written either.
  if mountpoint -q "$target"; then mount -o remount,bind,ro "$target"; fi
done
[[ ! -w /proc/sys/vm/overcommit_memory ]] || die "/proc/sys is still writable"

for folder in /run /var/lib /var/log /sys/class; do mount -t tmpfs tmpfs "$folder"; done
mkdir -p /sys/class/net /sys/class/dmi/id
cat /proc/sys/kernel/random/uuid >/sys/class/dmi/id/product_uuid
mount -o remount,bind,ro /sys/class
if [[ -e /dev/kmsg ]]; then mount --bind /dev/null /dev/kmsg; fi

# The link ends in this namespace, so its route leads nowhere.
ip link set lo up
ip link add name eth0 type veth peer name gateway
ip address add 192.0.2.21/24 dev eth0
ip link set gateway up
ip link set eth0 up
ip route add default via 192.0.2.1

# Not exec: the first process has to reap orphans.
KUBELET_SANDBOX=1 "$@"
