# shellcheck shell=bash
# What the scripts that build for Windows share.
umask 022
repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck source=scripts/setup.sh
source "$repository/scripts/setup.sh"

# usage: make_once NAME KEY FUNCTION
# Prints the cache's folder for NAME and KEY. If it is missing, FUNCTION first fills $draft, and may litter $scratch.
make_once() {
  local folder draft scratch
  folder=$cache/windows/$1-$(sha256sum <<<"$2" | cut -c1-8)
  draft=$folder.partial scratch=$folder.scratch
  mkdir -p "$cache/windows"
  exec 9>"$folder.lock"
  flock 9
  if [[ ! -d $folder ]]; then
    echo "Making $folder" >&2
    rm -rf "$draft" "$scratch"
    mkdir "$draft" "$scratch"
    "$3" >&2 9>&-
    rm -rf "$scratch"
    mv "$draft" "$folder"
  fi
  echo "$folder"
}

# usage: unpack_debian_sources FOLDER PACKAGE...
# Leaves Debian 13's patched sources in FOLDER/PACKAGE. apt gets a state of its own, so the host's is not touched.
unpack_debian_sources() {
  local state=$1/apt package source apt
  install_packages debian-archive-keyring dpkg-dev
  source=$(debian_source)
  mkdir -p "$state"/{lists/partial,cache,parts}
  echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $source trixie main" >"$state/sources.list"
  apt=(apt-get -qq -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts="$state/parts"
    -o Dir::State::Lists="$state/lists" -o Dir::Cache="$state/cache" -o APT::Sandbox::User="$(id -un)")
  "${apt[@]}" update
  (cd "$state" && "${apt[@]}" source --download-only --only-source "${@:2}")
  for package in "${@:2}"; do
    # apt has checked the files against the signed index.
    dpkg-source -q --no-check --no-copy -x "$state/$package"_*.dsc "$1/$package" >/dev/null
  done
}

# usage: from_conda_forge FOLDER PACKAGE...
from_conda_forge() {
  if ! command -v micromamba >/dev/null; then
    echo "Windows's libraries come from conda-forge; install micromamba" >&2
    return 1
  fi
  # With -q it would hide why it cannot solve.
  CONDA_OVERRIDE_WIN=10 micromamba create -y --platform win-64 --override-channels -c conda-forge -p "$@" >/dev/null
}

# usage: conda_licence FOLDER PACKAGE
conda_licence() {
  local record
  record=$(grep -l "^    \"name\": \"$2\"" "$1"/conda-meta/*.json)
  printf "conda-forge's %s is under these terms: " "$(basename "$record" .json)"
  sed -n 's/^ *"license": "\(.*\)",$/\1\n/p' "$record"
  find "$(sed -n 's/^ *"extracted_package_dir": "\(.*\)",$/\1/p' "$record")/info" -path '*/licenses/*' -type f \
    -exec grep -Ih '' {} +
}

# usage: copy_dlls PROGRAM FROM TO
# Copies the DLLs of the folder FROM that PROGRAM loads, directly or not. The others are the system's.
copy_dlls() {
  local name file
  for name in $(llvm-readobj-19 --coff-imports "$1" | sed -n 's/^  Name: //p'); do
    [[ $name != api-ms-win-* ]] || continue
    file=$(find "$2" -maxdepth 1 -iname "$name" -print -quit)
    [[ $file ]] || continue
    install -C -m 644 "$file" "$3"
    copy_dlls "$file" "$2" "$3"
  done
}

# usage: msi_tool PROGRAM ARGUMENT...
# Runs Debian 13's program with its own loader, which needs no root. Debian 12's wixl cannot add to PATH.
msi_tool() {
  local root folder
  root=$("$repository/scripts/roots.sh" msi-tools) || return
  folder=$root/usr/lib/$(uname -m)-linux-gnu
  env GCONV_PATH="$folder/gconv" "$folder"/ld-linux-*.so.* --library-path "$folder" "$root/usr/bin/$1" "${@:2}"
}
