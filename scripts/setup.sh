# shellcheck shell=bash
# What ./dev installs. Each function does nothing when all is there.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/harrier

# What the program links, here and in the sysroots of other architectures.
libraries=(libarchive-dev libcli11-dev libcurl4-openssl-dev libfmt-dev libpcre2-dev libspdlog-dev libsqlite3-dev
  libssl-dev libsystemd-dev libtomlplusplus-dev libutf8proc-dev libyaml-dev nlohmann-json3-dev prometheus-cpp-dev)

install_packages() {
  local missing=() package sudo=()
  if ! command -v dpkg-query >/dev/null; then
    echo "./dev installs packages only on Debian and Ubuntu; going on in the hope that these are there: $*" >&2
    return
  fi
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}"
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

debian_source() {
  local source=${HARRIER_DEBIAN_SOURCE:-}
  # shellcheck disable=SC2016  # These are apt's placeholders.
  [[ -n $source ]] || source=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
  if [[ -z $source ]]; then
    echo "apt lists no Debian source; run 'apt-get update', or set HARRIER_DEBIAN_SOURCE to a Debian mirror's URL" >&2
    return 1
  fi
  echo "$source"
}

install_build_packages() {
  # Debian 12's default Boost is too old.
  local boost=libboost-dev
  if grep -qs '^VERSION_CODENAME=bookworm' /etc/os-release; then boost=libboost1.81-dev; fi
  install_packages ca-certificates ccache cmake g++ git mold ninja-build pkg-config "$boost" "${libraries[@]}" \
    libgmock-dev libgtest-dev librapidcheck-dev
}

install_cross_packages() {
  install_packages clang-19 lld-19 llvm-19
}

# Some of its libraries come from conda-forge, and Wine runs it only on x86-64.
can_build_windows() {
  command -v micromamba >/dev/null && [[ $(uname -m) == x86_64 ]]
}

# For servers that the tests start themselves. Installing one would start it on every address of this machine.
unpack_packages() {
  local package folder=$cache/unpacked
  command -v apt-get >/dev/null || return 0
  mkdir -p "$folder"
  for package in "$@"; do
    [[ ! -x $folder/usr/bin/$package ]] || continue
    ((EUID != 0)) || apt-get update -qq
    (cd "$folder" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$package" && dpkg-deb -x ./*.deb . && rm ./*.deb)
  done
}

# The engines and systemd need root; without it their tests skip.
install_rigs() {
  install_packages iproute2 procps qemu-user-static
  unpack_packages prometheus
  ((EUID == 0)) || return 0
  # Debian's engine would displace one that Docker's own packages installed.
  command -v dockerd >/dev/null || install_packages docker.io
  install_packages aardvark-dns busybox-static crun docker-compose iptables lintian mmdebstrap musl netavark podman \
    sccache slirp4netns sudo x11-utils xauth xvfb \
    systemd-container
  unpack_packages docker-registry
  install_slurm
}

# Its services do not start without a slurm.conf.
install_slurm() {
  install_packages iproute2 munge slurm-client slurmctld slurmd
}

install_kubernetes() {
  command -v containerd >/dev/null || install_packages containerd
  install_packages busybox-static containernetworking-plugins iproute2 iptables openssl
  [[ ! -x $cache/kubernetes/bin/helm ]] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "Kubernetes comes from conda-forge; install micromamba" >&2
    return 1
  fi
  micromamba create -q -y -p "$cache/kubernetes" -c conda-forge kubernetes-{server,node,client}=1.34 etcd kubernetes-helm
}

install_virtual_machine() {
  install_packages busybox-static e2fsprogs iproute2 openssh-client qemu-system-x86
}

install_pytest() {
  install_packages python3 python-is-python3 python3-cryptography python3-pytest python3-pytest-xdist python3-venv zstd
}

# PowerShell, and Ubuntu 22.04's libcurl, come from conda-forge where micromamba is at hand. Elsewhere their tests skip.
install_runtimes() {
  command -v npm >/dev/null || install_packages nodejs npm
  command -v micromamba >/dev/null || return 0
  [[ -x $cache/tools/bin/pwsh ]] || micromamba create -q -y -p "$cache/tools" -c conda-forge powershell >/dev/null
  [[ -e $cache/old-curl/lib/libcurl.so.4 ]] ||
    micromamba create -q -y -p "$cache/old-curl" -c conda-forge libcurl=7.81 openssl=3 >/dev/null
  export PATH=$PATH:$cache/tools/bin POWERSHELL_TELEMETRY_OPTOUT=1 POWERSHELL_UPDATECHECK=Off
}

install_test_tools() {
  install_pytest
  install_runtimes
  install_rigs
  # Ubuntu has Chromium only as a snap, and there the page's tests skip.
  if grep -qs '^ID=debian' /etc/os-release; then install_packages chromium chromium-driver fonts-dejavu-core python3-selenium; fi
  install_node_modules tests/e2e/actions
}

install_node_modules() {
  command -v npm >/dev/null || install_packages nodejs npm
  [[ $1/node_modules/.package-lock.json -nt $1/package-lock.json ]] ||
    npm ci --prefix "$1" --silent --no-audit --no-fund --ignore-scripts
}

install_lint_tools() {
  install_packages clang-format-19 clang-tidy-19 flake8 mypy python3 shellcheck
  install_node_modules scripts/eslint
}
