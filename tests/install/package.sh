# shellcheck shell=bash disable=SC2016
# What is installed beside the program: the CTest helper, the man page and the completion.

configure() {
  printf '%s\n' 'cmake_minimum_required(VERSION 3.16)' "project(mine ${2:-NONE})" 'enable_testing()' \
    'find_package(fauxnic REQUIRED COMPONENTS run)' "$(cat)" >CMakeLists.txt
  expect_status "$1" cmake -S . -B build -DCMAKE_PREFIX_PATH="$(installed .)"
}

test_the_helper_runs_targets_and_programs_with_their_arguments_intact() {
  printf '%s\n' 'int system(const char*);' 'int main() { return !!system("ibv_devinfo"); }' >late.c
  configure 0 C <<'END'
fauxnic_add_test(NAME target COMMAND late)
add_executable(late late.c)
add_custom_target(printf)
fauxnic_add_test(NAME words COMMAND printf "<%s>" "a;b" "" "[" "c d" "\${e}" --hosts)
fauxnic_add_test(NAME hosts HOSTS 3 COMMAND fauxnic rsh 2 hostname)
fauxnic_add_test(NAME idle OPTIONS --require-traffic --timeout 60s COMMAND true)
fauxnic_add_test(NAME failing COMMAND false)
fauxnic_add_test(NAME unset HOSTS "${unset}" OPTIONS "${unset}" COMMAND true)
END
  expect_status 0 cmake --build build
  expect_status 8 ctest --test-dir build --verbose
  expect_text out 'hca_id:.faux0'
  expect_text out ': <a;b><><\[><c d><\$\{e\}><--hosts>$'
  expect_text out ': faux-host-2$'
  expect_text out 'no RDMA message was delivered'
  expect_equal "$(awk '/ \(Failed\)/ { print $3 }' out | xargs)" 'idle failing'
}

# The tests on the harness are left to harness.sh, which builds them.
test_the_example_projects_wrapped_tests_pass() {
  expect_status 0 cmake -S "$(installed share/doc/fauxnic/examples/ci)" -B build \
    -DCMAKE_PREFIX_PATH="$(installed .)"
  expect_status 0 ctest --test-dir build --output-on-failure --tests-regex pingpong
  expect_text out '0 tests failed out of 2'
}

test_the_helper_refuses_a_malformed_call() {
  for call in 'COMMAND true' 'NAME a' 'NAME a HOSTS COMMAND true' 'NAME a --check COMMAND true' \
    'NAME a COMMAND true HOSTS 2'; do
    configure 1 <<<"fauxnic_add_test($call)"
    expect_text err "fauxnic_add_test (needs|doesn't know --check|takes HOSTS)"
  done
}

subcommands_of() { "$@" --help | awk '/^Subcommands:/ { on = 1; next } !NF { on = 0 } on { print $1 }'; }

options_of() { "$@" --help | sed -nE 's/^  (-h,)?(--[a-z-]+).*/\2/p'; }

# each_command CHECK fauxnic
each_command() {
  local name
  "$@"
  for name in $(subcommands_of "${@:2}"); do each_command "$@" "$name"; done
}

expect_section_on() {
  local section phrase
  [[ -z $(subcommands_of "$@") ]] || return 0
  section=$(awk -v head="   $* " '/^(   )?[^ ]/ { on = index($0 " ", head) == 1 } on' out |
    tr -s ' \n' ' ')
  # An option's description may be on its line or the next, and the headings differ.
  "$@" --help | sed -E '/^(Positionals|Options.*):$|-h,--help/d; s/^Usage: //
    s/( \.\.\.)?( REQUIRED)?(  +|$)/\n/g; s/ \.\.\. / /' | tr -s ' ' | sed 's/^ //' >phrases
  while read -r phrase; do
    [[ $section == *"$phrase"* ]] || fail "the section on $* lacks: $phrase"
  done <phrases
  echo "$*" >>checked
}

test_the_man_page_has_all_that_help_has() {
  MANWIDTH=1000 expect_status 0 man --warnings=w -M "$(installed share/man)" fauxnic
  expect_empty err
  each_command expect_section_on fauxnic
  expect_text checked '^fauxnic trace show$'
}

# What bash would offer for the last word.
offers() {
  COMP_WORDS=("$@")
  COMP_CWORD=$(($# - 1))
  "$(complete -p fauxnic | sed -E 's/.*-F ([^ ]+).*/\1/')"
  printf '%s\n' "${COMPREPLY[@]}" | sort -u
}

expect_offers_for() {
  expect_equal "$(offers "$@" '')" "$(subcommands_of "$@" | sort)"
  expect_equal "$(offers "$@" -)" "$(options_of "$@" | sort)"
}

test_the_completion_offers_what_help_lists() {
  # shellcheck source=/dev/null
  source "$(installed share/bash-completion/completions/fauxnic)"
  each_command expect_offers_for fauxnic
  expect_equal "$(offers fauxnic trace e)" export
  expect_equal "$(offers fauxnic run --pcap sim --ho)" --hosts
  expect_equal "$(offers fauxnic run --hosts 2 -- ibv_devinf)" ibv_devinfo
  expect_equal "$(offers fauxnic run -- ibv_devinfo --ho)" ''
}
