#!/usr/bin/env bash
# Prints a folder with the `kernel`, `disk` and ssh `key` of the virtual machine, which it first makes if the cache
# lacks it. It needs root.
set -euo pipefail
scripts=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=scripts/setup.sh
source "$scripts/setup.sh"

# Emulation is slow, so nothing starts that the tests do not need.
masked=(apparmor.service apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer
  e2scrub_reap.service fstrim.timer getty.target ldconfig.service modprobe@.service serial-getty@.service systemd-binfmt.service
  systemd-hwdb-update.service systemd-journal-catalog-update.service systemd-udev-trigger.service)

# usage: configure ROOT PUBLIC_KEY
configure() {
  local unit
  install -D -m 600 "$2" "$1/root/.ssh/authorized_keys"
  echo vm >"$1/etc/hostname"
  echo 127.0.0.1 localhost vm >"$1/etc/hosts"
  : >"$1/etc/resolv.conf"
  tr -d - </proc/sys/kernel/random/uuid >"$1/etc/machine-id"
  for unit in "${masked[@]}"; do ln -s /dev/null "$1/etc/systemd/system/$unit"; done
  # The addresses are those of QEMU's own network.
  cat >"$1/etc/systemd/system/network.service" <<'EOF'
[Unit]
Before=ssh.service docker.service
[Service]
Type=oneshot
ExecStart=modprobe -a virtio_net virtio_rng
ExecStart=ip address add 10.0.2.15/24 dev eth0
ExecStart=ip link set eth0 up
ExecStart=ip route add default via 10.0.2.2
EOF
  ln -s ../network.service "$1/etc/systemd/system/multi-user.target.wants/"
}

root=$("$scripts/roots.sh" machine)
folder=$cache/machines/$({ echo "$root" && cat "${BASH_SOURCE[0]}"; } | sha256sum | cut -c1-8)
mkdir -p "$cache/machines"
exec 9>"$cache/machines/lock"
flock 9
if [[ ! -d $folder ]]; then
  echo "Making $folder" >&2
  draft=$cache/machines/partial
  rm -rf --one-file-system "$draft"
  mkdir -m 700 "$draft"
  cp -a "$root" "$draft/root"
  ssh-keygen -q -t ed25519 -N '' -f "$draft/key"
  configure "$draft/root" "$draft/key.pub"
  cp "$root"/boot/vmlinuz-* "$draft/kernel"
  mke2fs -q -t ext4 -d "$draft/root" "$draft/disk" 16G >&2
  rm -rf --one-file-system "$draft/root"
  mv "$draft" "$folder"
fi
echo "$folder"
