#pragma once

#include <cstdint>
#include <memory>

#include "core/packet.h"
#include "core/work_status.h"
#include "transport/congestion/agent.h"
#include "transport/connection.h"
#include "transport/flow.h"
#include "transport/work.h"

namespace fauxnic {

// The sending half of a queue pair: it cuts requests into packets and retires them.
class Requester : public Flow {
 public:
  // Starts at the oldest request of `work`. `congestion` may be null.
  static std::unique_ptr<Requester> Create(const TransportContext& context, SendWork& work,
                                           CongestionAgent* congestion, uint32_t first_psn);

  virtual void OnResponse(PacketPtr packet) = 0;

  // Stops the timers, when the queue pair fails for a reason found elsewhere.
  virtual void Stop() {}

  virtual uint32_t next_psn() const = 0;

  virtual void AddTo(Footprint& footprint) const { footprint.Add(this); }

 protected:
  Requester(const TransportContext& context, SendWork& work) : context_(context), work_(work) {}

  // What is wrong with a request, as far as can be told before sending it.
  WorkStatus Vet(const SendRequest& request) const;

  // Carries out a request that makes no packet.
  WorkStatus ExecuteLocally(const SendRequest& request) const;

  // The packet at `index` within the request; for a read, the request for everything from there
  // on. Null if a local key forbids it.
  PacketPtr Build(const SendRequest& request, uint32_t index, uint32_t psn) const;

  TransportContext context_;
  SendWork& work_;
};

}  // namespace fauxnic
