#pragma once

#include <array>
#include <cstdint>

// The entries of EFA's rings, as rdma-core's providers/efa reads and writes them.
namespace fauxnic::abi::efa {

inline constexpr uint32_t kMaxSendSegments = 2;
inline constexpr uint32_t kMaxInline = 32;
inline constexpr uint32_t kKeyMask = 0xffffff;
inline constexpr uint16_t kUnknownAddress = 0xffff;
inline constexpr uint32_t kUdHeaderRoom = 40;  // At the start of a UD receive's buffer.

enum class Opcode : uint8_t { kSend, kRead, kWrite };

// A completion's `vendor_err`.
enum class Status : uint8_t {
  kOk,
  kFlushed,
  kInternalError,
  kUnsupportedOperation,
  kInvalidAddressHandle,
  kInvalidLocalKey,
  kBadLength,
  kRemoteBadAddress,
  kRemoteAbort,
  kRemoteBadQp,
  kRemoteNotReady,
  kRemoteBadLength,
  kRemoteBadStatus,
  kUnresponsive,
  kRemoteUnknownPeer,
  kUnreachable,
};

struct Buffer {
  uint32_t length;
  uint32_t key;
  uint64_t address;
};

struct SendEntry {
  static constexpr uint8_t kOpcodeMask = 0xf;
  static constexpr uint8_t kHasImmediate = 1 << 4;
  static constexpr uint8_t kInline = 1 << 5;
  static constexpr uint8_t kExtended = 1 << 6;  // Must be clear.
  static constexpr uint8_t kIsHeader = 1 << 7;  // Must be set.

  // Of `framing`. The first two must be set.
  static constexpr uint8_t kFirst = 1 << 2;
  static constexpr uint8_t kLast = 1 << 3;
  static constexpr uint8_t kSignalled = 1 << 4;

  Opcode opcode() const { return static_cast<Opcode>(control & kOpcodeMask); }
  bool is_inline() const { return (control & kInline) != 0; }
  // A read or a write has its remote buffer first.
  uint32_t first_local() const { return opcode() == Opcode::kSend ? 0 : 1; }

  uint16_t request;  // The provider's own number for it.
  uint8_t control;
  uint8_t framing;
  uint16_t remote_qp;
  uint16_t size;  // In local buffers or, if it is inline, in bytes.
  uint32_t immediate;
  uint16_t address_handle;
  uint16_t hints;
  uint32_t queue_key;
  std::array<uint8_t, 12> reserved;
  std::array<Buffer, kMaxSendSegments> buffers;  // Or the inline data.
};
static_assert(sizeof(SendEntry) == 64);

// A receive takes one of these for each of its buffers.
struct ReceiveEntry {
  static constexpr uint32_t kFirst = 1U << 30;
  static constexpr uint32_t kLast = 1U << 31;

  uint64_t address;
  uint16_t request;  // Only in the first.
  uint16_t length;
  uint32_t key_and_flags;
};
static_assert(sizeof(ReceiveEntry) == 16);

struct CompletionEntry {
  static constexpr uint32_t kShortSize = 16;  // A ring of these has no `source`.

  static constexpr uint8_t kPhase = 1;  // Set on the ring's first round, and on every other.
  static constexpr uint8_t kOfSend = 1 << 1;
  static constexpr uint8_t kOfReceive = 1 << 2;
  static constexpr uint8_t kHasImmediate = 1 << 3;
  static constexpr int kOpcodeShift = 4;

  uint16_t request;
  Status status;
  uint8_t flags;
  uint16_t qp;
  uint16_t length;
  uint16_t address_handle;  // The receiver's own for the sender, or kUnknownAddress.
  uint16_t source_qp;
  uint32_t immediate;
  // An unknown sender's GID. For a write, it begins with the upper half of the length instead.
  std::array<uint8_t, 16> source;
};
static_assert(sizeof(CompletionEntry) == 32);

}  // namespace fauxnic::abi::efa
