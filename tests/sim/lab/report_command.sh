# shellcheck shell=bash
# `fauxnic report`, as a user runs it. page_test.py looks at the page itself.

# simulate RESULT [OPTION...]
simulate() {
  cat >s.toml <<'END'
[network]
hosts = 4

[[workload]]
kind = "poisson"
sizes = "heavy-tailed"
load = 0.3
arrivals_until = "200us"
END
  fauxnic sim s.toml --result "$@" >/dev/null
}

# field FILE ROW COLUMN_NAME
field() {
  awk -F, -v row="$2" -v name="$3" 'NR == 1 { for (i = 1; i <= NF; i++) if ($i == name) column = i }
    NR == row + 1 { print $column }' "$1"
}

test_results_are_grouped_by_all_but_their_seeds() {
  local load seed
  for load in 0.2 0.5; do
    for seed in 1 2 3; do simulate "$load-$seed.json" --seed $seed --set workload.0.load=$load; done
  done
  expect_status 0 fauxnic report ./*.json --out r.html --csv r.csv
  expect_empty err
  expect_text out '^load +runs +outcome'
  expect_text out '^0.2 +3 +complete +[0-9.]+ ±'
  expect_text out '^0.5 +3 +complete'
  expect_equal "$(wc -l <r.csv)" 7
  expect_equal "$(field r.csv 5 workload.poisson.load),$(field r.csv 5 seed)" 0.5,2
  expect_json 0.5-2.json "(.flows | length) == $(field r.csv 5 flows)"
  expect_json 0.5-2.json "([.flows[].slowdown] | sort | .[length * 0.99 | ceil - 1]) -
    $(field r.csv 5 slowdown_p99) | fabs < 1e-9"
}

test_the_same_results_give_the_same_bytes_anywhere() {
  simulate a.json
  mkdir elsewhere
  cp a.json elsewhere
  fauxnic report a.json --out r.html >/dev/null
  (cd elsewhere && fauxnic report a.json --out - >r.html)
  cmp r.html elsewhere/r.html
  if grep -qF "$PWD" r.html; then fail "the page names its folder"; fi
  expect_text r.html 'Permission is hereby granted, free of charge'
}

test_a_result_that_was_reformatted_gives_the_same_figures() {
  simulate a.json
  fauxnic report a.json --out r.html >plain
  { printf '\xef\xbb\xbf' && jq --sort-keys . a.json | sed 's/$/\r/'; } >saved.json
  expect_status 0 fauxnic report saved.json --out r.html
  cmp plain out
}

test_a_copy_of_a_result_is_not_another_sample() {
  simulate a.json
  cp a.json b.json
  expect_status 0 fauxnic report a.json b.json --out r.html
  expect_text err 'warning: b.json is the same run as a.json'
  expect_text out '^1 +complete'
}

test_live_results_are_told_apart_by_their_programs() {
  local size
  for size in 64 4096; do
    fauxnic run --hosts 2 --timeout 60s --result $size.json -- \
      pair.sh ibv_rc_pingpong -g 0 -n 20 -s $size >/dev/null
  done
  expect_status 0 fauxnic report 64.json 4096.json --out r.html
  expect_text out '^pair.sh ibv_rc_pingpong -g 0 -n 20 -s 64 +1 +complete +2 +2 '
  expect_text out '^pair.sh ibv_rc_pingpong -g 0 -n 20 -s 4096 +1 +complete'
}

test_no_flag_of_a_run_is_taken_to_have_the_program_as_its_value() {
  local flags i
  mapfile -t flags < <(fauxnic run --help | grep -oP '^  \K--(?!version)[a-z-]+(?=  )')
  ((${#flags[@]} >= 5)) || fail "the flags are only ${flags[*]}"
  for i in "${!flags[@]}"; do
    expect_status 1 fauxnic run --seed "$i" --result "$i.json" --record t "${flags[i]}" false word
  done
  expect_status 0 fauxnic run --seed 99 --result other.json -- true
  expect_status 0 fauxnic report ./*.json --out r.html
  expect_text out "^false word +${#flags[@]} "
}

test_many_flows_are_read_in_little_memory() {
  simulate a.json
  local flow
  flow=$(jq -c '.flows[0]' a.json)
  {
    jq -c 'del(.flows)' a.json | sed 's/}$/, "flows": [/'
    awk -v flow="$flow" 'BEGIN { for (i = 1; i < 50000; i++) print flow ","; print flow "]}" }'
  } >big.json
  expect_status 0 /usr/bin/time -f %M -o kilobytes fauxnic report big.json --out r.html
  expect_text out ' 50000 +50000 '
  (($(<kilobytes) * 1024 < $(stat -c %s big.json) / 2)) || fail "it took $(<kilobytes) kB"
}

test_bad_input_is_refused_and_nothing_is_lost() {
  simulate a.json
  cp a.json original
  ln a.json link.html
  echo precious >r.html
  head -c 5000 a.json >short.json
  jq '.format = 2' a.json >newer.json

  refused() {
    expect_status 2 fauxnic report "${@:2}"
    expect_text err "$1"
    expect_empty out
  }
  refused 'short.json: is cut short' a.json short.json --out r.html
  refused 'newer.json: has format 2.*use a newer fauxnic' newer.json --out r.html
  refused 's.toml: is not a result of fauxnic' s.toml --out r.html
  refused 'cannot read absent.json: No such file' absent.json --out r.html
  refused '--out would overwrite the file of the result a.json' a.json --out link.html
  refused '--csv would overwrite the file of the result a.json' a.json --out r.html --csv a.json
  refused 'cannot write nowhere/r.html' a.json --out nowhere/r.html
  refused '--out is required' a.json
  refused 'RESULT is required' --out r.html
  cmp a.json original
  expect_equal "$(<r.html)" precious
}
