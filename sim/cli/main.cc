#include <algorithm>
#include <iostream>
#include <span>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>

#include "sim/cli/command_line.h"
#include "sim/cli/conclusion.h"
#include "sim/cli/doctor_command.h"
#include "sim/cli/profile_command.h"
#include "sim/launcher/launcher.h"
#include "sim/launcher/say.h"

namespace fauxnic {
namespace {

// Where the words begin that are another program's, and that CLI11 must not see.
std::vector<std::string>::const_iterator EndOfOurs(const std::vector<std::string>& words) {
  if (words.size() < 2) return words.end();
  if (words[1] == "run" || words[1] == "record") return std::ranges::find(words, "--");
  if (words[1] != "rsh") return words.end();
  const auto host = std::find_if(words.begin() + 2, words.end(),
                                 [](const std::string& word) { return !word.starts_with('-'); });
  return host == words.end() ? host : host + 1;
}

// CLI11 would take the next word for a value that is missing, even the command or another option.
void CheckValuesArePresent(const CLI::App& command, std::span<const std::string> words) {
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (!word.starts_with("--")) {
      if (command.get_prefix_command()) return;
      continue;
    }
    const std::string name = word.substr(0, word.find('='));
    const CLI::Option* const option = command.get_option_no_throw(name);
    if (option == nullptr || option->get_expected_max() == 0) continue;
    if (word == name) ++i;
    if (word == name ? i < words.size() && words[i].starts_with("--") : word == name + "=") {
      throw CLI::ParseError(name + " needs a value", kBadInput);
    }
  }
}

// As with env(1), the command starts at the first word that is no option. `rest` is from the first
// "--" on.
std::vector<std::string> CommandToRun(const CLI::App& run, std::span<const std::string> rest) {
  std::vector<std::string> command = run.remaining();
  if (!command.empty() && command.front().starts_with('-')) {
    throw CLI::ParseError("unknown option " + command.front(), kBadInput);
  }
  if (command.empty() && !rest.empty()) rest = rest.subspan(1);
  command.insert(command.end(), rest.begin(), rest.end());
  return command;
}

// Fills in what CLI11 doesn't. `rest` are the words that it didn't see.
void CompleteArguments(const CLI::App& command, std::span<const std::string> rest,
                       Arguments& arguments) {
  const std::string& name = command.get_name();
  if (name == "run") {
    arguments.run.command = CommandToRun(command, rest);
    arguments.run.live_options_given = LiveOptionsGiven(command);
  } else if (name == "record") {
    arguments.record.command = CommandToRun(command, rest);
  } else if (name == "replay") {
    arguments.replay.sim_options_given = LiveOptionsGiven(command);
  } else if (name == "rsh") {
    if (!rest.empty() && rest.front() == "--") rest = rest.subspan(1);
    arguments.rsh.command.assign(rest.begin(), rest.end());
  }
}

int Execute(const CLI::App& command, const Arguments& arguments,
            const std::vector<std::string>& command_line) {
  const std::string& name = command.get_name();
  if (name == "run") return RunCommand(arguments.run, command_line);
  if (name == "serve") return ServeCommand(arguments.serve, command_line);
  if (name == "rsh") return RshCommand(arguments.rsh);
  if (name == "wait") return WaitCommand(arguments.wait);
  if (name == "fault") return FaultCommand(arguments.fault);
  if (name == "sim") return SimCommand(arguments.sim, command_line);
  if (name == "record") return RecordCommand(arguments.record, command_line);
  if (name == "replay") return ReplayCommand(arguments.replay, command_line);
  if (name == "trace") return TraceCommand(arguments.trace, command_line);
  if (name == "sweep") return SweepCommand(arguments.sweep, command_line);
  if (name == "report") return ReportCommand(arguments.report);
  if (name == "doctor") return DoctorCommand();
  return command.got_subcommand("list") ? ListProfilesCommand()
                                        : ShowProfileCommand(arguments.profile);
}

int Main(const std::vector<std::string>& command_line) {
  CLI::App app;
  Arguments arguments;
  DescribeCommandLine(app, arguments);

  const auto ours_end = EndOfOurs(command_line);
  try {
    // CLI11 wants them last first.
    app.parse(std::vector(std::make_reverse_iterator(ours_end), command_line.rend() - 1));
    if (arguments.wants_man_page) return Print(ManPage(SynopsesOf(app)));
    if (arguments.wants_completion) return Print(BashCompletion(SynopsesOf(app)));
    if (app.get_subcommands().empty()) {
      std::cerr << app.help();
      return kBadInput;
    }
    const CLI::App& command = *app.get_subcommands().front();
    CheckValuesArePresent(command, {command_line.begin() + 2, ours_end});
    CompleteArguments(command, {ours_end, command_line.end()}, arguments);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    Say(std::string(error.what()) + "; see fauxnic " +
        (chosen.empty() ? "" : chosen.front()->get_name() + " ") + "--help");
    // Those that run another program leave the low statuses to it.
    return !chosen.empty() && chosen.front()->get_prefix_command() ? exit_status::kFailed
                                                                   : kBadInput;
  }
  return Execute(*app.get_subcommands().front(), arguments, command_line);
}

}  // namespace
}  // namespace fauxnic

int main(int argc, char** argv) try {
  return fauxnic::Main({argv, argv + argc});
} catch (const std::exception& error) {
  std::cerr << "fauxnic: " << error.what() << '\n';
  return fauxnic::exit_status::kFailed;
}
