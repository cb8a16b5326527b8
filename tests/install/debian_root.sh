#!/usr/bin/env bash
# The .deb installs in a clean Debian 12, where an ordinary user then runs the doctor and the demo.
# It downloads Debian's packages, from DEBIAN_MIRROR if that is set.
# usage: debian_root.sh BUILD_FOLDER
set -euo pipefail

# shellcheck source=../support/script_helpers.sh
source "$(dirname "$0")/../support/script_helpers.sh"
if ((EUID != 0)) || ! command -v debootstrap >/dev/null; then
  echo "skipped: a clean Debian root needs root and debootstrap" >&2
  exit 77
fi
build=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf --one-file-system "$scratch"' EXIT
cd "$scratch"

# Whatever it mounts or starts goes with it.
contained() { timeout --kill-after 10s 15m unshare --mount --pid --kill-child "$@"; }
in_root() { contained --root root --mount-proc env PATH=/usr/sbin:/usr/bin LC_ALL=C TMPDIR=/tmp "$@"; }
as_user() { in_root setpriv --reuid nobody --regid nogroup --clear-groups "$@"; }
apt_install() { expect_status 0 in_root env DEBIAN_FRONTEND=noninteractive apt-get install -y "$@"; }

expect_status 0 cpack --config "$build/CPackConfig.cmake" -B "$scratch"
expect_status 0 contained --mount-proc debootstrap --variant=minbase bookworm root \
  ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"}
cp fauxnic_*.deb root/tmp/fauxnic.deb
# As in Debian's slim images.
echo 'path-exclude /usr/share/doc/*' >root/etc/dpkg/dpkg.cfg.d/slim

apt_install --no-install-recommends /tmp/fauxnic.deb
expect_status 0 as_user fauxnic doctor
cat out
expect_text out '^ok +EFA'

read -ra recommended < <(dpkg-deb --field fauxnic_*.deb Recommends | tr -d ,)
apt_install --no-install-recommends "${recommended[@]}"
expect_status 0 as_user /usr/share/fauxnic/demo.sh
expect_text out 'BW average'

expect_status 0 in_root dpkg --purge fauxnic
expect_equal "$(find root/usr -name '*fauxnic*')" ""
echo "The .deb installs, runs its demo and is removed"
