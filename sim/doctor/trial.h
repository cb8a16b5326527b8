#pragma once

#include <string>
#include <vector>

namespace fauxnic::doctor {

struct Trial {
  bool passed = false;
  std::vector<std::string> said;  // By fauxnic, the loader and the probe. A failure has a line.
};

// Gives the probe one of its tasks, in a `fauxnic run` of two hosts that also has these options.
Trial Try(const std::string& probe, const std::string& task,
          const std::vector<std::string>& options);

}  // namespace fauxnic::doctor
