#!/usr/bin/env bash
# usage: bundle.sh PROGRAM BUILD_FOLDER SYSROOT OUTPUT_FOLDER [FOLDER_OF_ITS_OWN_LIBRARIES]
# Lays a program out with its loader and every library, so that it runs on any Linux of its architecture.
# executors/linux/helper/launcher.hpp describes the layout. It prints the licences of what it took from SYSROOT.
set -euo pipefail
umask 022
program=$1 build=$2 sysroot=$3 output=$4 own=${5:-/nonexistent}
name=$(basename "$program")
parts=$output/libexec/$name
loader=$(basename "$(readelf --program-headers "$program" | sed -n 's/.*interpreter: \(.*\)\]/\1/p')")
machine=$(sed 's/^ld-linux-\([a-z0-9]*\).*/\1/; s/^x86$/x86_64/' <<<"$loader")
from_system=()

in_sysroot() {
  local folder
  for folder in "$sysroot"/{usr/,}lib/"$machine"-linux-gnu; do
    if [[ -e $folder/$1 ]]; then echo "$folder/$1" && return; fi
  done
  echo "$program needs $1, which $sysroot lacks" >&2 && return 1
}

needs_of() {
  readelf --dynamic "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'
}

carry() {
  local library file
  for library in "$@"; do
    [[ $library != "$loader" && ! -e $parts/lib/$library ]] || continue
    file=$own/$library
    [[ -e $file ]] || { file=$(in_sysroot "$library") && from_system+=("$library"); }
    install -m 644 "$file" "$parts/lib/$library"
    # shellcheck disable=SC2046  # Libraries' names have no spaces.
    carry $(needs_of "$file")
  done
}

# A root that was only unpacked does not know which package a file is from.
print_licences() {
  local packages package
  if [[ $sysroot == / ]]; then
    packages=$(dpkg-query --search "${from_system[@]/#/*-linux-gnu/}" | cut -d: -f1 | sort -u)
  else
    packages=$(find "$sysroot/usr/share/doc" -maxdepth 1 \( -name 'lib*' -o -name 'node*' -o -name 'zlib*' \) ! -name '*-dev' -printf '%f\n' | sort)
  fi
  for package in $packages; do
    [[ -e $sysroot/usr/share/doc/$package/copyright ]] || continue
    printf "\n\nDebian's %s, whose source Debian publishes, is under these terms:\n\n" "$package"
    cat "$sysroot/usr/share/doc/$package/copyright"
  done
}

install -D -m 755 "$build/harrier-step" "$output/bin/$name"
install -D -m 755 "$program" "$parts/bin/$name"
install -m 755 "$(in_sysroot "$loader")" "$parts/ld.so"
install -m 644 "$build/harrier-shim.so" "$parts/shim.so"
install -d "$parts/lib"
# What is loaded later, such as libcuda or a Node addon, may ask for these parts of glibc, and the host's would not fit.
# shellcheck disable=SC2046
carry $(needs_of "$program") libdl.so.2 libm.so.6 libpthread.so.0 libresolv.so.2 librt.so.1 libutil.so.1
print_licences
