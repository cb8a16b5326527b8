#include "nic_model/receive_queue.h"

namespace fauxnic {

uint64_t ReceiveQueue::Available() const {
  const uint64_t produced = ring_.produced();
  const bool possible = produced - taken_ <= ring_.depth() && produced - released_ <= ring_.depth();
  return possible ? produced - taken_ : 0;
}

void ReceiveQueue::Take(ReceiveRequest& request) {
  ring_.Read(taken_++, request);
  if (limit_ > 0 && Available() < limit_) {
    limit_ = 0;
    on_event_(AsyncEvent::kReceiveLimitReached);
  }
}

}  // namespace fauxnic
