#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "nic_model/abi/rings.h"

// The rings of URMA's queues. UMDK leaves their format to each provider, so this one is our own. A
// JFR's is a native receive ring.
namespace fauxnic::abi::urma {

// What a fetching atomic does with its operand.
enum class Combining : uint8_t { kAdd, kSwap, kAnd, kOr, kXor };

// What a native send entry has no room for.
struct alignas(kCacheLine) SendExtension {
  std::array<uint8_t, 16> eid;
  uint64_t immediate;
  uint32_t target;
  uint32_t token;       // Of a send's target, or else of the remote segment.
  uint8_t place_order;  // A urma_place_order_t.
  uint8_t completes_in_order;
  Combining combining;
};
static_assert(sizeof(SendExtension) == kCacheLine);

// A send ring is a native one, and then an extension for each of its slots.
class SendExtensions {
 public:
  SendExtensions() = default;
  SendExtensions(std::byte* ring, uint32_t depth, size_t stride)
      : first_(reinterpret_cast<SendExtension*>(ring + WorkRing::SizeFor(depth, stride))),
        mask_(std::bit_ceil(depth) - 1) {}

  static constexpr size_t SizeFor(uint32_t depth) {
    return std::bit_ceil(depth) * sizeof(SendExtension);
  }

  SendExtension& operator[](uint64_t position) const { return first_[position & mask_]; }

 private:
  SendExtension* first_ = nullptr;
  uint32_t mask_ = 0;
};

namespace record_flag {
inline constexpr uint8_t kReceive = 1;
inline constexpr uint8_t kMarker = 2;
inline constexpr uint8_t kSolicited = 4;  // It would wake a JFC that is armed only for those.
}  // namespace record_flag

// An entry of a JFC, whose ring has the native header.
struct alignas(kCacheLine) Record {
  uint64_t id;
  uint64_t queue;     // The cookie that the program gave the work queue.
  uint64_t position;  // One past the request's. A marker's is that of the first that never began.
  uint64_t immediate;
  uint32_t length;
  uint32_t local;  // The number of the JFS, JFR or jetty.
  uint32_t source;
  uint32_t source_host;
  uint8_t status;  // A urma_cr_status_t.
  uint8_t opcode;  // A urma_cr_opcode_t.
  uint8_t flags;
};
static_assert(sizeof(Record) == kCacheLine);

}  // namespace fauxnic::abi::urma
