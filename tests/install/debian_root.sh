#!/usr/bin/env bash
# The .deb installs in a clean Debian 12, where an ordinary user then runs the doctor and the demo.
# usage: debian_root.sh BUILD_FOLDER
set -euo pipefail

build=$(realpath "$1")
# shellcheck source=../support/script_helpers.sh
source "$(dirname "$0")/../support/script_helpers.sh"
# shellcheck source=../support/clean_root.sh
source "$(dirname "$0")/../support/clean_root.sh"

as_user() { in_root setpriv --reuid nobody --regid nogroup --clear-groups "$@"; }

expect_status 0 cpack --config "$build/CPackConfig.cmake" -B "$PWD"
make_root
cp fauxnic_*.deb root/tmp/fauxnic.deb

apt_install /tmp/fauxnic.deb
expect_status 0 as_user fauxnic doctor
cat out
expect_text out '^ok +EFA'

read -ra recommended < <(dpkg-deb --field fauxnic_*.deb Recommends | tr -d ,)
apt_install "${recommended[@]}"
expect_status 0 as_user /usr/share/fauxnic/demo.sh
expect_text out 'BW average'

expect_status 0 in_root dpkg --purge fauxnic
expect_equal "$(find root/usr -name '*fauxnic*')" ""
echo "The .deb installs, runs its demo and is removed"
