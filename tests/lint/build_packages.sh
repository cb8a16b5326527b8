#!/usr/bin/env bash
# `./dev build` installs only the [build] section of cmake/packages.txt, yet configures the tests too.
# So whatever CMake insists on must come from that section. usage: build_packages.sh BUILD_FOLDER
# shellcheck disable=SC2016
set -euo pipefail

command -v dpkg-query >/dev/null || exit 77
cache=$(realpath "$1/CMakeCache.txt")
cd "$(dirname "$0")/../.."

# Prints what the pattern's \K keeps, from the project's own CMake files.
required() {
  grep -rhoP --include=CMakeLists.txt --include='*.cmake' "$1" \
    CMakeLists.txt cmake core transport nic_model traces verbs_shim sim tests | sort -u
}

files_needed() {
  local name
  required 'pkg_check_modules\(\w+ REQUIRED IMPORTED_TARGET \K[^)]+' | xargs -n1 pkgconf --path
  for name in $(required 'find_package\(\K\w+(?= REQUIRED)'); do
    sed -n "s|^${name}_DIR:PATH=/|/|p" "$cache"
  done
}

section=$(sed -n '/^\[build\]/,/^$/{/^\[/!p}' cmake/packages.txt | xargs -n1)
# Some only lead to the package that has the files.
section+=$'\n'$(xargs dpkg-query -Wf '${Depends} ' <<<"$section" | tr -s ', :' '\n') || exit 77
files=$(files_needed)
status=0
for file in $files; do
  # One that isn't Debian's, such as conda-forge's, has no package.
  package=$(dpkg-query --search "$(realpath "$file")" 2>/dev/null | cut -d: -f1) || continue
  grep -qxF "$package" <<<"$section" && continue
  echo "CMake requires $file, but $package is not in the [build] section" >&2
  status=1
done
exit "$status"
