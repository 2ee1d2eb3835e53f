#!/usr/bin/env bash
# usage: wine.sh COMMAND...
# Runs a command (wine, wineserver, wixl...) in the root that holds Wine, and needs root. There /tmp, /var/tmp, the
# checkout, the cache, the current folder and WINEPREFIX are the host's. So are the network and the process ids, which
# lets separate calls share a prefix's wineserver. The command takes this process's place, so signals reach it.
# If the prefix has a file roots.pem, Windows programs trust the CAs in that, in place of Debian's. Likewise a file
# hosts there takes the place of the host's.
set -euo pipefail
here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")

if [[ ${1:-} != --in-namespace ]]; then
  (($#)) || { echo "usage: $0 COMMAND..." >&2 && exit 2; }
  ((EUID == 0)) || { echo "$0 needs root, to enter the root that holds Wine" >&2 && exit 1; }
  root=$("$here/../roots.sh" wine)
  exec unshare --mount --propagation private "$BASH" "$here/wine.sh" --in-namespace "$root" "$@"
fi
root=$2
shift 2

caches=${XDG_CACHE_HOME:-$HOME/.cache}
export WINEPREFIX=${WINEPREFIX:-$caches/harrier/wine-prefix}
# Wine would write desktop menus. Do not disable mscoree too: .NET cannot load its assemblies without it.
export WINEDLLOVERRIDES=${WINEDLLOVERRIDES-winemenubuilder.exe=} WINEDEBUG=${WINEDEBUG:--all}
# Wine reads file names and arguments by the locale.
export LC_ALL=C.UTF-8 PATH=/usr/sbin:/usr/bin
# Debian's Wine would put its server's socket below these, where another call may not look.
unset XDG_RUNTIME_DIR TMPDIR DISPLAY WAYLAND_DISPLAY

shared=()
share() {
  local each
  # These would hide the root's own programs.
  [[ $1 != / && ! $1/ =~ ^/(usr|etc|bin|sbin|lib|lib64)/ ]] || return 0
  for each in "${shared[@]}"; do
    [[ $1/ != "$each"/* ]] || return 0
  done
  mount --rbind -o X-mount.mkdir "$1" "$root$1"
  shared+=("$1")
}

mkdir -p "$WINEPREFIX"
folder=$(pwd -P)
# The cache is first since it holds the root, whose mounts it would otherwise repeat.
for each in "$caches" /dev /proc /sys /tmp /var/tmp "${here%/scripts/windows}" "$WINEPREFIX" "$folder"; do
  share "$each"
done
[[ -e $root/etc/hosts ]] || touch "$root/etc/hosts"
hosts=$WINEPREFIX/hosts
[[ -f $hosts ]] || hosts=/etc/hosts
mount --bind "$hosts" "$root/etc/hosts"
# Wine keeps the prefix's store of roots equal to this file.
[[ ! -f $WINEPREFIX/roots.pem ]] || mount --bind "$WINEPREFIX/roots.pem" "$root/etc/ssl/certs/ca-certificates.crt"
exec chroot "$root" env --chdir="$folder" "$@"
