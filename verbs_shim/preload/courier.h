#pragma once

#include <cstdint>
#include <mutex>
#include <vector>

namespace fauxnic::shim {

struct WorkQueue;

// Copies small payloads into their entries in the send ring, which spares the fabric a system call.
//
// It waits until the thread spins on its completions. So a program that changes a buffer just after
// posting it still sends what it changed. It serves only a process with one thread, where nothing
// can unmap a buffer while it is read.
class Courier {
 public:
  // The queue is about to ring for more entries.
  void Note(const WorkQueue& sends);
  void Forget(const WorkQueue& sends);

  void PackParcels();

 private:
  struct Backlog {
    const WorkQueue* sends = nullptr;
    uint64_t from = 0;
  };

  std::mutex forgetting_;  // Only that can happen in two threads.
  std::vector<Backlog> backlogs_;
};

}  // namespace fauxnic::shim
