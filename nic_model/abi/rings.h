#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>

// The rings that a program shares with the NIC. Each is a header and a power-of-two number of
// slots. Positions count entries from the ring's creation and never wrap.
//
// The program can write any of it at any time, so the NIC copies an entry before it checks it.
namespace fauxnic::abi {

inline constexpr size_t kCacheLine = 64;

enum class RingMode : uint32_t {
  kClosed,  // The queue pair's state forbids posting.
  kOpen,
  kFlushing,  // Receives too need a doorbell, since no packet will come to fetch them.
};

struct WorkRingHeader {
  // Of a receive ring, written by the program. A send ring's travels in its doorbell.
  alignas(kCacheLine) std::atomic<uint64_t> produced;
  alignas(kCacheLine) std::atomic<RingMode> mode;
  // Of a send ring whose program is checked: the NIC is done with the entries before this.
  std::atomic<uint64_t> retired;
};

struct DataSegment {
  uint64_t address;
  uint32_t length;
  uint32_t key;
};

enum class SendOpcode : uint8_t {
  kSend,
  kWrite,
  kRead,
  kCompareSwap,
  kFetchAdd,
  kAtomicWrite,
  kBind,
  kInvalidate
};

namespace send_flag {
inline constexpr uint8_t kSignalled = 1;
inline constexpr uint8_t kSolicited = 2;
inline constexpr uint8_t kFenced = 4;
inline constexpr uint8_t kImmediate = 8;
inline constexpr uint8_t kInline = 16;
inline constexpr uint8_t kInvalidate = 32;  // Of a send: the remote key.
}  // namespace send_flag

struct RemoteAccess {
  uint64_t address;
  uint64_t swap_or_add;  // Or the word of an atomic write that is inline.
  uint64_t compare;
  uint32_t key;
  uint32_t srq;  // Under XRC.
};

// Where the program is checked, the NIC writes this into a read's entry. Each is a fingerprint of
// its buffer, or 0.
struct ReadWitness {
  uint64_t address;
  uint64_t before_landing;
  uint64_t after_landing;
};

// A bind's, or just the key of an invalidation.
struct WindowChange {
  uint64_t address;
  uint64_t length;
  uint32_t key;
  uint32_t region_key;
  uint8_t rights;  // As in `ibv_access_flags`.
  uint8_t zero_based;
};

// An address handle's content. It is copied into each entry, as hardware does.
struct AddressVector {
  std::array<uint8_t, 16> destination;
  uint32_t flow_label;
  uint32_t domain;
  uint8_t gid_index;
  uint8_t traffic_class;
  uint8_t hop_limit;
};

struct DatagramAddress {
  AddressVector vector;
  uint32_t qp;
  uint32_t queue_key;
};

// Followed by `size` data segments, or by `size` bytes if it is inline.
struct SendEntry {
  uint64_t id;
  uint64_t tag;  // Opaque to the NIC, which shows it to observers.
  SendOpcode opcode;
  uint8_t flags;
  uint16_t size;
  uint32_t immediate;  // In host byte order.
  union {
    DatagramAddress datagram;
    RemoteAccess remote;
    WindowChange window;
    ReadWitness witness;
  };
};
static_assert(sizeof(SendEntry) == kCacheLine);

inline constexpr size_t kMaxEnclosure = 44;

// What follows a send entry with one data segment. Even after its doorbell, the program may copy a
// small payload into the rest of the line.
struct LoneSegment {
  DataSegment segment;
  std::atomic<uint32_t> enclosed;
  std::array<std::byte, kMaxEnclosure> enclosure;
};
static_assert(sizeof(LoneSegment) == kCacheLine);

// Followed by `size` data segments.
struct ReceiveEntry {
  uint64_t id;
  uint64_t size;
};

enum class Arming : uint64_t { kNone, kSolicited, kAny };

// An arming applies only from the position that it names, so a completion that the program could
// already see never raises an event.
constexpr uint64_t ArmWord(Arming arming, uint64_t from) {
  return from << 2 | static_cast<uint64_t>(arming);
}
constexpr Arming ArmingOf(uint64_t word) { return static_cast<Arming>(word & 3); }
constexpr uint64_t ArmedFrom(uint64_t word) { return word >> 2; }

struct CompletionRingHeader {
  alignas(kCacheLine) std::atomic<uint64_t> produced;
  std::atomic<uint32_t> overrun;
  alignas(kCacheLine) std::atomic<uint64_t> consumed;
  alignas(kCacheLine) std::atomic<uint64_t> arm_word;
};

namespace completion_flag {
inline constexpr uint8_t kReceive = 1;
inline constexpr uint8_t kImmediate = 2;
inline constexpr uint8_t kDatagram = 4;
inline constexpr uint8_t kOverIpv4 = 8;
inline constexpr uint8_t kInvalidated = 16;  // The key is in place of the immediate.
}  // namespace completion_flag

struct alignas(kCacheLine) CompletionEntry {
  uint64_t id;
  uint64_t queue;     // The cookie that the program gave the work queue.
  uint64_t position;  // One past the request's. A send's frees all the slots before it.
  int64_t visible_at_ps;
  uint32_t length;
  uint32_t immediate;
  uint32_t qp;
  uint32_t source_qp;
  uint8_t status;  // An ibv_wc_status.
  SendOpcode opcode;
  uint8_t flags;
  uint32_t vendor_error;
};
static_assert(sizeof(CompletionEntry) == kCacheLine);

// The device's clock counts its cycles, from the start of model time.
constexpr uint64_t TicksAt(int64_t time_ps, uint64_t clock_khz) {
  constexpr uint64_t kPerMillisecond = 1'000'000'000;
  const auto time = static_cast<uint64_t>(time_ps);
  return (time / kPerMillisecond * clock_khz) +
         (time % kPerMillisecond * clock_khz / kPerMillisecond);
}

// A view of a ring that holds exactly `depth` entries.
template <typename Header>
class Ring {
 public:
  Ring() = default;
  Ring(std::byte* memory, uint32_t depth, size_t stride)
      : memory_(memory), stride_(stride), depth_(depth), mask_(std::bit_ceil(depth) - 1) {}

  static constexpr size_t SizeFor(uint32_t depth, size_t stride) {
    return sizeof(Header) + (std::bit_ceil(depth) * stride);
  }

  Header& header() const { return *reinterpret_cast<Header*>(memory_); }
  std::byte* slot(uint64_t position) const {
    return memory_ + sizeof(Header) + ((position & mask_) * stride_);
  }
  uint32_t depth() const { return depth_; }

 private:
  std::byte* memory_ = nullptr;
  size_t stride_ = 0;
  uint32_t depth_ = 0;
  uint32_t mask_ = 0;
};

using WorkRing = Ring<WorkRingHeader>;
using CompletionRing = Ring<CompletionRingHeader>;

constexpr size_t SendStride(uint32_t max_segments, uint32_t max_inline) {
  const size_t data = std::max<size_t>(max_segments * sizeof(DataSegment), max_inline);
  return sizeof(SendEntry) + ((data + kCacheLine - 1) / kCacheLine * kCacheLine);
}

constexpr size_t ReceiveStride(uint32_t max_segments) {
  return sizeof(ReceiveEntry) + (max_segments * sizeof(DataSegment));
}

}  // namespace fauxnic::abi
