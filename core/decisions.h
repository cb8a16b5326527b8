#pragma once

#include <cstdint>
#include <optional>

#include "core/counters.h"
#include "core/observer.h"
#include "core/packet.h"
#include "core/units.h"
#include "core/work_status.h"

// The points where the world may misbehave, or vary. Faults enter the model only here and as events
// of a NIC, so that their consequences come from the same state machines as everything else.

namespace fauxnic {

enum class Operation : uint8_t;

// What a link does to one packet. The default is to deliver it.
struct PacketFate {
  bool lost = false;
  DropReason reason = DropReason::kLostOnLink;
  bool duplicated = false;
  uint16_t damaged_bit = 0;  // Counted from 1, and taken modulo the frame's length.
  Time extra_delay{};        // Later packets overtake it.
};

class Decisions {
 public:
  virtual ~Decisions() = default;

  virtual PacketFate FateOf(Time now, const Packet& packet) = 0;
};

// How a work request is to end, whatever it asks for. The default lets it run.
struct Doom {
  explicit operator bool() const { return status != WorkStatus::kSuccess; }

  WorkStatus status = WorkStatus::kSuccess;
  uint32_t vendor_error = 0;
};

class WorkDecisions {
 public:
  virtual ~WorkDecisions() = default;

  // Asked as a request is posted, and as a message takes a receive.
  virtual Doom FateOfSend(const QpId& qp, Operation operation) = 0;
  virtual Doom FateOfReceive(const QpId& qp) = 0;
};

// The choices that the specifications leave to hardware. A correct program works with any answers.
class Latitude {
 public:
  enum class Lag : uint8_t {
    kFetch,
    kCompletion,
    kConnectionManager,
    kRelaxedStore,
    kUnorderedRequest
  };

  virtual ~Latitude() = default;

  // How much later than usual this happens. `where` tells the places of one kind apart.
  virtual Time LagOf(Lag what, uint64_t where, Time now) = 0;
  // How many of a shared queue's receives a message passes over.
  virtual uint32_t ReceivesToPass() = 0;
};

}  // namespace fauxnic
