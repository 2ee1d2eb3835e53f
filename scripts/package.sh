#!/usr/bin/env bash
# usage: package.sh BUILD_FOLDER ARCH SYSROOT OUTPUT_FOLDER
# Makes the .deb and the tarball of a finished build. HARRIER_PACKAGE_VERSION gives them another version.
# The .deb takes most libraries from the system, and carries Node. The tarball carries every library, and no Node.
set -euo pipefail
umask 022
build=$1 arch=$2 sysroot=$3 output=$4
source_folder=$(dirname "${BASH_SOURCE[0]}")/..
version=${HARRIER_PACKAGE_VERSION:-$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$build/CMakeCache.txt")}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
root=$scratch/deb
program=$root/usr/bin/harrier docs=$root/usr/share/doc/harrier

# The newest version of a library's symbols that the program, or a library that it carries, needs.
needed_version() {
  readelf --version-info "$program" "$root"/usr/lib/harrier/*.so* | sed -n "s/.*Name: $1_\([0-9.]*\) .*/\1/p" | sort -V | tail -n 1
}

# Libraries whose names and interfaces hold across the distributions come from the system, and so get its security
# updates. The others are carried along.
carry_libraries() {
  local name file
  install -d "$root/usr/lib/harrier"
  for name in $(readelf --dynamic "$program" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'); do
    case $name in
      libc.so.* | libm.so.* | ld-linux* | libgcc_s.so.* | libstdc++.so.*) ;;
      libssl.so.3 | libcrypto.so.3 | libcurl.so.4 | libarchive.so.13 | libyaml-0.so.2 | libpcre2-8.so.0 | libsystemd.so.0) ;;
      libsqlite3.so.0) ;;
      *)
        file=$(find "$sysroot"/usr/lib/*-linux-gnu -maxdepth 1 -name "$name" -print -quit)
        install -m 644 "$file" "$root/usr/lib/harrier/$name"
        printf '\n\n%s is carried along, under these terms:\n\n' "$name" >>"$docs/copyright"
        cat "$(find "$sysroot/usr/share/doc" -path "*/${name%%.so*}[0-9]*/copyright" -print -quit)" >>"$docs/copyright"
        ;;
    esac
  done
}

write_control() {
  local depends
  # The least versions are those of Ubuntu 22.04.
  depends="libc6 (>= $(needed_version GLIBC)), libstdc++6 (>= 12), libgcc-s1, libpcre2-8-0 (>= 10.39), libsystemd0 (>= 249)"
  depends+=", libsqlite3-0 (>= 3.37), libyaml-0-2 (>= 0.2.2), libssl3t64 | libssl3 (>= $(needed_version OPENSSL))"
  depends+=", libcurl4t64 | libcurl4 (>= 7.81.0), libarchive13t64 | libarchive13 (>= 3.6.0)"
  case $(needed_version GLIBCXX) in
    3.4.3[1-2]) depends=${depends/(>= 12)/(>= 13)} ;;
    3.4.3[3-9]) depends=${depends/(>= 12)/(>= 14)} ;;
  esac
  install -D -m 755 -t "$root/DEBIAN" "$source_folder"/packaging/debian/{postinst,prerm,postrm}
  sed -e "s/@VERSION@/$version/; s/@ARCH@/$arch/; s/@DEPENDS@/$depends/; s/@SIZE@/$(du -sk "$root/usr" | cut -f1)/" \
    "$source_folder/packaging/debian/control" >"$root/DEBIAN/control"
  printf '%s\n' /etc/harrier/harrier.toml /etc/sudoers.d/zz-harrier >"$root/DEBIAN/conffiles"
  (cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
}

make_tarball() {
  local top=$scratch/harrier-$version
  cp -a "$root/usr" "$top"
  "$source_folder/scripts/bundle.sh" "$program" "$build" "$sysroot" "$top" >>"$top/share/doc/harrier/copyright"
  tar -czf "$output/harrier_${version}_$arch.tar.gz" --owner=0 --group=0 -C "$scratch" "harrier-$version"
}

mkdir -p "$output" "$root"
cmake --install "$build" --prefix "$root/usr" --strip >/dev/null
printf 'Copyright 2026 The Harrier authors\nUnder the Apache License 2.0; see /usr/share/common-licenses/Apache-2.0.\n' >"$docs/copyright"
make_tarball

carry_libraries
"$source_folder/scripts/node.sh" "$arch" "$build" "$sysroot" "$root/usr/lib/harrier"
node=$(basename "$root"/usr/lib/harrier/node*)
printf '\n\nNode is carried along, under the terms in /usr/lib/harrier/%s/LICENSE.\n' "$node" >>"$docs/copyright"
install -D -m 644 "$source_folder/packaging/debian/lintian-overrides" "$root/usr/share/lintian/overrides/harrier"
rm "$docs/LICENSE"
gzip -9n "$root/usr/share/man/man1/harrier.1"
printf 'harrier (%s) unstable; urgency=medium\n\n  * Version %s.\n\n -- %s  %s\n' "$version" "$version" \
  "$(sed -n 's/^Maintainer: //p' "$source_folder/packaging/debian/control")" "$(date -R)" | gzip -9n >"$docs/changelog.gz"
install -D -m 644 "$source_folder/packaging/harrier.toml" "$root/etc/harrier/harrier.toml"
install -D -m 440 "$source_folder/packaging/harrier.sudoers" "$root/etc/sudoers.d/zz-harrier"
write_control
dpkg-deb --root-owner-group -Zxz -z1 --build "$root" "$output/harrier_${version}_$arch.deb" >/dev/null
echo "$output/harrier_${version}_$arch.deb needs glibc $(needed_version GLIBC) and OpenSSL $(needed_version OPENSSL), or later, and carries Node ${node#node}"
