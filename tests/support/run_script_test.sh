#!/usr/bin/env bash
# Runs one test function of a script as a user would: from an installed tree that has been moved, in
# an empty folder, and without privileges. usage: run_script_test.sh BUILD_FOLDER SCRIPT FUNCTION
set -euo pipefail

build=$1
source_root=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cmake --install "$build" --prefix "$scratch/installed" >/dev/null
mv "$scratch/installed" "$scratch/moved"
for program in byte_checker dlopen_verbs efa_blunders fabric_loser libfabric_efa libfabric_rma \
  libpost_counter.so mishaps mpi_checks recorded_program register_pages sanitized_program \
  static_program threaded_transfers{,_address,_thread} urma_blunders; do
  # Only the tests that run a missing one should fail.
  if [[ -e $build/tests/$program ]]; then cp "$build/tests/$program" "$scratch/moved/bin"; fi
done
cp "$source_root"/examples/*.sh "$scratch/moved/bin"
if [[ $2 == sim/faults/* ]]; then cp "$build"/tests/bugs/* "$scratch/moved/bin"; fi
cat "$source_root/tests/support/script_helpers.sh" "$source_root/tests/$2" >"$scratch/test.sh"
echo "$3" >>"$scratch/test.sh"
cp -r "$source_root"/{tests/bench,tests/transport/captures,traces/samples} "$scratch"
mkdir "$scratch/work" "$scratch/tmp"
chmod -R a+rX "$scratch"

ordinary_user=()
if ((EUID == 0)); then
  chown nobody "$scratch/work" "$scratch/tmp"
  ordinary_user=(setpriv --reuid nobody --regid nogroup --clear-groups)
fi
cd "$scratch/work"
"${ordinary_user[@]}" env HOME="$scratch/work" TMPDIR="$scratch/tmp" LC_ALL=C BENCH="$scratch/bench" \
  CAPTURES="$scratch/captures" SAMPLES="$scratch/samples" \
  PATH="$scratch/moved/bin:$PATH" bash -euo pipefail "$scratch/test.sh"
