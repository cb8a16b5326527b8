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

class PacketPool;

// A packet as plain fields. The opcode says which extended headers exist; the rest stay zero.
// Bytes are made only on demand, by transport/roce_codec.h.
struct Packet {
  Route route;
  uint16_t ip_id = 0;

  // Base transport header.
  uint8_t opcode = 0;
  bool solicited = false;
  bool migrated = false;
  bool ack_request = false;
  uint16_t partition_key = 0;
  uint32_t destination_qp = 0;
  uint32_t psn = 0;

  // RDMA and atomic headers.
  uint64_t remote_address = 0;
  uint32_t remote_key = 0;
  uint32_t remote_length = 0;
  uint64_t swap_or_add = 0;
  uint64_t compare = 0;

  // Acknowledgement headers.
  uint8_t syndrome = 0;
  uint32_t msn = 0;
  uint64_t original_value = 0;

  // Datagram and immediate headers.
  uint32_t queue_key = 0;
  uint32_t source_qp = 0;
  uint32_t immediate = 0;

  uint32_t payload_size = 0;
  std::byte* payload = nullptr;  // Null when only the length is modelled.

  // The rest is the model's own, and not on the wire.
  uint32_t wire_size = 0;    // With preamble, frame check sequence and gap.
  uint32_t damaged_bit = 0;  // Which bit a link flipped, counted from 1; 0 if none.
  Loading loading = Loading::kDone;
  Time loaded_at{};  // When the DMA for the payload ends.
  PacketPool* pool = nullptr;

  std::span<std::byte> bytes() const { return {payload, payload == nullptr ? 0 : payload_size}; }
};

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

  std::vector<std::unique_ptr<Packet>> packets_;
  std::vector<std::unique_ptr<Buffer>> buffers_;
  std::vector<Packet*> free_packets_;
  std::vector<std::byte*> free_buffers_;
};

}  // namespace fauxnic
