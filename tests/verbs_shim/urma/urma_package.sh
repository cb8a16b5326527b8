# shellcheck shell=bash
# The installed liburma, and its example.

prefix=$(dirname "$(dirname "$(command -v fauxnic)")")
library=$prefix/lib/fauxnic/liburma.so.0
headers=$prefix/include/ub/umdk/urma
example=$prefix/share/doc/fauxnic/examples/message_queue
on_ub=(fauxnic run --hosts 2 --set nic.profile=ub --timeout 60s --require-traffic)

build_the_example() {
  expect_status 0 cmake -S "$example" -B build -DCMAKE_PREFIX_PATH="$prefix" \
    -DCMAKE_C_FLAGS="-O2 -Wall -Wextra -Werror"
  expect_status 0 cmake --build build
}

test_the_library_shows_the_calls_of_its_headers_and_needs_only_libc() {
  cc -E -P "$headers/urma_api.h" | grep -oE '\burma_\w+\(' | tr -d '(' | sort -u >declared
  expect_equal "$(wc -l <declared)" 130
  expect_equal "$(nm --dynamic --defined-only "$library" | awk '{ print $3 }' | sort)" "$(cat declared)"
  expect_equal "$(objdump -p "$library" | awk '$1 ~ /NEEDED|SONAME/ && $2 !~ /^ld-linux/ { print $2 }')" \
    $'libc.so.6\nliburma.so.0'
}

# Each run loses the link four times: at a message, an acknowledgement, a write and a read.
test_the_message_queue_recovers_under_100_seeds() {
  build_the_example
  expect_status 0 "${on_ub[@]}" --explore 100 --quiet \
    --fault link-down:host=0,opcode=send,nth=3,for=10ms \
    --fault link-down:host=1,opcode=send,nth=7,for=10ms \
    --fault link-down:host=0,opcode=write,nth=30,for=10ms \
    --fault link-down:host=1,opcode=response,nth=30,for=10ms -- build/message_queue
  expect_text err '100 seeds passed'
  expect_equal "$(grep -cE '^producer: done, after ([3-9]|[0-9]{2,}) recoveries' out)" 100
  expect_equal "$(grep -cE '^consumer: done, after [1-9]' out)" 100
}

test_the_message_queue_draws_no_finding_and_repeats_on_the_virtual_clock() {
  build_the_example
  expect_status 0 "${on_ub[@]}" --check -- build/message_queue
  expect_empty err
  local cut=(--clock virtual --check --fault "link-down:host=0,opcode=write,nth=9,for=10ms")
  expect_status 0 "${on_ub[@]}" "${cut[@]}" --result first.json -- build/message_queue
  expect_text err 'host 0, .* failed with ACK_TIMEOUT_ERR'
  expect_status 0 "${on_ub[@]}" "${cut[@]}" --result second.json -- build/message_queue
  expect_equal "$(jq .digest first.json)" "$(jq .digest second.json)"
}

test_a_program_gets_this_library_in_place_of_the_one_it_was_linked_with() {
  mkdir other
  nm --dynamic --defined-only "$library" | awk '{ print "int " $3 "(void) { return 1; }" }' >other.c
  cc -shared -fPIC -Wl,-soname,liburma.so.0 -o other/liburma.so.0 other.c
  cc -I"$headers" -o queue "$example"/*.c other/liburma.so.0 -Wl,--disable-new-dtags,-rpath,"$PWD/other"
  expect_status 1 fauxnic run --hosts 2 -- ./queue
  expect_text err 'cannot start URMA'
  expect_status 0 "${on_ub[@]}" -- ./queue

  fauxnic serve --hosts 2 --set nic.profile=ub --socket fabric.sock &
  local server=$! status=0
  fauxnic run --attach fabric.sock --timeout 60s -- ./queue || status=$?
  kill "$server"
  wait "$server" || true
  expect_equal "$status" 0
}

test_a_verbs_program_is_told_that_there_are_no_queue_pairs() {
  expect_status 1 "${on_ub[@]}" -- ibv_rc_pingpong -g 0
  expect_text err 'has jetties and no queue pairs'
}

test_without_a_ub_fabric_a_program_is_told_why_it_has_no_device() {
  build_the_example
  expect_status 1 fauxnic run --hosts 2 -- build/message_queue
  expect_text err 'gets no RDMA device: .*--set nic.profile=ub'
  expect_status 1 build/message_queue
  expect_text err 'gets no RDMA device: .*fauxnic run'
}

# It sends itself 1 byte and then 2, with the place_order that it is given, and succeeds if they come
# in that order. Without an argument it only waits.
build_a_sender() {
  cat >sender.c <<'END'
#include <stdlib.h>
#include <urma_api.h>
int main(int count, char** words) {
  static char memory[16];
  urma_init(NULL);
  urma_context_t* context = urma_create_context(urma_get_device_by_name("faux0"), 0);
  urma_jfce_t* jfce = urma_create_jfce(context);
  urma_jfc_t* jfc = urma_create_jfc(context, &(urma_jfc_cfg_t){.depth = 4, .jfce = jfce});
  urma_jfr_t* jfr = urma_create_jfr(context, &(urma_jfr_cfg_t){.depth = 2, .trans_mode = URMA_TM_RM, .jfc = jfc});
  urma_jfs_t* jfs = urma_create_jfs(
      context, &(urma_jfs_cfg_t){.depth = 2, .trans_mode = URMA_TM_RM, .err_timeout = 17, .jfc = jfc});
  urma_target_seg_t* segment = urma_register_seg(context, &(urma_seg_cfg_t){.va = (uintptr_t)memory, .len = 16});
  urma_target_jetty_t* self =
      urma_import_jfr(context, &(urma_rjfr_t){.jfr_id = jfr->jfr_id, .trans_mode = URMA_TM_RM}, NULL);
  for (int i = 1; i <= 2; ++i) urma_recv(jfr, segment, (uintptr_t)&memory[4 * i], 4, 0);
  if (count == 1) urma_wait_jfc(jfce, 1, -1, &jfc);
  urma_jfs_wr_flag_t flag = {.bs.place_order = atoi(words[1])};
  for (int i = 1; i <= 2; ++i) urma_send(jfs, self, segment, (uintptr_t)memory, i, flag, 0);
  urma_cr_t first;
  while (urma_poll_jfc(jfc, 1, &first) == 0) continue;
  return first.completion_len != 1;
}
END
  cc -I"$headers" -o sender sender.c "$library"
}

test_the_search_for_races_reorders_relaxed_requests_but_not_strong_ones() {
  build_a_sender
  expect_status 0 "${on_ub[@]}" --clock virtual -- ./sender 1
  expect_status 1 "${on_ub[@]}" --explore 20 -- ./sender 1
  expect_status 0 "${on_ub[@]}" --explore 20 -- ./sender 2
}

test_the_hang_report_names_the_jfc_that_a_thread_waits_for() {
  build_a_sender
  expect_status 124 fauxnic run --set nic.profile=ub --timeout 2s -- ./sender
  expect_text err 'an event of JFC 1 \(not armed; records not yet polled: 0\)'
  expect_text err 'JFR [0-9]+ is in READY; receives posted: 2'
}
