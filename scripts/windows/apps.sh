#!/usr/bin/env bash
# Prints a folder with conda-forge's Windows builds of Python 3.12 (python.exe) and PowerShell 7 (powershell/pwsh.exe),
# which it first makes if the cache lacks it.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/../setup.sh"

packages=(powershell=7 python=3.12 pip)
folder=$cache/windows-apps-$(sha256sum <<<"${packages[*]}" | cut -c1-8)

mkdir -p "$cache"
exec 9>"$cache/windows-apps.lock"
flock 9
if [[ ! -d $folder ]]; then
  if ! command -v micromamba >/dev/null; then
    echo "PowerShell and Python for Windows come from conda-forge; install micromamba" >&2
    exit 1
  fi
  echo "Making $folder" >&2
  rm -rf "$folder.partial"
  # Not with -q, which hides the solver's errors too.
  if ! log=$(CONDA_OVERRIDE_WIN=10 micromamba create -y -p "$folder.partial" --platform win-64 --no-pyc \
    --override-channels -c conda-forge "${packages[@]}" 2>&1 9>&-); then
    echo "$log" >&2
    exit 1
  fi
  # On Linux, micromamba puts pure Python packages where Linux's Python would look.
  mv "$folder.partial"/lib/python3.*/site-packages/* "$folder.partial/Lib/site-packages"
  rm -r "${folder:?}.partial"/{bin,lib}
  mv "$folder.partial" "$folder"
fi
echo "$folder"
