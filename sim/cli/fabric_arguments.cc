#include "sim/cli/fabric_arguments.h"

#include "core/status_macros.h"

namespace fauxnic {

absl::StatusOr<std::vector<Assignment>> FabricArguments::FromFile() const {
  if (config_file) return ReadTomlFile(*config_file);
  return std::vector<Assignment>();
}

absl::StatusOr<std::vector<Assignment>> FabricArguments::Overrides() const {
  std::vector<Assignment> assignments;
  if (seed) assignments.push_back({"seed", *seed, "--seed"});
  for (const std::string& fault : faults) {
    FAUXNIC_ASSIGN_OR_RETURN(assignments.emplace_back(), ParseFaultOption(fault, "--fault"));
  }
  for (const std::string& setting : settings) {
    FAUXNIC_ASSIGN_OR_RETURN(assignments.emplace_back(), ParseAssignment(setting, "--set"));
  }
  return assignments;
}

std::vector<NamedInput> FabricArguments::InputsOf(const Config& config) const {
  std::vector<NamedInput> inputs = {{"--config", config_file.value_or("")},
                                    {"network.file", config.network.file}};
  for (const std::string& file : config.nic.files) inputs.push_back({"nic.profile", file});
  for (const std::string& file : plugins) inputs.push_back({"--plugin", file});
  return inputs;
}

}  // namespace fauxnic
