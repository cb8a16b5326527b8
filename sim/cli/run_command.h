#pragma once

#include <optional>
#include <string>
#include <vector>

namespace fauxnic {

// The options of `fauxnic run`, as typed.
struct RunArguments {
  std::vector<std::string> command;
  std::optional<std::string> config_file;
  std::optional<std::string> hosts;
  std::optional<std::string> seed;
  std::vector<std::string> settings;
  std::optional<std::string> pcap_file;
  std::optional<std::string> result_file;
  std::optional<std::string> timeout;
  bool require_traffic = false;
};

// Checks them all before anything runs. Returns the exit status.
int RunCommand(const RunArguments& arguments, std::vector<std::string> command_line);

}  // namespace fauxnic
