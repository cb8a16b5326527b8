# shellcheck shell=bash
# A program's own sanitizers, and valgrind, blame it for its mistakes and for nothing that the NIC does.

# judges_fairly COMPLAINT COMMAND...
judges_fairly() {
  local run=(fauxnic run --hosts 2 --timeout 120s --require-traffic --)
  expect_status 0 "${run[@]}" "${@:2}"
  expect_text out '^120 transfers were right'
  expect_empty err
  ASAN_OPTIONS=exitcode=9 TSAN_OPTIONS=exitcode=9 expect_status 9 "${run[@]}" "${@:2}" blunder
  expect_text err "$1"
}

test_address_sanitizer() {
  judges_fairly 'AddressSanitizer: heap-use-after-free' threaded_transfers_address
}

test_thread_sanitizer() {
  judges_fairly 'ThreadSanitizer: heap-use-after-free' threaded_transfers_thread
}

# libibverbs holds its own list of devices by inner pointers, and so those are "possibly lost".
test_valgrind() {
  judges_fairly 'Invalid read' valgrind -q --error-exitcode=9 --leak-check=full \
    --show-leak-kinds=definite --errors-for-leak-kinds=definite threaded_transfers
}
