#!/usr/bin/env bash
# usage: package.sh BUILD_FOLDER OUTPUT_FOLDER
# Makes the MSI and the zip of a finished build. HARRIER_PACKAGE_VERSION gives them another version.
set -euo pipefail
# shellcheck source=scripts/windows/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
(($# == 2)) || { echo "usage: $0 BUILD_FOLDER OUTPUT_FOLDER" >&2 && exit 2; }
build=$1 output=$2
version=${HARRIER_PACKAGE_VERSION:-$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$build/CMakeCache.txt")}
sdk=$(sed -n 's/^HARRIER_WINDOWS_SDK:[A-Z]*=//p' "$build/CMakeCache.txt")
name=harrier_${version}_windows-x64

# Windows Installer knows only three numbers, so it takes 1.2.3~rc1 for 1.2.3.
if [[ ! $version =~ ^([0-9]+)\.([0-9]+)\.([0-9]+)([-+~][[:alnum:].+~-]*)?$ ]] ||
  ((10#${BASH_REMATCH[1]} > 255 || 10#${BASH_REMATCH[2]} > 255 || 10#${BASH_REMATCH[3]} > 65535)); then
  echo "an MSI cannot have the version '$version'; it must start with three numbers, at most 255.255.65535" >&2
  exit 2
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
top=$scratch/harrier-$version

lay_out() {
  mkdir "$top"
  llvm-strip-19 -o "$top/harrier.exe" "$build/harrier.exe"
  copy_dlls "$top/harrier.exe" "$sdk/bin" "$top"
  "$repository/scripts/windows/node.sh" "$top/externals"
  cp -r "$repository/docs" "$sdk/licenses" "$top"
  cp "$repository/LICENSE" "$top/LICENSE.txt"
}

make_msi() {
  clang-19 --target=x86_64-w64-mingw32 --sysroot="$sdk" -fuse-ld=lld-19 -Os -s -shared -static -o "$scratch/await_service.dll" \
    "$repository/packaging/windows/await_service.c"
  find "$top" -type f ! -name harrier.exe | LC_ALL=C sort |
    msi_tool wixl-heat --prefix "$top/" --var var.Files --directory-ref INSTALLFOLDER --component-group Carried >"$scratch/carried.wxs"
  msi_tool wixl --arch x64 -D Files="$top" -D Version="${version%%[-+~]*}" -D AwaitService="$scratch/await_service.dll" \
    -o "$scratch/$name.msi" "$repository/packaging/windows/harrier.wxs" "$scratch/carried.wxs"
}

install_packages zip
lay_out
(cd "$scratch" && zip -qrX "$name.zip" "harrier-$version")
make_msi
mkdir -p "$output"
mv "$scratch/$name".{msi,zip} "$output"
echo "$output/$name.msi and .zip carry Node $(basename "$top"/externals/node* | tr -dc 0-9)"
