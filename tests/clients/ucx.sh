# shellcheck shell=bash
# UCX's benchmark across two hosts. conda_forge.sh runs these too.

# Asked for like this, UCX fails rather than go without its registration cache. Its strong fence
# reads with a key that only mlx5 has. A release warns of settings that it doesn't know.
configure_ucx() {
  local known setting
  known=$(ucx_info -c)
  export UCX_RCACHE_ENABLE=yes
  for setting in UCX_IB_REG_METHODS=rcache UCX_FENCE_MODE=weak; do
    if [[ $known == *${setting%=*}=* ]]; then export "${setting?}"; fi
  done
}

# ucx_batch TRANSPORTS SERVICE [OPTION...] runs the tests that standard input has a line for, 40 times each.
ucx_batch() {
  local name size bytes=0
  configure_ucx
  awk '{ print $1 "/" $2, "-t", $1, "-s", substr($0, index($0, " ") + 1), "-n 40 -w 2" }' >tests.txt
  expect_status 0 fauxnic run --hosts 2 --timeout 120s --require-traffic --result result.json -- \
    env UCX_NET_DEVICES=faux0:1 UCX_TLS="$1" pair.sh ucx_perftest -f -b tests.txt "${@:3}"
  if grep -E 'ERROR|WARN' out err; then fail "UCX complained"; fi
  while read -r name _ _ _ size _; do
    expect_text out "^ *${name}[ |]+40 "
    ((bytes += 40 * size))
  done <tests.txt
  expect_json result.json "[.flows[] | select(.service == \"$2\" and .src != .dst).bytes] | add >= $bytes"
}

# The longer messages go by rendezvous, through the registration cache.
protocol_tests() {
  printf '%s 8\n' tag_lat ucp_am_lat ucp_put_lat ucp_get ucp_add ucp_fadd ucp_swap ucp_cswap
  printf '%s 200000\n' tag_bw ucp_am_bw ucp_put_bw ucp_get
}

test_protocols_over_rc_verbs() { protocol_tests | ucx_batch rc_verbs,ud_verbs:aux RC; }
test_protocols_over_ud_verbs() { protocol_tests | ucx_batch ud_verbs UD; }

test_the_transport_rc_verbs_alone() {
  ucx_batch rc_verbs RC -d faux0:1 -x rc_verbs <<'END'
am_lat 8
am_bw 4000 -D bcopy
put_lat 8
put_bw 200000 -D zcopy
get 200000 -D zcopy
add_mr 8
fadd 8
cswap 8
END
}

test_the_transport_ud_verbs_alone() {
  printf '%s\n' 'am_lat 8' 'am_bw 1000 -D bcopy' | ucx_batch ud_verbs UD -d faux0:1 -x ud_verbs
}
