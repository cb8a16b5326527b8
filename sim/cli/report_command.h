#pragma once

#include <optional>
#include <string>
#include <vector>

namespace fauxnic {

// The options of `fauxnic report`, as typed.
struct ReportArguments {
  std::vector<std::string> result_files;
  std::optional<std::string> html_file;
  std::optional<std::string> csv_file;
  std::optional<std::string> title;
};

// Reads every result before it writes anything. Returns the exit status.
int ReportCommand(const ReportArguments& arguments);

}  // namespace fauxnic
