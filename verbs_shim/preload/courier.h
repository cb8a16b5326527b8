#pragma once

#include <atomic>
#include <cstdint>

namespace fauxnic::shim {

struct WorkQueue;

// Copies a small payload into its entry in the send ring, which spares the fabric a system call.
//
// It waits until the thread spins, so a program that changes a buffer just after posting it still
// sends the change. It serves only a request with none before it, since those may yet fill its
// buffer, or send newer bytes from it. And it serves only a process with one thread, where nothing
// can unmap a buffer while it is read.
class Courier {
 public:
  // The queue has rung for its entries from `position` on.
  void Note(const WorkQueue& sends, uint64_t position);
  void Forget(const WorkQueue& sends);

  void Enclose();

 private:
  std::atomic<const WorkQueue*> sends_ = nullptr;  // Threads that came later may forget it.
  uint64_t position_ = 0;
};

}  // namespace fauxnic::shim
