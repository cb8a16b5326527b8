#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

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

// Whether the payload has been copied from host memory.
enum class Loading : uint8_t { kDone, kPending, kFaulted };

// One direction of a cable.
using LinkId = uint16_t;
inline constexpr uint32_t kMaxSwitchesOnPath = 12;
using Path = std::array<LinkId, kMaxSwitchesOnPath + 2>;

class PacketPool;

// A packet as plain fields. The opcode says which extended headers exist; the rest stay zero.
// Bytes are made only on demand, by transport/roce_codec.h.
struct alignas(64) Packet {
  LinkId last_link() const { return path[hop - 1]; }

  // These are the model's own, and not on the wire. A switch reads only the first cache line.
  PacketPool* pool = nullptr;
  Packet* next_in_queue = nullptr;
  Time queued{};  // In switches, so far.
  Path path{};
  uint32_t wire_size = 0;  // With preamble, frame check sequence and gap.
  uint32_t sender = 0;     // The QP's serial number.
  uint8_t hop = 0;         // Where in its path it is, or is going.
  uint8_t priority = 0;
  bool markable = false;  // By ECN.
  bool resent = false;
  Time departed_at{};        // From its NIC.
  uint16_t damaged_bit = 0;  // Which bit a link flipped, counted from 1; 0 if none.

  uint16_t ip_id = 0;
  Route route;

  // Base transport header.
  uint32_t destination_qp = 0;
  uint32_t psn = 0;
  uint16_t partition_key = 0;
  uint8_t opcode = 0;
  bool solicited : 1 = false;
  bool migrated : 1 = false;
  bool ack_request : 1 = false;

  // Datagram and immediate headers.
  uint32_t queue_key = 0;
  uint32_t source_qp = 0;
  uint32_t immediate = 0;

  // RDMA and atomic headers.
  uint32_t remote_key = 0;
  uint32_t remote_length = 0;
  uint64_t remote_address = 0;
  uint64_t swap_or_add = 0;
  uint64_t atomic_value = 0;  // A request's to compare with, or the original in its answer.

  // Acknowledgement header.
  uint32_t msn = 0;
  uint8_t syndrome = 0;

  Loading loading = Loading::kDone;
  uint16_t payload_size = 0;
  std::byte* payload = nullptr;  // Null when only the length is modelled.

  std::span<std::byte> bytes() const { return {payload, payload == nullptr ? 0U : payload_size}; }
};

static_assert(sizeof(Packet) == 192);

struct ReturnToPool {
  void operator()(Packet* packet) const;
};
using PacketPtr = std::unique_ptr<Packet, ReturnToPool>;

// Recycles packets and their buffers, the most recently used first. It must outlive them.
class PacketPool {
 public:
  PacketPool() = default;
  PacketPool(const PacketPool&) = delete;
  PacketPool& operator=(const PacketPool&) = delete;

  PacketPtr New();
  PacketPtr Clone(const Packet& original);

  // Gives `packet` a buffer for its `payload_size` bytes, with unspecified content.
  std::span<std::byte> AttachPayload(Packet& packet);
  void SetPayload(Packet& packet, std::span<const std::byte> bytes);

 private:
  friend ReturnToPool;

  struct alignas(64) Buffer {
    std::array<std::byte, kMaxPayload> bytes;
  };

  using Block = std::array<Packet, 64>;

  std::vector<std::unique_ptr<Block>> blocks_;
  std::vector<std::unique_ptr<Buffer>> buffers_;
  std::vector<Packet*> free_packets_;
  std::vector<std::byte*> free_buffers_;
};

}  // namespace fauxnic
