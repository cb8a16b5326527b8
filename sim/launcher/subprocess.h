#pragma once

#include <chrono>
#include <functional>
#include <utility>

#include <absl/status/statusor.h>

#include "sim/launcher/processes.h"

namespace fauxnic {

// A child that is killed with this object, or with this process.
class Subprocess {
 public:
  static absl::StatusOr<Subprocess> Start(const std::function<void(int socket)>& body);
  Subprocess(Subprocess&& other) noexcept
      : child_{std::exchange(other.child_.pid, 0), std::move(other.child_.socket)} {}
  ~Subprocess();

  // Readable when the child has written to its socket, or has ended.
  int fd() const { return child_.socket.get(); }
  // Waits for that. A child that keeps silent for so long is killed.
  bool AwaitOrKill(std::chrono::milliseconds patience) const;

  // Gives the wait status, and is called only once.
  int Reap();

 private:
  explicit Subprocess(Child child) : child_(std::move(child)) {}

  Child child_;
};

}  // namespace fauxnic
