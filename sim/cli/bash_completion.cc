#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "sim/cli/synopsis.h"

namespace fauxnic {
namespace {

// Where nothing is offered, bash offers the names of files.
constexpr const char* kCompletionScript =
    R"(# Bash completion for fauxnic, which generates this file.

_fauxnic_describe() {
  case $1 in
@CASES@  esac
}

_fauxnic() {
  local command=fauxnic word=${COMP_WORDS[COMP_CWORD]} subcommands options runs_a_program i
  COMPREPLY=()
  _fauxnic_describe "$command"
  for ((i = 1; i < COMP_CWORD; i++)); do
    if [[ " $subcommands " == *" ${COMP_WORDS[i]} "* ]]; then
      command+=" ${COMP_WORDS[i]}"
      _fauxnic_describe "$command"
    elif [[ ${COMP_WORDS[i]} == -- ]]; then
      ((runs_a_program)) || return 0
      # The bash-completion package can hand the rest to that program's own completion.
      if declare -F _command_offset >/dev/null; then
        _command_offset $((i + 1))
      elif ((i + 1 == COMP_CWORD)); then
        mapfile -t COMPREPLY < <(compgen -c -- "$word")
      fi
      return 0
    fi
  done
  if [[ $word == -* ]]; then
    mapfile -t COMPREPLY < <(compgen -W "$options" -- "$word")
  else
    mapfile -t COMPREPLY < <(compgen -W "$subcommands" -- "$word")
  fi
}

complete -o default -F _fauxnic fauxnic
)";

}  // namespace

std::string BashCompletion(const std::vector<Synopsis>& commands) {
  std::string cases;
  for (const Synopsis& command : commands) {
    std::vector<std::string> options;
    for (const Synopsis::Parameter& parameter : command.parameters) {
      if (parameter.name.starts_with('-')) options.push_back(parameter.name);
    }
    absl::StrAppendFormat(&cases, "    '%s') subcommands='%s' runs_a_program=%d options='%s' ;;\n",
                          command.name, absl::StrJoin(command.subcommands, " "),
                          command.runs_a_program, absl::StrJoin(options, " "));
  }
  return absl::StrReplaceAll(kCompletionScript, {{"@CASES@", cases}});
}

}  // namespace fauxnic
