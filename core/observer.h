#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "core/address.h"
#include "core/counters.h"
#include "core/delay.h"
#include "core/packet.h"
#include "core/prefetch.h"
#include "core/units.h"
#include "core/work_status.h"

namespace fauxnic {

struct QpId {
  HostId host = 0;
  uint32_t number = 0;
  uint32_t serial = 0;  // Counts the whole model's QPs, from 1.
};

enum class CacheKind : uint8_t { kContexts, kTranslations };

namespace event {

// What the pacer meant for a packet that has a rate to keep.
struct Pacing {
  Rate rate;
  Time due;      // Its ideal departure.
  Time excused;  // How far idleness or a new limit has moved that, since the packet before.
};

// Its first bit leaves a NIC.
struct PacketSent {
  QpId qp;
  const Packet& packet;
  Stages stages;  // Up to its last bit.
  const std::optional<Pacing>& pacing;
};

// A queue pair has dealt with it.
struct PacketReceived {
  QpId qp;
  uint32_t sender;  // A serial number; 0 if it is from outside the model.
  uint32_t psn;
  uint8_t opcode;
  uint8_t syndrome;
  uint32_t bytes_stored;
  Stages stages;  // Up to when its payload leaves for memory.
};

// A jetty's packets are numbered by their channel, so these two say which request one belongs to.
// This comes just before its PacketSent,
struct RequestPacketLeaving {
  QpId qp;
  uint64_t request;  // Its position in its queue.
};

// and this just before the PacketReceived of the answer that leaves the request with none to wait
// for.
struct RequestAnswered {
  QpId qp;
  uint64_t request;
};

struct PacketMarked {
  const Packet& packet;
};

struct PacketDropped {
  DropReason reason;
  const Packet& packet;
};

// A switch or a NIC asks its neighbour to stop, or to go on.
struct PauseSent {
  LinkId link;         // That the neighbour sends on.
  uint8_t priorities;  // A bit for each.
  bool paused;
};

struct CacheMissed {
  CacheKind kind;
};

// The NIC asks its host for pages of an on-demand region.
struct PageFault {};

struct RegionRegistered {
  HostId host;
  uint32_t key;
  uint64_t first_page;  // Its address in the program.
  uint64_t page_size;
  uint64_t page_count;
  const std::function<uint64_t(uint64_t index)>& frame_of;
};

// Jetties, their tributaries and channels count as queue pairs too.
struct QpCreated {
  QpId qp;
  std::string_view service;
  // An observer may add what it will touch for each packet. They last as long as the queue pair.
  Footprint& as_requester;
  Footprint& as_responder;
  bool connectionless = false;  // It is one of those.
};

struct QpLimited {
  QpId qp;
  Rate limit;
};

struct QpDestroyed {
  QpId qp;
  const QpCounters& counters;
};

struct SendPosted {
  QpId qp;
  Time posted_at;
  size_t ahead;   // Requests before it in its queue.
  bool local;     // It makes no packet.
  Stages stages;  // Up to when the NIC has its entry.
  uint64_t position = 0;
};

// Emitted for unsignalled requests too.
struct SendCompleted {
  QpId qp;
  WorkStatus status;
  uint64_t bytes;
  Time posted_at;
  uint64_t tag;
  Time visible_at;  // To the host, if it makes a completion; otherwise now.
  uint64_t id = 0;
  uint64_t position = 0;
};

struct ReceiveCompleted {
  QpId qp;
  WorkStatus status;
  uint64_t bytes;
  uint64_t id = 0;
};

// Something has gone wrong for a queue pair, which is about to fail or to refuse a request. It is
// put in words where the details are known.
struct Trouble {
  QpId qp;
  std::string_view cause;
};

// The same for one request of a jetty, which is about to fail alone.
struct RequestFailing {
  QpId qp;
  uint64_t id;
  WorkStatus status;
  std::optional<HostId> peer;
  uint32_t target;
  std::string_view cause;  // Empty if only the target or the network can tell.
};

// Its owner has reset it, to use it again.
struct QpReset {
  QpId qp;
};

// A completion has found its queue full, which breaks that for good.
struct CqOverrun {
  HostId host;
  uint32_t qp;
  uint64_t id;
  uint64_t tag;  // Of a send.
  bool receive;
};

}  // namespace event

// Watches the model without affecting it. References in an event last only for the call.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void On(Time /*now*/, const event::PacketSent& /*event*/) {}
  virtual void On(Time /*now*/, const event::PacketDropped& /*event*/) {}
  virtual void On(Time /*now*/, const event::PacketReceived& /*event*/) {}
  virtual void On(Time /*now*/, const event::RequestPacketLeaving& /*event*/) {}
  virtual void On(Time /*now*/, const event::RequestAnswered& /*event*/) {}
  virtual void On(Time /*now*/, const event::PacketMarked& /*event*/) {}
  virtual void On(Time /*now*/, const event::PauseSent& /*event*/) {}
  virtual void On(Time /*now*/, const event::CacheMissed& /*event*/) {}
  virtual void On(Time /*now*/, const event::PageFault& /*event*/) {}
  virtual void On(Time /*now*/, const event::RegionRegistered& /*event*/) {}
  virtual void On(Time /*now*/, const event::QpCreated& /*event*/) {}
  virtual void On(Time /*now*/, const event::QpLimited& /*event*/) {}
  virtual void On(Time /*now*/, const event::QpDestroyed& /*event*/) {}
  virtual void On(Time /*now*/, const event::SendPosted& /*event*/) {}
  virtual void On(Time /*now*/, const event::SendCompleted& /*event*/) {}
  virtual void On(Time /*now*/, const event::ReceiveCompleted& /*event*/) {}
  virtual void On(Time /*now*/, const event::Trouble& /*event*/) {}
  virtual void On(Time /*now*/, const event::RequestFailing& /*event*/) {}
  virtual void On(Time /*now*/, const event::QpReset& /*event*/) {}
  virtual void On(Time /*now*/, const event::CqOverrun& /*event*/) {}
};

}  // namespace fauxnic
