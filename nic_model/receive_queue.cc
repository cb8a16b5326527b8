#include "nic_model/receive_queue.h"

#include <algorithm>

namespace fauxnic {

uint64_t ReceiveQueue::InRing() const {
  const uint64_t produced = ring_.produced();
  const bool possible = produced - taken_ <= ring_.depth() && produced - released_ <= ring_.depth();
  return possible ? produced - taken_ : 0;
}

void ReceiveQueue::ReadNext(ReceiveRequest& request) {
  ring_.Read(taken_, request);
  request.position = taken_++;
}

void ReceiveQueue::Take(uint32_t to_pass, ReceiveRequest& request) {
  while (passed_over_.size() < to_pass && InRing() > 1) ReadNext(passed_over_.emplace_back());
  if (passed_over_.empty() || (passed_over_.size() <= to_pass && InRing() > 0)) {
    ReadNext(request);
  } else {
    const auto chosen =
        passed_over_.begin() + std::min<ptrdiff_t>(to_pass, std::ssize(passed_over_) - 1);
    request = std::move(*chosen);
    passed_over_.erase(chosen);
  }
  if (limit_ > 0 && Available() < limit_) {
    limit_ = 0;
    on_event_(AsyncEvent::kReceiveLimitReached);
  }
}

}  // namespace fauxnic
