#pragma once

#include <functional>
#include <memory>
#include <utility>

#include <absl/status/statusor.h>

#include "sim/launcher/processes.h"

namespace fauxnic {

// Work in a process of its own, since SystemC runs only once in each, and so that a crash loses
// nothing else. It is killed with this object, or with this process.
class PointProcess {
 public:
  static absl::StatusOr<std::unique_ptr<PointProcess>> Start(
      const std::function<absl::Status()>& work);
  PointProcess(const PointProcess&) = delete;
  PointProcess& operator=(const PointProcess&) = delete;
  ~PointProcess();

  // Readable when the work has ended.
  int fd() const { return child_.socket.get(); }

  // Waits for that, and is called only once.
  absl::Status Finish();

 private:
  explicit PointProcess(Child child) : child_(std::move(child)) {}

  int Reap();

  Child child_;
};

}  // namespace fauxnic
