# shellcheck shell=bash
# The installed fauxnic::rma.

prefix=$(dirname "$(dirname "$(command -v fauxnic)")")

# The program is the manual's. It has AddressSanitizer, whose allocator the library must find.
test_the_manuals_example_builds_and_runs() {
  # shellcheck disable=SC2016
  sed -n '/^```cpp$/,/^```$/ { /^```/!p }' "$prefix/share/doc/fauxnic/docs/rma.md" >example.cc
  printf '%s\n' 'cmake_minimum_required(VERSION 3.16)' 'project(example CXX)' \
    'find_package(fauxnic REQUIRED COMPONENTS rma)' 'add_executable(example example.cc)' \
    'target_link_libraries(example PRIVATE fauxnic::rma)' >CMakeLists.txt
  expect_status 0 cmake -S . -B build -DCMAKE_PREFIX_PATH="$prefix" \
    -DCMAKE_CXX_FLAGS="-Wall -Wextra -Werror -fsanitize=address"
  expect_status 0 cmake --build build
  ASAN_OPTIONS=detect_leaks=0 expect_status 0 fauxnic run --require-traffic -- build/example
  expect_equal "$(cat out)" $'"hello" came with 42\nregions dropped by free: 1'
}

test_the_library_shows_only_its_interface_and_needs_only_verbs() {
  local library=$prefix/lib/libfauxnic-rma.so
  nm --dynamic --defined-only --demangle "$library" >symbols
  expect_text symbols 'Cache::Get'
  expect_equal "$(grep -vE ' fauxnic::rma::(Cache|Endpoint|Region)::[~=A-Za-z_]+\(' symbols)" ""
  expect_equal "$(objdump -p "$library" | awk '$1 == "NEEDED" { print $2 }' |
    grep -vE '^(ld-linux.*|lib(c|gcc_s|ibverbs|stdc\+\+))\.so')" ""
}
