#!/usr/bin/env bash
# The .deb names what it needs, and its demo runs from where it is unpacked.
# usage: deb.sh BUILD_FOLDER
set -euo pipefail

# shellcheck source=../support/script_helpers.sh
source "$(dirname "$0")/../support/script_helpers.sh"
build=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# A packager's umask mustn't show in the package.
(umask 077 && expect_status 0 cpack --config "$build/CPackConfig.cmake" -B "$scratch")
deb=$(echo fauxnic_*_amd64.deb)
expect_equal "fauxnic $(dpkg-deb --field "$deb" Version)" "$("$build/bin/fauxnic" --version)"
dpkg-deb --contents "$deb" >contents
expect_equal "$(grep -vE '^(drwxr-xr-x|-rwxr-xr-x|-rw-r--r--|lrwxrwxrwx) root/root .* \./usr/' contents)" ""
for file in bin/fauxnic lib/cmake/fauxnic/fauxnicConfig.cmake include/fauxnic/testing.h \
  share/man/man1/fauxnic.1.gz share/bash-completion/completions/fauxnic share/doc/fauxnic/LICENSE; do
  expect_text contents " \./usr/$file$"
done
# It would hide UMDK's.
if grep '\./usr/lib/liburma' contents; then fail "liburma is on the loader's path"; fi

names_in() { dpkg-deb --field "$deb" "$1" | sed 's/ ([^)]*)//g; s/, /\n/g'; }
names_in Depends >depends
names_in Recommends >recommends
dpkg-deb --extract "$deb" root
find root/usr/{bin,lib} -type f ! -name '*.cmake' -exec objdump --private-headers {} + |
  awk '$1 == "NEEDED" && $2 !~ /fauxnic/ { print $2 }' | sort -u >needed
expect_text needed libibverbs
xargs dpkg-query --listfiles <depends | sed 's|.*/||' | sort -u >provided
expect_equal "$(printf '%s\n' rxe.driver efa.driver | sort - needed | comm -23 - provided)" ""
xargs dpkg-query --listfiles <recommends >recommended
for program in ibv_devinfo ibv_rc_pingpong ib_send_lat ib_write_bw rping ss; do
  expect_text recommended "bin/$program$"
done

expect_status 0 root/usr/share/fauxnic/demo.sh root/usr/bin/fauxnic
expect_text out 'BW average'
