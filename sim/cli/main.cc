#include <algorithm>
#include <iostream>
#include <span>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>

#include "sim/cli/run_command.h"
#include "sim/launcher/launcher.h"

namespace fauxnic {
namespace {

constexpr int kBadUsage = 2;
constexpr const char* kVersionLine = "fauxnic " FAUXNIC_VERSION;

constexpr const char* kRunFooter =
    R"(A process is on the host that FAUXNIC_HOST names (default 0). Host N has the device faux0 and the
address 127.0.0.1 + N.

Example:
  fauxnic run --hosts 2 -- sh -c \
    'FAUXNIC_HOST=1 ibv_rc_pingpong -g 0 & sleep 1; ibv_rc_pingpong -g 0 127.0.0.2; wait'

The exit status is COMMAND's, or:
  123  COMMAND succeeded, but --require-traffic objected
  124  timed out
  125  fauxnic failed
  126  COMMAND can't be run
  127  COMMAND was not found)";

class Formatter final : public CLI::Formatter {
 public:
  std::string make_usage(const CLI::App* app, std::string name) const override {
    if (app->get_name() != "run") return CLI::Formatter::make_usage(app, name);
    return "Usage: fauxnic run [OPTIONS] -- COMMAND...\n";
  }
};

CLI::App& AddRun(CLI::App& app, RunArguments& arguments) {
  CLI::App& run =
      *app.add_subcommand("run", "Give a command and its children an emulated RDMA NIC");
  const auto add = [&](const char* name, std::optional<std::string>& value, const char* type,
                       const char* description) {
    run.add_option_function<std::string>(
           name, [&value](const std::string& text) { value = text; }, description)
        ->type_name(type)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  };
  add("--hosts", arguments.hosts, "N", "Emulate N hosts on one switch (default 1)");
  add("--config", arguments.config_file, "FILE", "Read settings from a TOML file");
  run.add_option("--set", arguments.settings, "Override a setting, as in network.link_rate=25Gbps")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  add("--seed", arguments.seed, "N", "Seed the model's random choices (default 1)");
  add("--pcap", arguments.pcap_file, "FILE", "Capture every packet, for Wireshark");
  add("--result", arguments.result_file, "FILE", "Write each QP's figures and counters as JSON");
  add("--timeout", arguments.timeout, "DURATION",
      "End the command and its children after, say, 30s");
  run.add_flag("--require-traffic", arguments.require_traffic,
               "Fail unless some RDMA message was delivered");
  run.set_version_flag("--version", kVersionLine, "Print the version and exit");
  run.prefix_command();
  run.footer(kRunFooter);
  return run;
}

// CLI11 would take the next word for a value that is missing, even the command or another option.
void CheckValuesArePresent(const CLI::App& run, std::span<const std::string> words) {
  for (size_t i = 0; i < words.size() && words[i].starts_with("--"); ++i) {
    const std::string& word = words[i];
    const std::string name = word.substr(0, word.find('='));
    const CLI::Option* const option = run.get_option_no_throw(name);
    if (option == nullptr || option->get_expected_max() == 0) continue;
    if (word == name) ++i;
    if (word == name ? i < words.size() && words[i].starts_with("--") : word == name + "=") {
      throw CLI::ParseError(name + " needs a value", kBadUsage);
    }
  }
}

int Main(const std::vector<std::string>& command_line) {
  CLI::App app("A software RDMA NIC. Unmodified verbs programs run on it.", "fauxnic");
  app.formatter(std::make_shared<Formatter>());
  app.set_version_flag("--version", kVersionLine, "Print the version and exit");
  app.require_subcommand(0, 1);
  RunArguments arguments;
  const CLI::App& run = AddRun(app, arguments);

  const auto separator = std::ranges::find(command_line, "--");
  try {
    // CLI11 wants them last first.
    app.parse(std::vector(std::make_reverse_iterator(separator), command_line.rend() - 1));
    if (!run.parsed()) {
      std::cerr << app.help();
      return kBadUsage;
    }
    CheckValuesArePresent(run, {command_line.begin() + 2, separator});
    // As with env(1), the command starts at the first word that is no option.
    arguments.command = run.remaining();
    if (!arguments.command.empty() && arguments.command.front().starts_with('-')) {
      throw CLI::ParseError("unknown option " + arguments.command.front(), kBadUsage);
    }
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    Say(std::string(error.what()) +
        (run.parsed() ? "; see fauxnic run --help" : "; see fauxnic --help"));
    return run.parsed() ? exit_status::kFailed : kBadUsage;
  }
  const bool separator_is_ours = arguments.command.empty() && separator != command_line.end();
  arguments.command.insert(arguments.command.end(), separator + (separator_is_ours ? 1 : 0),
                           command_line.end());
  return RunCommand(arguments, command_line);
}

}  // namespace
}  // namespace fauxnic

int main(int argc, char** argv) try {
  return fauxnic::Main({argv, argv + argc});
} catch (const std::exception& error) {
  std::cerr << "fauxnic: " << error.what() << '\n';
  return fauxnic::exit_status::kFailed;
}
