# shellcheck shell=bash
# Policies of one's own, built against the installed package.

prefix=$(dirname "$(dirname "$(command -v fauxnic)")")
examples=$prefix/share/doc/fauxnic/examples

# build NAME [OPTION...] makes NAME.so from standard input.
build() { c++ -std=c++20 -shared -fPIC "${@:2}" -I "$prefix/include" -x c++ - -o "$1.so"; }

write_scenarios() {
  printf '%s\n' 'network.hosts = 5' '[[workload]]' 'kind = "incast"' 'size = "16MiB"' >incast.toml
  printf '%s\n' '[[flow]]' 'name = "short"' 'src = 0' 'dst = 1' 'size = "256KiB"' 'start = "300us"' \
    '[[flow]]' 'src = 0' 'dst = 1' 'size = "4MiB"' 'copies = 8' >mixed.toml
}

check_congestion_control() {
  local aimd=(--plugin plugins/aimd.so --set pacing.congestion_control=aimd)
  fauxnic sim incast.toml --result none.json >/dev/null
  expect_status 0 fauxnic sim incast.toml "${aimd[@]}" --result aimd.json
  expect_json none.json '.totals.pfc_pauses > 0'
  expect_json aimd.json '.totals.pfc_pauses == 0 and .totals.cnps > 0 and .config.pacing.aimd.cut == 0.25'
  expect_status 0 fauxnic sim incast.toml "${aimd[@]}" --set pacing.aimd.cut=0 --result -
  expect_json out '.totals.pfc_pauses > 0'
  expect_status 2 fauxnic sim incast.toml "${aimd[@]}" --set pacing.aimd.cut=2
  expect_text err 'pacing.aimd.cut: 2 is out of range'

  expect_status 0 fauxnic run --hosts 2 "${aimd[@]}" --result live.json -- pair.sh ibv_rc_pingpong -g 0 -n 10
  expect_json live.json '.flows[0].pacing.largest_burst_bytes > 0'
}

check_scheduler() {
  local plugin=(--plugin plugins/least_served_first.so)
  expect_status 0 fauxnic sim mixed.toml "${plugin[@]}" --result -
  expect_text err 'has no effect .* --set pacing.scheduler=least-served-first'
  expect_json out '.flows[0].slowdown > 7'
  expect_status 0 fauxnic sweep mixed.toml "${plugin[@]}" --plugin plugins/aimd.so --out study \
    --vary pacing.scheduler=least-served-first --set flow.1.rate_limit=15Gbps
  expect_json "$(grep -rl '"digest"' study --include '*.json')" '.flows[0].slowdown < 1.5'
}

# One test, since building is most of its cost. They need no library, so pkg-config is shown none.
test_both_examples_build_and_change_a_result() {
  PKG_CONFIG_LIBDIR=$PWD expect_status 0 cmake -S "$examples/plugins" -B plugins \
    -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_CXX_FLAGS="-Wall -Wextra -Werror"
  expect_status 0 cmake --build plugins
  write_scenarios
  check_congestion_control
  check_scheduler
}

test_one_built_for_another_interface_is_refused() {
  write_scenarios
  cp -r "$prefix/include" later
  sed -i 's/kPluginInterface = [0-9]*/kPluginInterface = 99/' later/fauxnic/plugin.h
  build later -I later <"$examples/plugins/aimd.cc"
  expect_status 2 fauxnic sim incast.toml --plugin later.so
  expect_text err '^fauxnic: --plugin later.so: it was built for version 99 .* has version 1; rebuild'
  expect_status 125 fauxnic run --plugin later.so -- true
}

test_what_is_no_plugin_is_refused() {
  write_scenarios
  build empty </dev/null
  sed 's/("aimd")/("hpcc")/' "$examples/plugins/aimd.cc" | build clash
  for case in 'missing.so:No such file' 'incast.toml:build it with' 'empty.so:not a fauxnic plug-in' \
    'clash.so:the name "hpcc" is taken'; do
    expect_status 2 fauxnic sim incast.toml --plugin "${case%%:*}"
    expect_text err "^fauxnic: --plugin ${case%%:*}: .*${case#*:}"
  done
}

test_a_scheduler_that_would_stop_time_ends_the_run() {
  write_scenarios
  sed 's/return due_.empty() ? nullptr : .*/return nullptr;/' "$examples/plugins/least_served_first.cc" |
    build idle
  expect_status 125 fauxnic sim mixed.toml --plugin idle.so --set pacing.scheduler=least-served-first
  expect_text err "^fauxnic: the scheduler's Pick gave no flow"
}
