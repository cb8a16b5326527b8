#!/usr/bin/env bash
# A project outside the checkout fetches the latest commit, builds it, and runs its own tests on it.
# usage: fetch_content.sh [JOBS]
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=../support/script_helpers.sh
source "$root/tests/support/script_helpers.sh"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -r "$root/examples" "$scratch"
cd "$scratch"

# A folder that is excluded must still build the program, which no test links.
mkdir excluding
printf '%s\n' 'cmake_minimum_required(VERSION 3.25)' 'project(excluding CXX)' 'enable_testing()' \
  "add_subdirectory([[$root]] fauxnic EXCLUDE_FROM_ALL)" \
  'fauxnic_add_test(NAME devices COMMAND ibv_devinfo)' >excluding/CMakeLists.txt
expect_status 0 timeout 5m cmake -S excluding -B excluding/build -G Ninja
expect_status 0 ninja -C excluding/build -t commands all
expect_text out ' -o fauxnic/bin/fauxnic '

export CCACHE_BASEDIR=$scratch
expect_status 0 timeout 5m cmake -S examples/ci -B build -G Ninja -DCMAKE_BUILD_TYPE=Release \
  -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=12 \
  -DFAUXNIC_URL="file://$root" -DFAUXNIC_COMMIT="$(git -C "$root" rev-parse HEAD)"
expect_status 0 timeout 40m cmake --build build --parallel "${1:-$(nproc)}"
expect_status 0 timeout 5m ctest --test-dir build --verbose
expect_text out "Test command: $scratch/build/_deps/fauxnic-build/bin/fauxnic \"run\""
# None of fauxnic's own tests comes along.
expect_text out '100% tests passed, 0 tests failed out of 6'
if grep Skipped out; then fail "a test was skipped"; fi
echo "FetchContent: the project's tests pass"
