# shellcheck shell=bash
# Needs script_helpers.sh.

# Makes or updates the environment ROOT/NAME, and prints the version of each package.
# usage: install_from_conda_forge ROOT NAME PACKAGE...
install_from_conda_forge() {
  local prefix=$1/$2 action=create package
  command -v micromamba >/dev/null ||
    fail "micromamba is not on PATH, and is needed to install conda-forge's packages"
  if [[ -d $prefix/conda-meta ]]; then action=update; fi
  micromamba "$action" --yes --quiet --no-rc --root-prefix "$1" --prefix "$prefix" \
    --override-channels --channel conda-forge "${@:3}"
  for package in "${@:3}"; do
    jq -r '"\(.name) \(.version)"' "$prefix/conda-meta/$package"-[0-9]*.json
  done
}
