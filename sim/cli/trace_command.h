#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sim/cli/fabric_arguments.h"

namespace fauxnic {

// The options of `fauxnic trace`, as typed.
struct TraceArguments {
  enum class Tool : uint8_t { kShow, kDiff, kMerge, kExport, kImport, kReduce };

  Tool tool = Tool::kShow;
  std::vector<std::string> inputs;
  std::optional<std::string> out;
  FabricArguments fabric;

  // Of `show`.
  std::vector<std::string> qps;
  std::vector<std::string> qpns;
  std::vector<std::string> processes;
  std::vector<std::string> ops;
  bool errors_only = false;
  std::optional<std::string> from;
  std::optional<std::string> until;
  std::optional<std::string> request;

  std::optional<std::string> format;  // Of `export`.
  bool ignores_icrc = false;          // Of `import`.
  std::optional<std::string> errors;  // Of `reduce`.
};

// Returns the exit status.
int TraceCommand(const TraceArguments& arguments, const std::vector<std::string>& command_line);

}  // namespace fauxnic
