#pragma once

#include <string_view>

#include "core/counters.h"
#include "core/observer.h"
#include "core/simulation.h"
#include "nic_model/pcie.h"
#include "transport/work.h"

namespace fauxnic {

inline constexpr std::string_view kCqHasOverrun = "its CQ has overrun";

// What a send queue or a set of claimed receives belongs to.
class QueueOwner {
 public:
  virtual ~QueueOwner() = default;

  // Its ring holds nonsense, or its completion queue has overrun.
  virtual void OnQueueBroken(std::string_view cause) = 0;
  virtual void OnRequestsFetched() = 0;
  // When the pages that a request needs will be present.
  virtual Time PageIn(const SendRequest& request) = 0;
  virtual void OnSendQueueDrained() = 0;
};

struct QueueContext {
  Simulation& simulation;
  Pcie& pcie;
  QpId qp;
  QpCounters& counters;
  QueueOwner& owner;
};

}  // namespace fauxnic
