#!/usr/bin/env bash
# Prints the folder of all that harrier.exe is built against, which it first makes if the cache lacks it.
# It is Clang's sysroot, and holds include/, lib/, the DLLs to ship in bin/, and licenses/.
# Remove the folder to get the libraries' security updates.
set -euo pipefail
# shellcheck source=scripts/windows/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# Links, because the root as a whole would show Clang the headers of Linux too.
take_mingw() {
  local triple=x86_64-w64-mingw32ucrt package
  ln -s "$mingw/usr/$triple" "$draft"
  ln -s "$mingw/usr/lib/gcc/$triple" "$draft/lib/gcc"
  ln -s "$mingw"/usr/include/{boost,CLI,fmt,nlohmann,spdlog,toml++} "$draft/include"
  for package in cli11:libcli11-dev gcc:gcc-14-base mingw-w64:mingw-w64-common \
    nlohmann-json:nlohmann-json3-dev tomlplusplus:libtomlplusplus-dev; do
    cp "$mingw/usr/share/doc/${package#*:}/copyright" "$draft/licenses/${package%:*}.txt"
  done
  # The whole file lists every source of Boost, in 2 MB.
  awk -v RS= '/^License: BSL-1.0\n/' "$mingw/usr/share/doc/libboost1.83-dev/copyright" >"$draft/licenses/boost.txt"
  # Debian's files refer to these.
  for package in Apache-2.0 GPL-3; do cp "/usr/share/common-licenses/$package" "$draft/licenses/$package.txt"; done
}

# Microsoft's terms forbid passing on vcruntime140.dll. What C code takes from it (memcpy and the like) is also in
# ucrtbase.dll, which is part of Windows, so the DLL is made to import from there.
# usage: drop_vcruntime DLL UCRTBASE
drop_vcruntime() {
  local missing
  missing=$(comm -23 <(llvm-readobj-19 --coff-imports "$1" | awk '/Name: VCRUNTIME140/, /}/ { if (/Symbol/) print $2 }' | sort) \
    <(llvm-readobj-19 --coff-exports "$2" | awk '/Name:/ { print $2 }' | sort))
  [[ -z $missing ]] || { echo "$1 needs what only vcruntime140.dll has: $missing" && return 1; }
  LC_ALL=C sed -i 's/VCRUNTIME140\.dll/ucrtbase.dll\x00\x00\x00\x00/' "$1"
}

take_dlls() {
  local conda=$scratch/conda package dll
  from_conda_forge "$conda" 'openssl>=3,<4' libsqlite pcre2 yaml zlib
  cp -r "$conda"/Library/include/{openssl,pcre2.h,sqlite3.h,yaml.h,zconf.h,zlib.h} "$draft/include"
  install -m 644 "$conda"/Library/lib/{libcrypto,libssl,pcre2-8,sqlite3,yaml,z}.lib "$draft/lib"
  install -m 644 "$conda"/Library/bin/{libcrypto-3-x64,libssl-3-x64,pcre2-8,sqlite3,yaml,zlib}.dll "$draft/bin"
  for package in libsqlite libzlib openssl pcre2 yaml; do
    conda_licence "$conda" $package >"$draft/licenses/${package#lib}.txt"
  done
  cat "$conda"/Library/share/doc/pcre2/LICENCE* >>"$draft/licenses/pcre2.txt"
  for dll in "$draft"/bin/*.dll; do drop_vcruntime "$dll" "$conda/ucrtbase.dll"; done
  echo "The DLLs are conda-forge's, changed to import from ucrtbase.dll in place of vcruntime140.dll." >"$draft/licenses/changes.txt"
}

# conda-forge's libarchive links LZO, which is under the GPL, and its libcurl brings 40 MB of ICU.
build_libraries() {
  local packages=(curl fmtlib libarchive prometheus-cpp spdlog utf8proc) package
  unpack_debian_sources "$scratch" "${packages[@]}"
  for package in "${packages[@]}"; do cp "$scratch/$package/debian/copyright" "$draft/licenses/$package.txt"; done
  cmake -G Ninja -S "$repository/scripts/windows/sdk" -B "$scratch/build" --toolchain "$repository/cmake/Windows.cmake" \
    -DHARRIER_WINDOWS_SDK="$draft" -DSOURCES="$scratch" --install-prefix "$draft" >/dev/null
  ninja -C "$scratch/build" --quiet -j "${HARRIER_JOBS:-$(nproc)}"
  cmake --install "$scratch/build" >/dev/null
}

make_sdk() {
  install_packages cmake ninja-build
  install_cross_packages
  mkdir -p "$draft"/{bin,include,lib/gcc,licenses}
  take_mingw
  take_dlls
  build_libraries
}

mingw=$("$repository/scripts/roots.sh" mingw)
make_once sdk "$mingw $(cd "$repository" && cat scripts/windows/{sdk.sh,sdk/CMakeLists.txt} cmake/Windows.cmake)" make_sdk
