#pragma once

#include <cstdint>
#include <string_view>

#include "core/address.h"
#include "core/counters.h"
#include "core/packet.h"
#include "core/units.h"
#include "core/work_status.h"

namespace fauxnic {

struct QpId {
  HostId host = 0;
  uint32_t number = 0;
};

namespace event {

// Its first bit leaves a NIC.
struct PacketSent {
  QpId qp;
  const Packet& packet;
};

struct PacketDropped {
  DropReason reason;
  const Packet& packet;
};

struct PortPaused {
  HostId host;
};

struct QpCreated {
  QpId qp;
  std::string_view service;
};

struct QpDestroyed {
  QpId qp;
  const QpCounters& counters;
};

struct SendPosted {
  QpId qp;
  Time posted_at;
};

// Emitted for unsignalled requests too.
struct SendCompleted {
  QpId qp;
  WorkStatus status;
  uint64_t bytes;
  Time posted_at;
  uint64_t tag;
};

struct ReceiveCompleted {
  QpId qp;
  WorkStatus status;
  uint64_t bytes;
};

}  // namespace event

// Watches the model without affecting it. References in an event last only for the call.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void On(Time /*now*/, const event::PacketSent& /*event*/) {}
  virtual void On(Time /*now*/, const event::PacketDropped& /*event*/) {}
  virtual void On(Time /*now*/, const event::PortPaused& /*event*/) {}
  virtual void On(Time /*now*/, const event::QpCreated& /*event*/) {}
  virtual void On(Time /*now*/, const event::QpDestroyed& /*event*/) {}
  virtual void On(Time /*now*/, const event::SendPosted& /*event*/) {}
  virtual void On(Time /*now*/, const event::SendCompleted& /*event*/) {}
  virtual void On(Time /*now*/, const event::ReceiveCompleted& /*event*/) {}
};

}  // namespace fauxnic
