#!/usr/bin/env bash
# Runs the tests of UCX and libfabric with conda-forge's current releases of them and of rdma-core.
# usage: conda_forge.sh BUILD_FOLDER
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=../support/script_helpers.sh
source "$here/../support/script_helpers.sh"
# shellcheck source=../support/conda_forge.sh
source "$here/../support/conda_forge.sh"

(($# == 1)) || fail "usage: conda_forge.sh BUILD_FOLDER"
build=$(realpath "$1")
for program in bin/fauxnic tests/libfabric_{efa,rma}; do
  [[ -x $build/$program ]] || fail "$build lacks $program"
done

install_from_conda_forge "$build/conda-forge" env rdma-core ucx libfabric
prefix=$build/conda-forge/env

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Only the programs under test get conda-forge's libraries. Its own find them unaided.
mkdir "$scratch/bin"
ln -s "$prefix"/bin/{ucx_info,ucx_perftest,fi_pingpong} "$scratch/bin"
for program in libfabric_{efa,rma}; do
  printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' "$prefix/lib" \
    "$build/tests/$program" >"$scratch/bin/$program"
  chmod +x "$scratch/bin/$program"
done
export PATH=$scratch/bin:$build/bin:$here/../../examples:$PATH LC_ALL=C

cd "$scratch"
LD_LIBRARY_PATH=$prefix/lib ldd "$build/tests/libfabric_rma" >libraries
expect_equal "$(grep -cE "lib(fabric|ibverbs|rdmacm)\.so.* => $prefix/" libraries)" 3

failures=0
for script in ucx libfabric efa_libfabric; do
  mapfile -t tests < <(grep -oE '^test_\w+' "$here/$script.sh")
  for test in "${tests[@]}"; do
    cd "$(mktemp -d -p "$scratch")"
    if bash -euo pipefail -c 'source "$1"; source "$2"; "$3"' - \
      "$here/../support/script_helpers.sh" "$here/$script.sh" "$test"; then
      echo "passed: $script.${test#test_}"
    else
      echo "FAILED: $script.${test#test_}"
      ((++failures))
    fi
  done
done
((failures == 0))
