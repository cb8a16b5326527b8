# shellcheck shell=bash
# The installed fauxnic::testing.

prefix=$(dirname "$(dirname "$(command -v fauxnic)")")

mishap() { mishaps --gtest_filter="*.$1" "${@:2}"; }

trace_named_in() { sed -n 's/^fauxnic: .*trace is //p' "$1"; }

expect_trace_of_the_send() {
  expect_status 0 fauxnic replay "$1"
  expect_text "$1" '"op":"completion".*RNR_RETRY_EXC_ERR'
}

# It has AddressSanitizer, which wants to be the first library.
test_the_example_builds_and_its_tests_run_side_by_side() {
  expect_status 0 cmake -S "$prefix/share/doc/fauxnic/examples/key_value" -B build \
    -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_CXX_FLAGS="-Wall -Wextra -Werror -fsanitize=address"
  expect_status 0 cmake --build build
  expect_status 0 ctest --test-dir build -j 4 --repeat until-fail:3
  expect_text out '100% tests passed, 0 tests failed out of 4'
  if grep Skipped out; then fail "the model skipped a test"; fi
}

test_the_manuals_example_builds_and_passes() {
  part() { sed -n "/^...$1\$/,/^...\$/ { /^\`/!p }" "$prefix/share/doc/fauxnic/docs/testing.md"; }
  part cpp >my_tests.cc
  printf '%s\n' 'cmake_minimum_required(VERSION 3.16)' 'project(mine CXX)' \
    'add_executable(my_tests my_tests.cc)' "$(part cmake)" >CMakeLists.txt
  expect_status 0 cmake -S . -B build -DCMAKE_PREFIX_PATH="$prefix"
  expect_status 0 cmake --build build
  expect_status 0 build/my_tests
  expect_text out 'PASSED  . 1 test'
}

test_a_test_that_passes_leaves_nothing() {
  expect_status 0 mishap None
  expect_empty err
  expect_equal "$(ls -A "$TMPDIR")" ""
}

test_a_failure_leaves_a_trace_that_replays() {
  expect_status 1 mishap Failure --gtest_output=xml:report.xml
  expect_text out 'Actual: .*RNR retry counter exceeded'
  expect_text report.xml 'fauxnic_trace.*Mishap.Failure'
  expect_trace_of_the_send "$(trace_named_in out)"
}

# The pipe ends when the last of the run's processes has.
test_a_crash_leaves_a_trace_and_no_process() {
  mishap Crash 2>&1 | cat >said || true
  expect_trace_of_the_send "$(trace_named_in said)"
}

test_an_exception_from_a_fixture_leaves_a_trace() {
  expect_status 1 mishap Exception
  expect_text out 'no host 5'
  expect_text "$(trace_named_in out)" fauxnic
}

test_what_the_run_refuses_fails_the_test_and_no_other() {
  expect_status 1 mishaps --gtest_filter='*.BadOption:*.NoTraffic:*.None' --gtest_repeat=2
  expect_text err 'nic.colour'
  expect_text err 'no RDMA message was delivered'
  expect_equal "$(grep -c 'OK . Mishap.None' out) $(grep -c '^ 2 FAILED TESTS' out)" '2 2'
}

test_a_backend_that_is_unknown_fails() {
  FAUXNIC_BACKEND=cloud expect_status 1 mishap None
  expect_text out 'FAUXNIC_BACKEND is "cloud", not sim or hardware'
}

test_hardware_is_never_emulated() {
  if fauxnic run --backend hardware -- true 2>/dev/null; then
    FAUXNIC_BACKEND=hardware expect_status 0 mishap None
  else
    FAUXNIC_BACKEND=hardware expect_status 1 mishap None
    expect_text err 'RDMA device'
  fi
  FAUXNIC_BACKEND=hardware expect_status 0 fauxnic run -- sh -c 'mishaps --gtest_list_tests'
}

test_it_works_within_another_run() {
  expect_status 0 fauxnic run -- mishaps --gtest_filter='*.None'
  expect_status 0 fauxnic run --clock virtual --record outer.jsonl -- mishaps --gtest_filter='*.None'
  expect_empty err
}

test_it_works_from_a_folder_with_an_awkward_name() {
  cp -r "$prefix" 'a b:c'
  expect_status 0 'a b:c/bin/mishaps' --gtest_filter='*.None'
  expect_empty err
}

test_the_library_shows_only_its_interface() {
  nm --dynamic --defined-only --demangle "$prefix/lib/libfauxnic-testing.so" >symbols
  expect_text symbols 'Testbed::Connect'
  expect_equal "$(grep -vE ' fauxnic::testing::((Buffer|Host|Peer|Testbed)::[^:(]+(\[abi:cxx11\])?|Pattern)\(' symbols)" ""
}
