#!/usr/bin/env bash
# usage: node.sh ARCH BUILD_FOLDER SYSROOT OUTPUT_FOLDER
# Makes OUTPUT_FOLDER/nodeMAJOR, the Node that a package carries. It takes the first of these that is to be had:
# conda-forge's Node 24 if micromamba is at hand, Node 24 from its makers or HARRIER_NODE_MIRROR, and Debian 13's Node 20.
# Neither of the first two has a build for riscv64.
set -euo pipefail
umask 022
here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=scripts/setup.sh
source "$here/setup.sh"
arch=$1 build=$2 sysroot=$3 output=$4
kept=$cache/node24-$arch
draft=$kept.partial

from_conda_forge() {
  local platform=${arch/amd64/64} record
  command -v micromamba >/dev/null || return 1
  # Its OpenSSL reads a file below the prefix, which therefore must be one that only root can make.
  micromamba create -q -y -p "$draft" --relocate-prefix /usr/lib/harrier/node24 --platform "linux-${platform/arm64/aarch64}" \
    -c conda-forge nodejs=24 >&2 || return 1
  for record in "$draft"/conda-meta/*.json; do
    printf "\n\nconda-forge's %s, whose source conda-forge publishes, is under these terms:\n\n" "$(basename "$record" .json)"
    sed -n 's/^ *"license": "\(.*\)",$/\1/p' "$record"
    find "$(sed -n 's/^ *"extracted_package_dir": "\(.*\)",$/\1/p' "$record")/info" -path '*/licenses/*' -type f -exec cat {} +
  done >"$draft/LICENSE"
}

from_its_makers() {
  local release=${HARRIER_NODE_MIRROR:-https://nodejs.org/dist}/latest-v24.x line
  install_packages curl xz-utils >&2
  rm -rf "$draft" && mkdir -p "$draft"
  line=$(curl -fsSL "$release/SHASUMS256.txt" | grep -E " node-v24[0-9.]+-linux-${arch/amd64/x64}\.tar\.xz$") &&
    (cd "$draft" && curl -fsSLO "$release/${line##* }" && sha256sum --quiet --check <<<"$line" &&
      tar -xf "${line##* }" --no-same-owner --strip-components=1 --wildcards '*/bin/node' '*/LICENSE' && rm "${line##* }")
}

mkdir -p "$cache" "$output"
exec 9>"$kept.lock"
flock 9
# A month at most, so that a new package has Node's security updates.
if [[ $arch != riscv64 && -z $(find "$kept" -maxdepth 0 -mtime -30 2>/dev/null) ]]; then
  rm -rf "$draft"
  if from_conda_forge || from_its_makers; then rm -rf "$kept" && mv "$draft" "$kept" && touch "$kept"; fi
fi

if [[ -d $kept ]]; then
  folder=$output/node24
  rm -rf "$folder"
  licences=$(cat "$kept/LICENSE" && "$here/bundle.sh" "$kept/bin/node" "$build" "$sysroot" "$folder" "$kept/lib")
else
  [[ $arch == riscv64 ]] || echo "Node 24 cannot be had, so Node 20 takes its place; run 'harrier node install 24' later" >&2
  root=$("$here/roots.sh" node "$arch")
  folder=$output/node20
  rm -rf "$folder"
  licences=$("$here/bundle.sh" "$root/usr/bin/node" "$build" "$root" "$folder")
  # Debian's Node reads some of its own modules from files.
  grep -aho '/usr/share/nodejs/[[:alnum:]/._-]*\.js' "$folder"/libexec/node/lib/libnode.so.* | sort -u | while read -r script; do
    install -D -m 644 "$root$script" "$folder/libexec/node${script#/usr}"
  done
fi
echo "$licences" >"$folder/LICENSE"
