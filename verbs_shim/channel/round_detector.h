#pragma once

#include <cstdint>

namespace fauxnic {

// A thread may poll many queues in turn, and should pause once a round, not once a queue. Rounds
// are found by Brent's method: remember one queue, and choose another at doubling intervals until
// the remembered one comes again.
class RoundDetector {
 public:
  bool EndsRound(const void* queue) {
    if (queue == anchor_) {
      polls_ = 0;
      return true;
    }
    if (++polls_ > patience_) {
      anchor_ = queue;
      polls_ = 0;
      patience_ = (patience_ * 2) + 1;
    }
    return false;
  }

 private:
  const void* anchor_ = nullptr;
  uint64_t polls_ = 0;
  uint64_t patience_ = 0;
};

}  // namespace fauxnic
