#pragma once

#include <functional>
#include <string>
#include <utility>

#include <absl/status/statusor.h>

#include "sim/launcher/subprocess.h"

namespace fauxnic {

// Work in a process of its own, since SystemC runs only once in each, and so that a crash loses
// nothing else. It is killed with this object, or with this process.
class Errand {
 public:
  using Work = std::function<absl::StatusOr<std::string>()>;

  static absl::StatusOr<Errand> Start(const Work& work);

  // Readable when the work has ended.
  int fd() const { return process_.fd(); }

  // Waits for what it returns, and is called only once.
  absl::StatusOr<std::string> Finish();

 private:
  explicit Errand(Subprocess process) : process_(std::move(process)) {}

  Subprocess process_;
};

}  // namespace fauxnic
