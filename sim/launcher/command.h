#pragma once

#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "sim/report/output_file.h"
#include "verbs_shim/channel/unique_fd.h"

namespace fauxnic {

// The file that a command runs, which no output may overwrite.
NamedInput ProgramOf(const std::vector<std::string>& command);

// Our own files, under names that PATH and LD_PRELOAD accept for as long as this lives.
struct Installation {
  // They are found relative to this program, so an installed tree can be moved.
  static absl::StatusOr<Installation> Find();

  std::string programs;
  std::string shim;
  std::string recorder;
  std::string clock;
  std::string checker;
  std::string urma;
  UniqueFd keeps_names_valid;
};

// What the command's libraries connect to. It gets each library only if that has something.
struct Connections {
  std::string fabric;
  std::string clock = {};
  std::string collector;
  bool payloads = false;
  bool checked = false;
  bool speaks_urma = false;
};

// Tells the user if the loader will not put those into this program. It is run all the same, since
// its children may be within reach.
void WarnIfBeyondPreloading(const std::string& program, const Connections& connections);

[[noreturn]] void ExecCommand(const std::vector<std::string>& command,
                              const Installation& installation, const Connections& connections);

}  // namespace fauxnic
