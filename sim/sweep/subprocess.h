#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include <absl/status/statusor.h>

#include "sim/launcher/processes.h"

namespace fauxnic {

// Work in a process of its own, since SystemC runs only once in each, and so that a crash loses
// nothing else. It is killed with this object, or with this process.
class Subprocess {
 public:
  using Work = std::function<absl::StatusOr<std::string>()>;

  static absl::StatusOr<std::unique_ptr<Subprocess>> Start(const Work& work);
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess();

  // Readable when the work has ended.
  int fd() const { return child_.socket.get(); }

  // Waits for what it returns, and is called only once.
  absl::StatusOr<std::string> Finish();

 private:
  explicit Subprocess(Child child) : child_(std::move(child)) {}

  int Reap();

  Child child_;
};

}  // namespace fauxnic
