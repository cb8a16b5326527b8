#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "nic_model/address_space.h"
#include "nic_model/async_event.h"
#include "nic_model/rings.h"
#include "transport/work.h"

namespace fauxnic {

// Receives that are posted and not yet claimed, for one queue pair or shared among many. There is
// no doorbell: the NIC looks at the ring when a message arrives.
class ReceiveQueue {
 public:
  ReceiveQueue(const ProtectionDomain& domain, ReceiveRing& ring, AsyncEventHandler on_event)
      : domain_(domain), ring_(ring), on_event_(std::move(on_event)) {}

  // A ring whose position is impossible counts as empty.
  uint64_t Available() const { return InRing() + passed_over_.size(); }

  // One must be available. It is the oldest but for `to_pass`, or else the newest.
  void Take(uint32_t to_pass, ReceiveRequest& request);

  // The next to be taken is this one again.
  void GiveBack(ReceiveRequest request) {
    passed_over_.insert(passed_over_.begin(), std::move(request));
  }

  // The completion of a request that was taken has been written, which frees a slot.
  void Release() { ++released_; }

  // Forgets what is posted, when no request is taken.
  void Discard() {
    released_ = taken_ = ring_.produced();
    passed_over_.clear();
  }

  // Raises one event when fewer than this many remain, and then returns to 0.
  uint32_t limit() const { return limit_; }
  void set_limit(uint32_t limit) { limit_ = limit; }

  // Only a shared queue may give its receives out of order.
  void Share() { shared_ = true; }
  bool shared() const { return shared_; }

  const ProtectionDomain& domain() const { return domain_; }
  ReceiveRing& ring() { return ring_; }

 private:
  uint64_t InRing() const;
  void ReadNext(ReceiveRequest& request);

  const ProtectionDomain& domain_;
  ReceiveRing& ring_;
  AsyncEventHandler on_event_;
  uint64_t taken_ = 0;
  uint64_t released_ = 0;
  uint32_t limit_ = 0;
  bool shared_ = false;
  std::vector<ReceiveRequest> passed_over_;  // Copies, since their slots may be reused.
};

}  // namespace fauxnic
