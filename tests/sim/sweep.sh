# shellcheck shell=bash
# `fauxnic sweep`, as a user runs it.

# Without a count it streams, and each 100 ms of `duration` is a fraction of a second of work.
scenario() {
  cat >s.toml <<'END'
duration = "1ms"

[network]
hosts = 4

[[workload]]
kind = "permutation"
size = "64KiB"
depth = 4
END
}

ranks() {
  mpirun --oversubscribe --mca oob_tcp_if_include lo --mca btl_tcp_if_include lo -n "$@"
}

results_in() { find "$1/points" -name '*.json' 2>/dev/null | wc -l; }
has_results() { (($(results_in "$1") >= $2)); }
# The processes that check its points have all ended by the time it has a folder.
runs_a_point() { [[ -d d ]] && pgrep -P "$1" >/dev/null; }
is_gone() { [[ $(ps -o state= -p "$1") != [RSD] ]]; }
points_run() { grep -c '^fauxnic: point ' err || true; }
expect_same() { diff -r "$1" "$2" || fail "$1 and $2 differ"; }
expect_once() { expect_equal "$(grep -cE -- "$2" "$1")" 1; }

# expect_end STATUS PID
expect_end() {
  local status=0
  wait "$2" || status=$?
  expect_equal "$status" "$1"
}

test_it_runs_the_product_and_each_point_is_what_sim_gives() {
  scenario
  echo 'network.link_delay = "2us"' >c.toml
  expect_status 0 fauxnic sweep s.toml --vary network.link_rate=25Gbps,50Gbps --config c.toml \
    --vary nic.profile=ideal,generic,cx5-100g --seeds 2 --seed 7 --set nic.mtu=1024 --out a/b
  expect_equal "$(results_in a/b) $(points_run) $(wc -l <a/b/results.csv)" "12 12 13"
  expect_text a/b/results.csv '^network.link_rate,nic.profile,seed,'
  expect_text a/b/results.csv '^50Gbps,cx5-100g,8,complete,'
  expect_text out '^25Gbps +ideal '
  expect_text a/b/report.html 'cx5-100g'

  local point=a/b/points/network.link_rate=50Gbps,nic.profile=ideal,seed=8.json command
  expect_json "$point" '.seed == 8 and (.config | .nic.mtu == 1024 and .nic.profile == "ideal" and
    .network.link_rate == "50Gbps" and .network.link_delay == "2us")'
  mapfile -t command < <(jq -r '.command[]' "$point")
  expect_equal "$("${command[@]}" --result - | jq 'del(.command)')" "$(jq 'del(.command)' "$point")"
}

test_it_runs_a_point_on_each_core_and_none_outlives_it() {
  scenario
  local signal sweep points point
  for signal in KILL TERM; do
    rm -rf d
    fauxnic sweep s.toml --set duration=1000s --seeds "$(($(nproc) + 1))" --out d 2>err &
    sweep=$!
    eventually runs_a_point "$sweep"
    eventually bash -c "((\$(pgrep -cP $sweep) == $(nproc)))"
    mapfile -t points < <(pgrep -P "$sweep")
    kill -"$signal" "$sweep"
    expect_end "$([[ $signal == KILL ]] && echo 137 || echo 1)" "$sweep"
    for point in "${points[@]}"; do eventually is_gone "$point"; done
    expect_equal "$(results_in d)" 0
  done
  expect_text err 'interrupted; the same command'
}

test_killed_and_resumed_it_leaves_the_same_files() {
  scenario
  local sweep=(fauxnic sweep s.toml --set duration=10ms --vary 'nic.mtu=2048,4096' --seeds 5) finished
  expect_status 0 "${sweep[@]}" --out unbroken
  mv out table
  for finished in 0 1 3 6; do
    "${sweep[@]}" --out broken --jobs 1 >/dev/null 2>&1 &
    eventually has_results broken "$finished"
    kill -KILL $! || true
    wait $! || true
    find broken -name '*.json' -exec jq -e .digest {} + >/dev/null 2>&1 || ((finished == 0))
  done
  expect_status 0 "${sweep[@]}" --out=broken --jobs=3
  (($(points_run) <= 5)) || fail "finished points ran again: $(cat err)"
  expect_same unbroken broken
  expect_same table out
}

test_a_grown_sweep_keeps_its_finished_points() {
  scenario
  expect_status 0 fauxnic sweep s.toml --vary nic.mtu=1024 --vary retries=1,2 --out d
  expect_status 0 fauxnic sweep s.toml --vary retries=1,2 --vary nic.mtu=512,1024 --seeds 2 --out d
  expect_text err '6 points to run, 2 already finished'
  expect_equal "$(points_run)" 6
  expect_status 0 fauxnic sweep s.toml --vary retries=1,2 --vary nic.mtu=512,1024 --seeds 2 --out fresh
  expect_same d fresh
  expect_status 0 fauxnic sweep s.toml --vary retries=2 --vary nic.mtu=512 --out d
  expect_equal "$(points_run) $(results_in d) $(wc -l <d/results.csv)" "0 8 2"
}

test_a_changed_input_reruns_what_it_affects() {
  printf '[[workload]]\nkind = "poisson"\nsizes = "sizes.txt"\nload = 0.3\narrivals_until = "50us"\n' >s.toml
  printf '100 0\n9000 100\n' >sizes.txt
  echo 'network.hosts = 4' >c.toml
  echo 'extends = "base.toml"' >mine.toml
  echo 'mtu = 1024' >base.toml
  cp "$(command -v fauxnic)" program
  local sweep=(./program sweep s.toml --config c.toml --vary 'nic.profile=mine.toml,ideal' --out d)
  expect_rerun() {
    expect_status 0 "${sweep[@]}" "${@:3}"
    expect_text err "^fauxnic: $1 changed, so $2 points? must run again"
    expect_equal "$(points_run)" "$2"
  }
  expect_status 0 "${sweep[@]}"
  touch ./*
  expect_status 0 "${sweep[@]}"
  expect_equal "$(points_run)" 0

  echo 'mtu = 2048' >base.toml
  expect_rerun base.toml 1
  expect_json d/points/nic.profile=mine.toml,seed=1.json '.config.nic.mtu == 2048'
  local file
  for file in sizes.txt c.toml s.toml; do
    echo >>"$file"
    expect_rerun "$file" 2
  done
  echo >>program
  expect_rerun 'fauxnic itself' 2
  truncate -s 100 d/points/nic.profile=ideal,seed=1.json
  expect_rerun 'the result file' 1
  expect_rerun 'the command line' 2 --set retries=3
}

test_an_input_that_changes_meanwhile_is_not_taken_for_the_old_one() {
  scenario
  fauxnic sweep s.toml --vary duration=1000s,1ms --jobs 1 --out d >out 2>err &
  eventually runs_a_point $!
  echo 'batch = 2' >>s.toml
  kill "$(pgrep -P $!)"
  expect_end 1 $!
  expect_text d/results.csv '^1ms,1,failed,.*s.toml changed during the sweep'
}

test_a_point_that_crashes_loses_no_other_and_is_tried_again() {
  scenario
  ulimit -c 0
  local sweep=(fauxnic sweep s.toml --vary 'duration=300ms,1ms' --jobs 1 --out d)
  "${sweep[@]}" >out 2>err &
  eventually runs_a_point $!
  kill -SEGV "$(pgrep -P $!)"
  expect_end 1 $!
  expect_text out 'ended by SIGSEGV'
  expect_text d/results.csv '^300ms,1,failed,.*SIGSEGV'
  expect_text d/results.csv '^1ms,1,complete,'
  expect_status 0 "${sweep[@]}"
  expect_equal "$(points_run) $(results_in d)" "1 2"
}

test_a_plug_in_that_misbehaves_fails_only_its_own_points() {
  scenario
  ulimit -c 0
  cat >bad.cc <<'END'
#include <cstdlib>
#include <stdexcept>

#include <fauxnic/plugin.h>

template <void (*Misdeed)()>
struct Bad : fauxnic::CongestionControl {
  struct Settings {
    void Declare(fauxnic::Parameters&) {}
  };
  Bad(const Settings&, const Context&) { Misdeed(); }
  Signals signals() const override { return {}; }
  fauxnic::Allowance allowance() const override { return {}; }
};

void Leave() { std::exit(0); }
void Throw() { throw std::runtime_error("no luck"); }

FAUXNIC_PLUGIN(registry) {
  registry.Add<Bad<std::abort>>("aborts");
  registry.Add<Bad<Leave>>("leaves");
  registry.Add<Bad<Throw>>("throws");
}
END
  c++ -std=c++20 -shared -fPIC -I "$(dirname "$(command -v fauxnic)")/../include" bad.cc -o bad.so
  local sweep=(fauxnic sweep s.toml --plugin bad.so --out d
    --vary 'pacing.congestion_control=aborts,leaves,throws,none')
  expect_status 1 "${sweep[@]}"
  expect_text out 'aborts.*ended by SIGABRT'
  expect_text out 'leaves.*exited early, with status 0'
  expect_text out 'throws.*no luck'
  expect_text d/results.csv '^none,1,complete,'
  echo >>bad.so
  expect_status 1 "${sweep[@]}"
  expect_text err 'bad.so changed, so 1 point must run again'
}

test_a_point_that_runs_out_of_memory_loses_no_other() {
  printf '[[flow]]\nsrc = 0\ndst = 1\nsize = "8B"\n' >s.toml
  expect_status 1 prlimit --as=200000000 fauxnic sweep s.toml --vary flow.0.copies=65000,2 --out d
  expect_text d/results.csv '^65000,1,failed,.*ran out of memory'
  expect_text d/results.csv '^2,1,complete,'
}

test_invalid_and_stuck_points_give_1_and_lose_no_other() {
  scenario
  expect_status 1 fauxnic sweep s.toml --vary warmup=2ms,100us --out d
  expect_text err '1 point to run, 1 invalid'
  expect_text out 'must be shorter than the duration'
  expect_text d/results.csv '^2ms,1,failed,'
  expect_text d/results.csv '^100us,1,complete,'
  expect_status 1 fauxnic sweep s.toml --set duration=2s --set workload.0.count=1 --vary network.loss=1,0 --out e
  expect_text e/results.csv '^1,1,stuck,'
  expect_equal "$(results_in e)" 2
}

test_bad_input_gives_2_before_anything_runs() {
  scenario
  refused() {
    expect_status 2 fauxnic sweep s.toml --out d "${@:2}"
    expect_text err "$1"
    expect_empty out
    [[ ! -e d ]] || fail "the folder was made"
  }
  refused '--vary: unknown key "network.link_rat"; did you mean "network.link_rate"' --vary network.link_rat=1Gbps
  refused '--vary: network.link_rate: "25"' --vary network.link_rate=10Gbps,25 --vary nic.mtu=512,1024
  refused '"sprey" is not one of' --vary network.routing=sprey,spray
  refused '"cx6-20g" is not one of' --vary nic.profile=ideal,cx6-20g
  refused 'cannot read gone.toml' --vary nic.profile=ideal,gone.toml
  refused 'out of range' --vary workload.0.priority=7,8
  refused 'shorter than the duration' --vary warmup=1ms,2ms
  refused 'is not KEY=A,B,C' --vary nic.mtu
  refused 'a value is empty' --vary nic.mtu=512,
  refused 'never closed' --vary 'workload.0.hosts="0,1'
  refused 'listed twice' --vary nic.mtu=512,512
  refused 'varied twice' --vary nic.mtu=512 --vary nic.mtu=1024
  refused 'also given to --set' --vary nic.mtu=512 --set nic.mtu=1024
  refused 'use --seeds' --vary seed=1,2
  refused '--seeds: "0" is not' --seeds 0
  refused '--jobs: "all" is not' --jobs all
  refused 'make 10002 points, above the limit of 10000' --vary nic.mtu=512,1024 --seeds 5001
  refused 'must be a regular file' --config <(echo 'retries = 3')
  refused 'not expected.*--pcap' --pcap p.pcap
}

test_values_may_hold_commas_and_slashes_and_be_long() {
  scenario
  local long
  long=$(printf 'folder/%.0s' {1..40})
  mkdir -p "$long" inner
  echo 'mtu = 512' >"$long/a.toml"
  echo 'mtu = 256' >"$long/b.toml"
  echo 'mtu = 1024' >up.toml
  expect_status 0 fauxnic sweep s.toml --vary 'workload.0.hosts="0,2-3", 0-1' \
    --vary "nic.profile=$long/a.toml,$long/b.toml,inner/../up.toml" --out d
  expect_equal "$(jq -sc 'map([.config.nic.mtu, (.flows | length)]) | sort' d/points/*)" \
    '[[256,2],[256,3],[512,2],[512,3],[1024,2],[1024,3]]'
  expect_text d/results.csv '^"0,2-3",inner/../up.toml,1,complete,'
}

test_a_warning_is_given_once() {
  scenario
  expect_status 0 fauxnic sweep s.toml --set network.spines=2 --vary nic.mtu=512,1024 --seeds 2 --out d
  expect_once err 'warning: .*network.spines has no effect'
  expect_status 0 fauxnic sweep s.toml --set network.spines=2 --set network.hosts_per_leaf=2 \
    --vary network.topology=star,leaf-spine --vary network.pfc.headroom=1kB,1MB --seeds 2 --out d
  expect_once err 'warning: network.pfc.headroom is 1000B'
  expect_once err warning
}

test_other_files_in_the_folder_are_kept() {
  scenario
  local name
  for name in results.csv report.html points/seed=1.json; do
    mkdir -p "$(dirname "d/$name")"
    echo mine >"d/$name"
    expect_status 2 fauxnic sweep s.toml --out d
    expect_text err 'is not from a sweep'
    expect_equal "$(find d -type f -exec cat {} +)" mine
    rm -r d
  done
  echo mine >notes.txt
  expect_status 0 fauxnic sweep s.toml --out .
  echo mine >points/notes.json
  expect_status 0 fauxnic sweep s.toml --set retries=1 --out .
  expect_equal "$(cat notes.txt points/notes.json)" $'mine\nmine'
  expect_status 2 fauxnic sweep s.toml --out notes.txt
  expect_text err 'cannot write notes.txt'
}

test_another_sweep_is_kept_out_only_while_one_runs() {
  scenario
  fauxnic sweep s.toml --set duration=1000s --out d 2>/dev/null &
  eventually runs_a_point $!
  expect_status 2 fauxnic sweep s.toml --out d
  expect_text err 'a sweep with other inputs is running in d'
  kill -KILL $!
  expect_end 137 $!
  expect_status 0 fauxnic sweep s.toml --out d
}

test_under_mpirun_the_ranks_share_the_points_and_the_files_are_the_same() {
  scenario
  local sweep=(fauxnic sweep s.toml --set duration=30ms --set network.spines=2 --seeds 6)
  expect_status 0 "${sweep[@]}" --out alone
  mv out table
  expect_status 0 ranks 2 "${sweep[@]}" --out shared
  expect_same alone shared
  expect_same table out
  expect_equal "$(points_run)" 6
  expect_once err warning
  if (($(nproc) > 1)); then
    expect_text err 'on rank 0'
    expect_text err 'on rank 1'
  fi
}

test_under_mpirun_trouble_is_told_once_and_loses_nothing() {
  scenario
  expect_status 1 ranks 3 fauxnic sweep s.toml --set warmup=2ms --vary duration=1ms,100ms,3ms --out d
  expect_once out 'must be shorter'
  expect_equal "$(grep -c ',complete,' d/results.csv)" 2
  expect_status 2 ranks 3 fauxnic sweep s.toml --vary nic.mut=512 --out e
  expect_once err 'unknown key'
}

# Unlike mpirun, srun lets the others go on. These have its variables, and hydra's.
test_the_points_and_the_report_of_a_dead_rank_are_taken_over() {
  scenario
  local sweep=(fauxnic sweep s.toml --vary 'duration=300ms,1ms' --jobs 1) leader
  SLURM_PROCID=0 "${sweep[@]}" --out d 2>/dev/null &
  leader=$!
  eventually runs_a_point $leader
  kill -STOP $leader
  SLURM_PROCID=1 "${sweep[@]}" --out d >first 2>err &
  SLURM_PROCID=0 PMI_RANK=2 "${sweep[@]}" --out d >second 2>/dev/null &
  eventually has_results d 1
  kill -KILL $leader
  wait
  expect_status 0 "${sweep[@]}" --out alone
  expect_same alone d
  expect_equal "$(cat first second)" "$(cat out)"
}

test_a_plain_command_in_a_batch_script_works_alone() {
  scenario
  SLURM_JOB_ID=5 SLURM_PROCID=0 SLURM_NTASKS=8 expect_status 0 fauxnic sweep s.toml --seeds 3 --out d
  expect_equal "$(points_run) $(wc -l <d/results.csv)" "3 4"
}
