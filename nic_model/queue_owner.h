#pragma once

#include <span>
#include <string_view>

#include "core/counters.h"
#include "core/observer.h"
#include "core/simulation.h"
#include "nic_model/pcie.h"
#include "transport/work.h"

namespace fauxnic {

inline constexpr std::string_view kCqHasOverrun = "its CQ has overrun";
inline constexpr std::string_view kMemoryIsUnmapped =
    "its registered memory is no longer mapped for this access";

// What a send queue or a set of claimed receives belongs to.
class QueueOwner {
 public:
  virtual ~QueueOwner() = default;

  // Its ring holds nonsense, or its completion queue has overrun.
  virtual void OnQueueBroken(std::string_view cause) = 0;

  // The rest are about a send queue.
  virtual void OnRequestsFetched() {}
  // When the pages that a request needs will be present.
  virtual Time PageIn(const SendRequest& /*request*/) { return {}; }
  // The request that is beginning has these bytes at this address; see SendRing::EnclosureOf.
  virtual void OnEnclosure(uint64_t /*address*/, std::span<const std::byte> /*bytes*/) {}
  virtual void OnSendQueueDrained() {}
};

struct QueueContext {
  Simulation& simulation;
  Pcie& pcie;
  QpId qp;
  QpCounters& counters;
  QueueOwner& owner;
};

}  // namespace fauxnic
