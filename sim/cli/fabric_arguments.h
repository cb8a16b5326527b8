#pragma once

#include <optional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "core/assignments.h"
#include "sim/cli/recording_arguments.h"
#include "sim/fabric/config.h"
#include "sim/report/output_file.h"

namespace fauxnic {

// The options that every command with a fabric has, as typed.
struct FabricArguments {
  absl::StatusOr<std::vector<Assignment>> FromFile() const;
  // From --seed, --fault and --set, which nothing overrides.
  absl::StatusOr<std::vector<Assignment>> Overrides() const;

  // The files that `config` came from.
  std::vector<NamedInput> InputsOf(const Config& config) const;

  std::optional<std::string> config_file;
  std::optional<std::string> seed;
  std::vector<std::string> settings;
  std::vector<std::string> plugins;
  std::vector<std::string> faults;
  bool quiet = false;
  std::optional<std::string> pcap_file;
  std::optional<std::string> result_file;
  std::optional<std::string> frames_file;
  RecordingArguments recording;
};

}  // namespace fauxnic
