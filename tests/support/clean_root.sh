# shellcheck shell=bash
# A clean Debian 12 in the folder `root` of a scratch folder, which this enters. It downloads Debian's
# packages, from DEBIAN_MIRROR if that is set. Needs script_helpers.sh.

if ((EUID != 0)) || ! command -v debootstrap >/dev/null; then
  echo "skipped: a clean Debian root needs root and debootstrap" >&2
  exit 77
fi
scratch=$(mktemp -d)
trap 'rm -rf --one-file-system "$scratch"' EXIT
cd "$scratch" || exit

# Whatever it mounts or starts goes with it.
contained() { timeout --kill-after 10s 90m unshare --mount --pid --kill-child "$@"; }

make_root() {
  expect_status 0 contained --mount-proc debootstrap --variant=minbase bookworm root \
    ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"}
  # As in Debian's slim images.
  printf '%s\n' 'path-exclude /usr/share/doc/*' 'path-include /usr/share/doc/*/copyright' \
    >root/etc/dpkg/dpkg.cfg.d/slim
}

# It pivots, since a chroot may make no user namespace. LENT_FOLDER, if set, is at /srv, read-only.
# shellcheck disable=SC2016 # The inner shell expands them.
in_root() {
  contained sh -ec 'mount --bind root root; cd root
    mount -t proc proc proc; mount --rbind /dev dev; mount --rbind /sys sys
    [ -z "$0" ] || mount --bind -o ro "$0" srv
    pivot_root . mnt; umount --lazy mnt
    exec env -i PATH=/usr/sbin:/usr/bin LC_ALL=C "$@"' "${LENT_FOLDER:-}" "$@"
}

apt_install() {
  expect_status 0 in_root env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$@"
}
