# shellcheck shell=bash
# Open MPI over UCX, with a rank on each of eight hosts. UCX is free to use shared memory, and
# would if it took the hosts for one.

elements=16384
block=$((8 * elements))

# on_eight_hosts PROGRAM leaves in bytes.json what each host's RC queue pairs moved to or from each.
on_eight_hosts() {
  expect_status 0 fauxnic run --hosts 8 --timeout 240s --require-traffic --result result.json -- \
    mpirun -H "$(echo faux-host-{0..7} | tr ' ' ,)" --bind-to none \
    --mca plm_rsh_agent 'fauxnic rsh' --mca oob_tcp_if_include fauxeth0 --mca btl self \
    --mca pml ucx --mca osc ucx --mca pml_ucx_tls any --mca pml_ucx_devices any \
    -x UCX_NET_DEVICES=faux0:1 mpi_checks "$1" $elements
  expect_equal "$(sort out)" "$(for n in {0..7}; do echo "rank $n on faux-host-$n is right"; done)"
  jq 'reduce (.flows[] | select(.service == "RC" and .dst != null and .src != .dst)) as $flow
    ([range(8) | [range(8) | 0]]; .[$flow.src][$flow.dst] += $flow.bytes)' result.json >bytes.json
}

test_all_reduce() {
  on_eight_hosts all-reduce
  # No algorithm moves less than 2 (n - 1) blocks.
  expect_json bytes.json "(flatten | add >= 14 * $block) and all(add > 0)"
}

test_all_to_all() {
  on_eight_hosts all-to-all
  expect_json bytes.json "all(map(select(. >= $block)) | length == 7)"
}

test_one_sided() {
  on_eight_hosts one-sided
  expect_json bytes.json "to_entries | all(.value[(.key + (1, 2)) % 8] >= $block)"
}
