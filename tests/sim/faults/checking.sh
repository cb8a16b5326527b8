# shellcheck shell=bash
# shellcheck disable=SC2154 # The helpers set it.
# --check: what it finds, what it leaves alone, and how it tells.

checked() { fauxnic run --hosts 4 --check --timeout 120s --result result.json "$@"; }

expect_kinds() { expect_equal "$(jq -r '[.findings[] | select(.note | not).kind] | unique | join(",")' result.json)" "$1"; }

# expect_finding KIND PATTERN ARGUMENT...
expect_finding() {
  expect_status 123 checked -- misuses "${@:3}"
  expect_kinds "$1"
  expect_text err "$2"
}

expect_nothing() {
  expect_status 0 checked -- misuses "$@"
  expect_json result.json '.findings == []'
}

test_a_stale_registration_is_caught_however_its_pages_went_and_whoever_uses_it() {
  local user how words
  for user in own peer; do
    while read -r how words; do
      expect_finding stale-registration "uses 64 bytes at 0x.* whose memory was $words after" stale "$how" $user
      expect_json result.json '.findings[0].stacks[-2:] | map(.title) == ["registered at", "given up at"]'
    done <<'END'
munmap unmapped
free freed
realloc freed
mremap remapped
mmap mapped over
dontneed dropped by madvise
holes dropped by madvise
END
    for how in arena trim; do
      expect_status 123 checked --suppress freed-registration -- misuses stale $how $user
      expect_kinds stale-registration
    done
    expect_finding freed-registration 'while the allocator keeps the pages' stale small-free $user
  done
}

test_memory_that_goes_without_harm_is_no_finding() {
  local user
  for user in own peer; do
    expect_nothing stale elsewhere $user
    expect_nothing stale on-demand $user
    expect_nothing stale shared-dontneed $user
  done
  expect_nothing stale munmap nobody
  expect_nothing fork
}

test_buffers_that_are_misused_in_flight() {
  expect_finding buffer-freed 'the buffer of write 1 of QP 0x11, 4096 bytes at 0x.* was freed before' buffer freed
  expect_finding buffer-freed 'the buffer of read 1 ' buffer freed-read
  expect_finding buffer-freed 'the buffer of read 1 ' buffer moved-read
  expect_finding buffer-freed 'the buffer of receive 1 ' buffer freed-receive
  expect_finding buffer-deregistered 'was deregistered before its completion' buffer deregistered
  expect_finding buffer-changed 'the buffer of read 1 ' buffer landed-read
  expect_finding overlap 'write 2 of QP 0x11 uses 40 bytes at 0x.* while read 1 of QP 0x11 is in flight' buffer overlap
}

test_buffers_that_only_seem_to_be() {
  expect_nothing buffer fenced
  expect_nothing buffer answered
  expect_nothing buffer never-used
}

test_a_stack_has_its_inlined_functions_with_their_lines() {
  expect_status 123 checked -- misuses buffer overlap
  expect_json result.json '.findings[0].stacks | length == 2 and all(.frames |
    (.[0] | test("^ibv_post_send at .*verbs.h:[0-9]+$")) and (.[-1] | test("^main at .*misuses.cc:[0-9]+$")) and
    any(test("^MisuseBuffers at|MisuseBuffers.* at .*misuses.cc"))) and .[0].frames != .[1].frames'
  strip -o 'a<b&"c' "$(command -v misuses)"
  expect_status 123 checked --junit findings.xml -- './a<b&"c' buffer overlap
  expect_text err 'a<b&"c\+0x[0-9a-f]+$'
  python3 -c 'import xml.etree.ElementTree as tree; print(tree.parse("findings.xml").find(".//failure").text)' >text
  expect_text text 'a<b&"c\+0x'
}

test_undefined_fields_are_poisoned() {
  expect_status 0 checked -- misuses fail range
  expect_text out '^request 1, opcode 0xa5a5a5a5, length 0xa5a5a5a5$'
  expect_status 0 checked --suppress poison -- misuses fail range
  expect_text out '^request 1, opcode 0x1, length 0$'
}

test_a_leak_is_only_a_note() {
  expect_status 0 checked -- misuses leak
  expect_text err '^fauxnic: note: leak: host 0, pid [0-9]+: a context ended with 1 PD left$'
  expect_json result.json '.findings | map(.note) == [true]'
}

test_a_kind_can_be_suppressed_and_junit_shows_each() {
  expect_status 123 checked --suppress leak,cq-overrun --junit findings.xml -- early_reuse
  expect_text findings.xml '<testsuite .*tests="10" failures="1" errors="0" skipped="2">'
  expect_text findings.xml 'name="buffer-changed"><failure '
  expect_status 0 checked --suppress buffer-changed -- early_reuse
  expect_empty err
  expect_status 125 checked --suppress overlaps -- true
  expect_text err 'not one of: buffer-changed, '
  expect_status 125 fauxnic run --junit findings.xml -- true
  expect_text err 'needs --check'
}

test_a_lasting_fabric_checks_those_who_join() {
  fauxnic serve --hosts 2 --check --result result.json 2>serve.err &
  trap 'kill $! 2>/dev/null || true' EXIT
  expect_status 0 fauxnic run --attach fauxnic.sock -- early_reuse
  kill $!
  expect_status 1 wait $!
  expect_kinds buffer-changed
}

test_a_program_with_address_sanitizer_or_under_valgrind_can_be_checked() {
  expect_status 0 checked -- env ASAN_OPTIONS=detect_leaks=0 sanitized_program
  # shellcheck disable=SC2016 # The inner shell expands it.
  expect_status 0 checked -- sh -c 'LD_PRELOAD=$LD_PRELOAD:liblsan.so.0 exec misuses fork'
  expect_status 123 checked -- valgrind -q early_reuse
  expect_kinds buffer-changed
}

# expect_only KINDS COMMAND...: the program has just those, and passes without them.
expect_only() {
  echo "${*:2}"
  if [[ -n $1 ]]; then
    expect_status 123 checked --require-traffic -- "${@:2}"
    expect_kinds "$1"
  fi
  expect_status 0 checked --require-traffic --suppress "$1" -- "${@:2}"
}

test_the_pingpongs_only_share_their_one_buffer() {
  local type
  for type in rc uc ud srq; do expect_only overlap pair.sh ibv_${type}_pingpong -g 0 -n 50; done
}

test_perftest_only_shares_its_buffers() {
  local program
  for program in write_bw write_lat read_lat atomic_lat; do expect_only '' pair.sh ib_$program -F -n 200; done
  for program in send_lat send_bw read_bw atomic_bw; do expect_only overlap pair.sh ib_$program -F -n 200; done
}

ping_each_other() {
  FAUXNIC_HOST=1 rping -s -V -C 50 -a 127.0.0.2 &
  call_server $! 127.0.0.2:7174 rping -c -V -C 50 -a 127.0.0.2
}

test_rping_is_clean() {
  export -f call_server ping_each_other
  expect_only '' bash -c ping_each_other
}

test_ucx_perftest_only_marks_its_last_put_in_the_buffer() {
  export UCX_NET_DEVICES=faux0:1 UCX_TLS=rc_verbs,ud_verbs
  expect_only '' pair.sh ucx_perftest -t tag_lat -n 300 -w 2
  # Whether the mark comes while puts are in flight is a race, except on the virtual clock.
  expect_status 123 checked --clock virtual -- pair.sh ucx_perftest -t ucp_put_bw -s 200000 -n 100 -w 2
  expect_kinds buffer-changed
  expect_only '' pair.sh ucx_perftest -t ucp_get -s 200000 -n 100 -w 2
  expect_only '' pair.sh ucx_perftest -t tag_bw -s 200000 -n 100 -w 2 -O 1
  UCX_TLS=ud_verbs expect_only '' pair.sh ucx_perftest -t tag_bw -s 20000 -n 300 -w 2
}

test_libfabric_only_shares_the_buffer_of_its_datagram_pingpong() {
  export -f call_server free_port pingpong_pair
  expect_only '' bash -c 'pingpong_pair -p verbs -e msg -c -I 50 -S 300000'
  expect_only '' bash -c 'pingpong_pair -p "verbs;ofi_rxm" -e rdm -c -I 50 -S 300000'
  expect_only overlap bash -c 'pingpong_pair -p verbs -e dgram -c -I 50 -S 1000'
  expect_only '' libfabric_rma msg
}

test_mpi_is_clean() {
  local program
  for program in all-reduce all-to-all one-sided; do
    expect_only '' "${mpirun_on_four[@]}" mpi_checks $program 16384
  done
}
