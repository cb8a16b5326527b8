#pragma once

#include <string>

#include "sim/launcher/command.h"

namespace fauxnic {

// Stands in for the command while another process has the run on loan; see channel/loan.h.
[[noreturn]] void Lend(const Connections& connections, const std::string& trace_path);

}  // namespace fauxnic
