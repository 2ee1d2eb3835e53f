#!/usr/bin/env bash
# usage: build.sh windows|windows-quick [NINJA_ARGUMENT...]
# Builds build/PRESET/harrier.exe, and puts the DLLs that it loads beside it.
set -euo pipefail
# shellcheck source=scripts/windows/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
cd "$repository"
preset=${1:?usage: build.sh windows|windows-quick [NINJA_ARGUMENT...]}
folder=build/$preset

install_packages ccache cmake ninja-build
install_cross_packages
sdk=$(scripts/windows/sdk.sh)
# CMake reads a toolchain's flags only once, so another SDK needs a fresh start.
if [[ ! -f $folder/build.ninja ]] || ! grep -qx "HARRIER_WINDOWS_SDK:PATH=$sdk" "$folder/CMakeCache.txt"; then
  cmake --preset "$preset" --fresh -DHARRIER_WINDOWS_SDK:PATH="$sdk" >/dev/null
fi
ninja -C "$folder" -j "${HARRIER_JOBS:-$(nproc)}" "${@:2}" harrier
copy_dlls "$folder/harrier.exe" "$sdk/bin" "$folder"
