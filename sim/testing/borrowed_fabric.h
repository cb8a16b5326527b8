#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "verbs_shim/channel/unique_fd.h"

namespace fauxnic::testing {

// A `fauxnic run` whose command is this process, for as long as this lives.
class BorrowedFabric {
 public:
  // `arguments` are those of `fauxnic run`.
  explicit BorrowedFabric(const std::vector<std::string>& arguments);
  BorrowedFabric(const BorrowedFabric&) = delete;
  BorrowedFabric& operator=(const BorrowedFabric&) = delete;
  ~BorrowedFabric() { Return(); }

  // Waits until the run has written its files. Returns how it failed, or nothing.
  std::string Return();

 private:
  pid_t borrower_;
  pid_t launcher_ = 0;
  UniqueFd socket_;
};

}  // namespace fauxnic::testing
