#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <fauxnic/congestion_control.h>

#include "core/address.h"
#include "core/units.h"

namespace fauxnic {

inline constexpr uint32_t kMaxPayload = 4096;

// What the IP and UDP headers say.
struct Route {
  IpAddress source;
  IpAddress destination;
  uint32_t flow_label = 0;
  uint16_t source_port = 0;
  uint8_t traffic_class = 0;
  uint8_t hop_limit = 0;
};

inline constexpr uint8_t kDefaultHopLimit = 64;

// Linux takes the hop limit from its routing table, so programs that leave it at 0 still work.
constexpr uint8_t HopLimitFor(uint8_t requested) {
  return requested > 1 ? requested : kDefaultHopLimit;
}

// The low bits of the traffic class (RFC 3168).
namespace ecn {
inline constexpr uint8_t kMask = 3;
inline constexpr uint8_t kCapable = 2;
inline constexpr uint8_t kCongested = 3;
}  // namespace ecn

// Whether the payload has been copied from host memory.
enum class Loading : uint8_t { kDone, kPending, kFaulted };

// One direction of a cable.
using LinkId = uint16_t;
inline constexpr uint32_t kMaxSwitchesOnPath = 12;
using Path = std::array<LinkId, kMaxSwitchesOnPath + 2>;

class PacketPool;
struct Packet;

// In-band telemetry: a report from each switch that a packet has left. Its room on the wire is set
// aside by the sender, so that a packet's size never changes.
struct Telemetry {
  static constexpr uint32_t WireSize(uint32_t room) { return 2 + (8 * room); }

  std::span<const HopReport> reports() const { return std::span(hops).first(count); }
  // It only writes, so that a switch needn't wait for this memory.
  void Record(uint8_t position, const HopReport& report) {
    hops[position] = report;
    count = position + 1;
  }

  PacketPool* pool = nullptr;
  uint32_t number = 0;  // In its pool, from 1.
  uint8_t room = 0;
  uint8_t count = 0;
  std::array<HopReport, kMaxSwitchesOnPath> hops{};
};

struct ReturnToPool {
  void operator()(Packet* packet) const;
  void operator()(Telemetry* telemetry) const;
};
using PacketPtr = std::unique_ptr<Packet, ReturnToPool>;
using TelemetryPtr = std::unique_ptr<Telemetry, ReturnToPool>;

// A packet as plain fields. The opcode says which extended headers exist; the rest stay zero.
// Bytes are made only on demand, by transport/roce_codec.h. In a union, the names after the first
// are for XRC, or for the jetties' transport of docs/jetties.md.
struct alignas(64) Packet {
  LinkId last_link() const { return path[hop - 1]; }
  uint32_t switches_passed() const { return hop > 0 ? hop - 1 : 0; }

  Telemetry* telemetry() const;  // Null if it has none.
  void AttachTelemetry(TelemetryPtr telemetry) { telemetry_number = telemetry.release()->number; }
  TelemetryPtr DetachTelemetry();

  // These are the model's own, and not on the wire. A switch reads only the first cache line.
  PacketPool* pool = nullptr;
  Packet* next_in_queue = nullptr;
  Time queued{};  // In switches, so far.
  Path path{};
  uint32_t wire_size = 0;         // With preamble, frame check sequence and gap.
  uint32_t telemetry_number = 0;  // There is no room for a pointer.
  uint8_t hop = 0;                // Where in its path it is, or is going.
  uint8_t priority = 0;
  bool markable : 1 = false;            // By ECN.
  bool collects_telemetry : 1 = false;  // An acknowledgement only carries it.
  bool resent = false;
  Time departed_at{};        // From its NIC.
  uint16_t damaged_bit = 0;  // Which bit a link flipped, counted from 1; 0 if none.

  uint16_t ip_id = 0;
  Route route;

  // Base transport header.
  uint32_t destination_qp = 0;
  uint32_t psn = 0;
  union {
    uint16_t partition_key = 0;
    uint16_t floor_distance;  // Of a request.
    uint16_t echoed_attempt;  // Of an answer.
  };
  uint8_t opcode = 0;
  bool solicited : 1 = false;
  bool migrated : 1 = false;
  bool ack_request : 1 = false;

  // Datagram, XRC and immediate headers. No packet has both of the first two.
  union {
    uint32_t queue_key = 0;
    uint32_t remote_srq;
  };
  uint32_t source_qp = 0;
  union {
    uint32_t immediate = 0;
    uint32_t offset;
    uint32_t combining;
  };

  uint32_t sender = 0;  // The model's own: the QP's serial number.

  // RDMA, atomic and invalidate headers.
  union {
    uint32_t remote_key = 0;
    uint32_t asker;  // The model's own: in an answer, the `sender` of its request.
  };
  uint32_t remote_length = 0;
  union {
    uint64_t remote_address = 0;
    uint64_t seen_bits;
  };
  union {
    uint64_t swap_or_add = 0;
    uint64_t wide_immediate;
    uint64_t done_bits;
  };
  union {
    uint64_t atomic_value = 0;  // A request's to compare with, or the original in its answer.
    uint64_t message_floor;
  };

  // Acknowledgement header.
  uint32_t msn = 0;
  union {
    uint8_t syndrome = 0;
    uint8_t request_flags;
  };

  Loading loading = Loading::kDone;
  uint16_t payload_size = 0;
  std::byte* payload = nullptr;  // Null when only the length is modelled.

  std::span<std::byte> bytes() const { return {payload, payload == nullptr ? 0U : payload_size}; }
};

static_assert(sizeof(Packet) == 192);

// Recycles packets and their buffers, the most recently used first. It must outlive them.
class PacketPool {
 public:
  PacketPool() { blank_.pool = this; }
  PacketPool(const PacketPool&) = delete;
  PacketPool& operator=(const PacketPool&) = delete;

  PacketPtr New();
  PacketPtr Clone(const Packet& original);
  TelemetryPtr NewTelemetry(uint32_t room);

  // Gives `packet` a buffer for its `payload_size` bytes, with unspecified content.
  std::span<std::byte> AttachPayload(Packet& packet);
  void SetPayload(Packet& packet, std::span<const std::byte> bytes);

 private:
  friend Packet;
  friend ReturnToPool;

  struct alignas(64) Buffer {
    std::array<std::byte, kMaxPayload> bytes;
  };

  using Block = std::array<Packet, 64>;
  using BufferBlock = std::array<Buffer, 16>;

  void AddBuffers();

  // Copying it is quicker than the string instruction that the compiler would zero a packet with.
  Packet blank_;
  std::vector<std::unique_ptr<Block>> blocks_;
  std::vector<std::unique_ptr<BufferBlock>> buffers_;
  std::vector<Packet*> free_packets_;
  std::vector<std::byte*> free_buffers_;
  std::vector<std::unique_ptr<Telemetry>> telemetry_;
  std::vector<Telemetry*> free_telemetry_;
};

inline Telemetry* Packet::telemetry() const {
  return telemetry_number == 0 ? nullptr : pool->telemetry_[telemetry_number - 1].get();
}

}  // namespace fauxnic
