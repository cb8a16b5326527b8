#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "traces/writer.h"

// A capture shows what its objects must have been only by its end. So the lines of its data path
// are drafted first, and what they ask of the objects is gathered meanwhile.
namespace fauxnic::trace {

// One direction of a connection, or all that a datagram queue pair sends and receives. In a draft,
// a line's "qp" is its lane's index plus 1, and its "ah" likewise.
struct Lane {
  // A receive that makes its message fail.
  struct Unfit {
    enum Flaw : uint8_t { kMissing, kTooShort, kInaccessible };

    Flaw flaw = kMissing;
    uint64_t message = 0;
    uint32_t length = 0;
  };

  uint32_t type = IBV_QPT_RC;
  uint32_t from = 0;  // Hosts.
  uint32_t to = 0;
  std::optional<uint32_t> qpn = {};    // That it leads to.
  std::optional<size_t> reverse = {};  // A datagram lane is its own.
  std::optional<uint16_t> mtu = {};
  uint16_t largest_payload = 0;

  // Of its sending end.
  uint32_t first_psn = 0;
  uint8_t traffic_class = 0;
  uint8_t rnr_retry = 7;
  uint32_t deepest = 0;
  std::optional<uint64_t> denied = {};  // The request whose key was refused.

  // Of its receiving end.
  uint64_t messages = 0;
  uint32_t largest_message = 0;
  uint32_t access = 0;
  std::optional<uint32_t> qkey = {};
  std::optional<uint8_t> min_rnr_timer = {};
  // The messages that met RNR NAKs. The draft has a post_recv line for each retry, which this
  // counts.
  std::map<uint64_t, uint32_t> late = {};
  std::optional<Unfit> unfit = {};
};

struct Extent {
  uint64_t start = UINT64_MAX;
  uint64_t end = 0;
  uint32_t access = 0;
};

// All that was reached through one key. That may span more than a region can, if the key was used
// again or is of a whole address space, so it is kept by zones.
struct Reached {
  // Zone 0 is the 4 TiB on each side of the first address. None wraps around, since no region can.
  uint64_t ZoneOf(uint64_t address) const {
    constexpr uint64_t kReach = uint64_t{1} << 42;
    return static_cast<uint64_t>((__int128{address} - first + kReach) >> 43);
  }

  uint64_t first = 0;
  std::map<uint64_t, Extent> zones = {};
};

struct Scenery {
  std::vector<IpAddress> hosts;
  std::deque<Lane> lanes;
  std::map<std::pair<uint32_t, uint32_t>, Reached> regions;  // By host and key.
  std::vector<std::pair<uint32_t, IpAddress>> destinations;  // Of datagrams, each from a host.
  uint32_t largest_request = 0;
};

// The right that a request needs at its target, if any.
uint32_t AccessFor(uint32_t opcode);

// Passes lines on in order. A request is stamped at its first packet but is known only at its last,
// so its place can be reserved.
class Draft {
 public:
  using Place = uint64_t;

  explicit Draft(Sink& sink) : sink_(sink) {}

  Place Reserve(Time time);
  // A place that had to be given up is exchanged for the next.
  void Fill(Place place, Body body);
  void Add(Time time, Body body) { Fill(Reserve(time), std::move(body)); }

 private:
  struct Slot {
    Record record;
    bool filled = false;
  };

  void Drain();

  Sink& sink_;
  std::deque<Slot> slots_;
  Place first_ = 0;
  Time latest_{};
};

}  // namespace fauxnic::trace
