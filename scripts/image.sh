#!/usr/bin/env bash
# usage: image.sh DEB OUTPUT_FILE
# Makes the container image harrier:VERSION of a package for this architecture, as `docker load` reads it. Needs root.
set -euo pipefail
umask 022
here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=scripts/setup.sh
source "$here/setup.sh"
deb=$1 output=$2
if ((EUID != 0)); then echo "the image is made in a chroot; run this as root" >&2 && exit 1; fi
version=$(dpkg-deb -f "$deb" Version) arch=$(dpkg-deb -f "$deb" Architecture)
work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
root=$work/root

cp -a "$("$here/roots.sh" image)" "$root"
cp "$deb" "$root/harrier.deb"
# The user, group and home are those that actions-runner-controller's templates assume.
chroot "$root" /bin/sh -ec '
  export PATH=/usr/sbin:/usr/bin
  dpkg -i /harrier.deb >/dev/null
  groupadd --gid 123 docker
  useradd --uid 1001 --create-home --shell /bin/bash --groups docker runner
  chmod 755 /home/runner
  printf "runner ALL=(ALL) NOPASSWD: ALL\nDefaults env_keep += DEBIAN_FRONTEND\n" > /etc/sudoers.d/runner
  rm -rf /harrier.deb /etc/hostname /etc/resolv.conf /etc/apt/apt.conf.d/99mmdebstrap /usr/share/locale'
printf 'deb http://deb.debian.org/debian trixie main\n' >"$root/etc/apt/sources.list"
install -m 755 -t "$root/home/runner" "$here"/../packaging/image/{run,config}.sh
mkdir "$root"/home/runner/{externals,_work}
# The container hooks copy this folder into a job's pod, so it must hold the files themselves.
node=$(basename "$root"/usr/lib/harrier/node*)
mv "$root/usr/lib/harrier/$node" "$root/home/runner/externals"
ln -s "/home/runner/externals/$node" "$root/usr/lib/harrier/$node"
chown -R 1001:1001 "$root/home/runner"

tar --numeric-owner -C "$root" -cf "$work/layer.tar" .
cat >"$work/config.json" <<JSON
{"architecture": "$arch", "os": "linux", "created": "$(date -u +%FT%TZ)", "history": [{}],
 "config": {"User": "runner", "WorkingDir": "/home/runner", "Cmd": ["/home/runner/run.sh"],
            "Env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <"$work/layer.tar" | cut -d' ' -f1)"]}}
JSON
echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"harrier:$version\"], \"Layers\": [\"layer.tar\"]}]" >"$work/manifest.json"
mkdir -p "$(dirname "$output")"
tar -C "$work" -cf "$output" manifest.json config.json layer.tar
echo "$output holds the image harrier:$version"
