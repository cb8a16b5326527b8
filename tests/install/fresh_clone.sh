#!/usr/bin/env bash
# In a clean Debian 12, a user with sudo clones the latest commit and runs the README's first commands.
#
# A ccache's folder saves some of the compiling. It hides no missing package, since a hit needs the
# same compiler and the same headers.
# usage: fresh_clone.sh [CCACHE_FOLDER]
set -euo pipefail

checkout=$(cd "$(dirname "$0")/../.." && pwd)
LENT_FOLDER=${1:+$(realpath "$1")}
# shellcheck source=../support/script_helpers.sh
source "$checkout/tests/support/script_helpers.sh"
# shellcheck source=../support/clean_root.sh
source "$checkout/tests/support/clean_root.sh"

as_user() {
  in_root setpriv --reuid user --regid user --clear-groups env --chdir /home/user HOME=/home/user \
    ${LENT_FOLDER:+CCACHE_DIR=/srv CCACHE_READONLY=1 CCACHE_NOSTATS=1 CCACHE_TEMPDIR=/tmp} sh -c "$1"
}

make_root
apt_install git sudo
in_root useradd --create-home user
echo 'user ALL=(ALL) NOPASSWD: ALL' >root/etc/sudoers.d/user
git -C "$checkout" bundle create --quiet "$PWD/root/tmp/fauxnic.bundle" HEAD
expect_status 0 as_user 'git clone /tmp/fauxnic.bundle fauxnic'

# shellcheck disable=SC2016 # The backquotes are Markdown's.
mapfile -t commands < <(sed -n '/^```sh setup$/,/^```$/{/^```/!p}' root/home/user/fauxnic/README.md)
expect_equal "${#commands[@]}" 2
for command in "${commands[@]}"; do
  echo "== $command"
  as_user "cd fauxnic && $command" </dev/null 2>&1 | tee -a transcript | sed -u '/^\[\| Start \| Passed /d'
done
expect_text transcript 'BW average'
expect_text transcript '^100% tests passed'
echo "The README's commands work from a fresh clone"
