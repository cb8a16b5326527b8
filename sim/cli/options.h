#pragma once

#include <optional>
#include <string>

#include <CLI/CLI.hpp>

#include "sim/cli/fabric_arguments.h"

// The options that several commands share. CLI11 is slow to compile, so few files include this.
namespace fauxnic {

inline void AddValue(CLI::App& command, const char* name, std::optional<std::string>& value,
                     const char* type, const char* description) {
  command
      .add_option_function<std::string>(
          name, [&value](const std::string& text) { value = text; }, description)
      ->type_name(type)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

inline void AddSettingOptions(CLI::App& command, FabricArguments& arguments) {
  AddValue(command, "--config", arguments.config_file, "FILE", "Read settings from a TOML file");
  command
      .add_option("--set", arguments.settings, "Override a setting, as in network.link_rate=25Gbps")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  command
      .add_option("--plugin", arguments.plugins,
                  "Load schedulers or congestion controls of your own")
      ->type_name("FILE.so")
      ->allow_extra_args(false);
  command
      .add_option("--fault", arguments.faults, "Make something fail, as in drop:probability=0.01")
      ->type_name("SPEC")
      ->allow_extra_args(false);
  AddValue(command, "--seed", arguments.seed, "N", "Seed the model's random choices (default 1)");
}

inline void AddRecordingOptions(CLI::App& command, RecordingArguments& arguments) {
  AddValue(command, "--keep", arguments.keep, "SIZE", "Hold only the latest lines of the trace");
  AddValue(command, "--stop-on", arguments.stop_on, "error", "End the trace at the first error");
}

inline void AddFabricOptions(CLI::App& command, FabricArguments& arguments) {
  AddSettingOptions(command, arguments);
  command.add_flag("--quiet", arguments.quiet, "Don't explain errors on stderr");
  AddValue(command, "--result", arguments.result_file, "FILE",
           "Write each flow's figures and counters as JSON");
  AddValue(command, "--pcap", arguments.pcap_file, "FILE", "Capture every packet, for Wireshark");
  AddValue(command, "--frames", arguments.frames_file, "FILE",
           "List each registered page's frame number as CSV");
  AddValue(command, "--record", arguments.recording.file, "TRACE",
           "Write a trace that can be replayed");
  command.add_flag("--model-events", arguments.recording.model_events,
                   "Put the model's own events in the trace");
  AddRecordingOptions(command, arguments.recording);
}

}  // namespace fauxnic
