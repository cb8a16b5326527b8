#!/usr/bin/env bash
# fauxnic builds without a warning from conda-forge's current compiler and libraries, and then works.
# usage: newer_toolchain.sh BUILD_FOLDER [JOBS]
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=../support/script_helpers.sh
source "$root/tests/support/script_helpers.sh"
# shellcheck source=../support/conda_forge.sh
source "$root/tests/support/conda_forge.sh"

(($# >= 1)) || fail "usage: newer_toolchain.sh BUILD_FOLDER [JOBS]"
folder=$(realpath "$1")/conda-forge
install_from_conda_forge "$folder" toolchain gxx_linux-64 libabseil rdma-core \
  cli11 elfutils isa-l liblzma-devel libpcap nlohmann_json simdjson tomlplusplus zlib zstd
prefix=$folder/toolchain
mkdir -p "$folder/work"
cd "$folder/work"

# conda-forge has no SystemC. The machine's is shown through links, so that nothing else of /usr is.
mkdir -p systemc
ln -sf "$(pkgconf --variable=includedir systemc)"/{sysc,systemc,systemc.h,tlm,tlm.h,tlm_core,tlm_utils} \
  "$(pkgconf --variable=libarchdir systemc)/libsystemc.so" systemc
printf '%s\n' 'Name: SystemC' 'Description: SystemC' "Version: $(pkgconf --modversion systemc)" \
  "Cflags: -I$PWD/systemc" "Libs: -L$PWD/systemc -lsystemc" >systemc/systemc.pc

PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig:$PWD/systemc expect_status 0 timeout 5m \
  cmake -S "$root" -B build -G Ninja -DCMAKE_PREFIX_PATH="$prefix" \
  -DCMAKE_C_COMPILER="$prefix/bin/x86_64-conda-linux-gnu-gcc" \
  -DCMAKE_CXX_COMPILER="$prefix/bin/x86_64-conda-linux-gnu-g++" \
  -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG= -DFAUXNIC_WERROR=ON -DFAUXNIC_BUILD_TESTS=OFF \
  -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=12
expect_status 0 timeout 60m cmake --build build --parallel "${2:-$(nproc)}" --target fauxnic -- -k 0
export PATH=$PWD/build/bin:$root/examples:$PATH LC_ALL=C

ldd build/bin/fauxnic >libraries
for library in 'libstdc\+\+' libabsl_strings libsimdjson; do
  expect_text libraries "$library\.so.* => $prefix/"
done

# The doctor's program compares the bytes of its transfers, through the new libibverbs.
expect_status 0 fauxnic doctor
for row in transfer 'virtual clock' recording checking; do expect_text out "^ok +$row"; done
for programs in "$prefix/bin" /usr/bin; do
  expect_status 0 fauxnic run --hosts 2 --timeout 1m --require-traffic --record trace.jsonl -- \
    pair.sh "$programs/ibv_rc_pingpong" -g 0 -c -e -n 100
  expect_text out '^100 iters'
  expect_status 0 fauxnic replay trace.jsonl
done
expect_status 0 fauxnic sim "$root/examples/scenarios/incast.toml"
echo "It builds without a warning, and carries the traffic of both releases of rdma-core"
