#!/usr/bin/env bash
# Prints the folder of a git for the tests under Wine, which it first makes if the cache lacks it. Put its bin/ on PATH.
# There is no `sh` for it, so hooks, remotes that are paths and commands run in submodules do not work.
set -euo pipefail
# shellcheck source=scripts/windows/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

make_git() {
  local source=$scratch/git
  install_packages make
  unpack_debian_sources "$scratch" git
  # The first flag is for GNU ld. With the second, git crashes under Wine when its output is a Unix pipe.
  sed -i 's/-Wl,--pic-executable,-e,mainCRTStartup//; s/-DDETECT_MSYS_TTY//' "$source/config.mak.uname"
  # Most of the time would go into reading windows.h again for each source.
  cat >>"$source/Makefile" <<'END'
common.pch: ; $(CC) $(ALL_CFLAGS) -x c-header git-compat-util.h -o $@
$(filter-out compat/%,$(OBJECTS)): common.pch
$(filter-out compat/%,$(OBJECTS)): private ALL_CFLAGS += -include-pch common.pch
END
  make -s -C "$source" -j "${HARRIER_JOBS:-$(nproc)}" uname_S=MINGW MSYSTEM=MINGW64 prefix=/git gitexecdir=bin \
    CC="clang-19 --target=x86_64-w64-mingw32 --sysroot=$sdk" AR=llvm-ar-19 RC="llvm-windres-19 --target=pe-x86-64 -O coff" \
    CFLAGS="-O0 -w -isystem $sdk/include -DCURL_STATICLIB" LDFLAGS="-fuse-ld=lld-19 -static -s -L$sdk/lib" \
    NO_{EXPAT,GETTEXT,ICONV,OPENSSL,PERL,TCLTK}=1 USE_{LIBPCRE,NED_ALLOCATOR}= COMPUTE_HEADER_DEPENDENCIES=no \
    SHELL_PATH=/bin/sh ETC_GITCONFIG=etc/gitconfig EXTLIBS="$sdk/lib/z.lib -lws2_32 -lntdll" CURL_CONFIG=true \
    CURL_LDFLAGS="-lcurl -liphlpapi -lbcrypt -lcrypt32 -lsecur32" git.exe git-remote-http.exe git-http-backend.exe
  install -D -t "$draft/bin" "$source"/git{,-remote-http,-http-backend}.exe
  ln "$draft"/bin/git-remote-http{,s}.exe
  copy_dlls "$draft/bin/git.exe" "$sdk/bin" "$draft/bin"
  mkdir -p "$draft/etc" "$draft/share/git-core/templates"
  # actions/checkout always calls `git submodule`, a shell script that only hands its arguments to this built-in.
  printf '[alias]\n\tsubmodule = submodule--helper\n' >"$draft/etc/gitconfig"
}

sdk=$("$repository/scripts/windows/sdk.sh")
make_once git "$sdk $(cat "${BASH_SOURCE[0]}")" make_git
