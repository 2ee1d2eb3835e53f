#!/usr/bin/env bash
# Prints the folder of a Debian root, which it first makes if the cache lacks it.
#   sysroot ARCH   The libraries to build against, and a shell to run under QEMU
#   node ARCH      Debian 13's Node, with all that it loads
#   image          What the container image starts from (needs root)
#   guest          A Debian 13 that boots under systemd-nspawn (needs root)
#   docker-host    A Debian 12 that does so too, with Docker and none of Harrier's needs (needs root)
#   machine        A Debian 13 for QEMU, with a kernel, Docker and a login stack (needs root)
#   mingw          MinGW's headers and libraries, and the libraries that are headers alone
#   wine           A Debian 13 with Wine and the MSI tools (needs root)
#   msi-tools      Debian 13's wixl and osslsigncode, with all that they load
#   build-image    A job's container, with a compiler, git and Python, and no Node (needs root)
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

# An absolute link would lead the linker to the host's libraries.
make_links_relative() {
  local link
  find "$1/usr/lib" -type l -lname '/*' -print0 | while IFS= read -r -d '' link; do
    ln -sfnr "$1$(readlink "$link")" "$link"
  done
}

# usage: make_root NAME SUITE MMDEBSTRAP_FLAG...
make_root() {
  local name=$1 suite=$2 root source
  root=$cache/roots/$name-$(sha256sum <<<"$*" | cut -c1-8)
  mkdir -p "$cache/roots"
  exec 9>"$cache/roots/$name.lock"
  flock 9
  if [[ ! -d $root ]]; then
    echo "Making $root" >&2
    install_packages debian-archive-keyring mmdebstrap >&2
    source=$(debian_source)
    rm -rf --one-file-system "$root.partial"
    mmdebstrap --quiet --keyring=/usr/share/keyrings/debian-archive-keyring.gpg "${@:3}" \
      "$suite" "$root.partial" "deb $source $suite main" >&2 9>&-
    [[ $* != *--variant=extract* ]] || make_links_relative "$root.partial"
    mv "$root.partial" "$root"
  fi
  echo "$root"
}

# usage: extract_root NAME SUITE ARCH PACKAGES
extract_root() {
  local mode=root
  ((EUID == 0)) || mode=chrootless
  make_root "$1" "$2" --mode=$mode --variant=extract --arch="$3" --include="$4"
}

# The oldest Debian that has the architecture, so that the package serves the newer ones too.
sysroot() {
  local suite own
  case $1 in
    amd64 | arm64) suite=bookworm own="libstdc++-12-dev libboost1.81-dev" ;;
    riscv64) suite=trixie own="libstdc++-14-dev libboost1.83-dev" ;;
    *) echo "there is no sysroot for '$1'; choose amd64, arm64 or riscv64" >&2 && return 2 ;;
  esac
  extract_root "$1" "$suite" "$1" "$own libc6-dev ${libraries[*]} base-files bash coreutils dash"
}

node() {
  extract_root "node-$1" trixie "$1" nodejs
}

guest() {
  make_root guest trixie --variant=minbase --include="systemd systemd-sysv dbus sudo procps ca-certificates git curl \
libarchive13t64 libcurl4t64 libsqlite3-0 libyaml-0-2"
}

image() {
  make_root image trixie --variant=minbase --include="ca-certificates curl git init-system-helpers jq lsb-release passwd \
sudo tini unzip xz-utils zstd libarchive13t64 libcurl4t64 libsqlite3-0 libyaml-0-2"
}

docker_host() {
  make_root docker-host bookworm --variant=minbase --include="systemd systemd-sysv dbus sudo procps iproute2 \
ca-certificates wget docker.io"
}

machine() {
  make_root machine trixie --variant=apt --arch=amd64 --include="linux-image-cloud-amd64 tiny-initramfs systemd-sysv udev \
dbus libpam-systemd sudo openssh-server procps iproute2 ca-certificates git curl docker.io docker-cli docker-buildx \
apparmor busybox-static slirp4netns libarchive13t64 libcurl4t64 libsqlite3-0 libyaml-0-2"
}

mingw() {
  extract_root mingw trixie amd64 "g++-mingw-w64-ucrt64 libboost1.83-dev libcli11-dev libfmt-dev libspdlog-dev \
libtomlplusplus-dev nlohmann-json3-dev"
}

wine() {
  make_root wine trixie --variant=essential --arch=amd64 --include="wine wine64 libgnutls30t64 ca-certificates wixl msitools"
}

msi_tools() {
  extract_root msi-tools trixie "$(dpkg --print-architecture)" "osslsigncode wixl"
}

# Its C library is older than the host's, as in the images that wheels are built in.
build_image() {
  make_root build-image bullseye --variant=minbase --include="ca-certificates curl g++ git make python3"
}

case ${1:-} in
  image) image ;;
  docker-host) docker_host ;;
  machine) machine ;;
  build-image) build_image ;;
  sysroot) sysroot "${2:-}" ;;
  node) node "${2:-}" ;;
  guest) guest ;;
  mingw) mingw ;;
  wine) wine ;;
  msi-tools) msi_tools ;;
  *) echo "usage: $0 sysroot ARCH | node ARCH | guest | image | docker-host | machine | build-image | mingw | wine | msi-tools" >&2 && exit 2 ;;
esac
