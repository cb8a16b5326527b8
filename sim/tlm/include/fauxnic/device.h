#pragma once

#include <array>
#include <cstdint>

// What software on a SystemC platform sees of the NIC: its registers, and the entries of its rings.
// Everything is little-endian. docs/systemc.md is the manual.
namespace fauxnic::device {

// Later versions only add: registers, commands, arguments, flags, and uses for reserved fields.
inline constexpr uint32_t kVersion = 1;
inline constexpr uint32_t kMagic = 0x78756166;  // "faux"

// Offsets of the 64-bit registers. If one is written in halves, the upper half takes effect.
namespace reg {
inline constexpr uint64_t kIdentity = 0x00;  // The version above the magic.
inline constexpr uint64_t kHost = 0x08;
inline constexpr uint64_t kCommand = 0x10;
inline constexpr uint64_t kStatus = 0x18;
inline constexpr uint64_t kResult = 0x20;
inline constexpr uint64_t kInterruptCauses = 0x28;  // Writing clears the bits written.
inline constexpr uint64_t kInterruptMask = 0x30;    // The causes that raise the output.
inline constexpr uint64_t kSendDoorbell = 0x40;
inline constexpr uint64_t kReceiveDoorbell = 0x48;
inline constexpr uint64_t kCompletionDoorbell = 0x50;
inline constexpr uint64_t kArguments = 0x80;  // The first of 16, which each command clears.
inline constexpr uint64_t kSize = 0x1000;     // Of the window to map.
}  // namespace reg

// `count` is how many entries have ever been posted to the queue, or taken from it, modulo 2^32.
constexpr uint64_t Doorbell(uint32_t queue, uint32_t count) {
  return uint64_t{queue} << 32 | count;
}

// Each with its arguments and its result.
enum class Command : uint64_t {
  kRegisterMemory = 1,  // address, length, access -> key
  kDeregisterMemory,    // key
  kCreateCq,            // ring, depth -> CQ
  kDestroyCq,           // CQ
  kCreateQp,            // send ring, depth, CQ, receive ring, depth, CQ -> QP
  kDestroyQp,           // QP
  kConnectQp,           // QP, remote host, remote QP, MTU, send PSN, receive PSN, timeout,
                        // retry count, RNR retry count, RNR timer, traffic class
  kQueryQp,             // QP -> ibv_qp_state
};

enum class Status : uint64_t {
  kOk,
  kBusy,
  kUnknownCommand,
  kBadArgument,
  kNoSuchObject,
  kWrongState,
  kLimitReached,
};

namespace cause {
inline constexpr uint64_t kCommandDone = 1;
inline constexpr uint64_t kCompletion = 2;
inline constexpr uint64_t kQueueError = 4;   // A QP or a CQ failed, and no completion says why.
inline constexpr uint64_t kBadDoorbell = 8;  // It was ignored.
}  // namespace cause

// As `ibv_access_flags`.
namespace access {
inline constexpr uint64_t kLocalWrite = 1;
inline constexpr uint64_t kRemoteWrite = 2;
inline constexpr uint64_t kRemoteRead = 4;
inline constexpr uint64_t kRemoteAtomic = 8;
inline constexpr uint64_t kAll = 15;
}  // namespace access

enum class Opcode : uint8_t { kSend, kWrite, kRead, kCompareSwap, kFetchAdd };

struct Segment {
  uint64_t address = 0;
  uint32_t length = 0;
  uint32_t key = 0;
};
using Segments = std::array<Segment, 4>;

namespace send_flag {
inline constexpr uint8_t kSignalled = 1;
inline constexpr uint8_t kFenced = 2;
inline constexpr uint8_t kImmediate = 4;
inline constexpr uint8_t kInline = 8;  // `size` bytes of data stand in place of the segments.
}  // namespace send_flag

struct SendEntry {
  uint64_t id = 0;
  Opcode opcode = Opcode::kSend;
  uint8_t flags = 0;
  uint16_t size = 0;  // How many segments are used.
  uint32_t immediate = 0;
  uint64_t remote_address = 0;
  uint64_t swap_or_add = 0;
  uint64_t compare = 0;
  uint32_t remote_key = 0;
  std::array<uint32_t, 5> reserved{};  // Must be zero.
  Segments segments{};
};
static_assert(sizeof(SendEntry) == 128);

struct ReceiveEntry {
  uint64_t id = 0;
  uint32_t size = 0;      // How many segments are used.
  uint32_t reserved = 0;  // Must be zero.
  Segments segments{};
};
static_assert(sizeof(ReceiveEntry) == 80);

namespace completion_flag {
inline constexpr uint8_t kReceive = 1;
inline constexpr uint8_t kImmediate = 2;
}  // namespace completion_flag

struct CompletionEntry {
  uint64_t id = 0;
  uint32_t qp = 0;
  uint32_t length = 0;
  uint32_t immediate = 0;
  uint8_t status = 0;  // An ibv_wc_status, so 0 is success.
  Opcode opcode = Opcode::kSend;
  uint8_t flags = 0;
  uint8_t reserved = 0;
  uint32_t sends_done = 0;  // Of a send: its QP's entries up to this count may be reused.
  uint32_t count = 0;       // 1 in a CQ's first entry, and so on. It tells a new entry from an old.
};
static_assert(sizeof(CompletionEntry) == 32);

}  // namespace fauxnic::device
