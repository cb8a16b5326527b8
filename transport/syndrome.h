#pragma once

#include <array>
#include <cstdint>

#include "core/units.h"

// The first byte of the acknowledgement header.
namespace fauxnic::syndrome {

// The low bits say "no credit count": receives are not flow controlled end to end.
inline constexpr uint8_t kAck = 0x1f;

inline constexpr uint8_t kSequenceError = 0x60;
inline constexpr uint8_t kInvalidRequest = 0x61;
inline constexpr uint8_t kRemoteAccessError = 0x62;
inline constexpr uint8_t kRemoteOperationError = 0x63;
// Only jetties give these.
inline constexpr uint8_t kNoSuchQueue = 0x68;
inline constexpr uint8_t kWrongQueueToken = 0x69;
inline constexpr uint8_t kReceiveTooShort = 0x6a;
inline constexpr uint8_t kUnknownPeer = 0x6b;

constexpr uint8_t ReceiverNotReady(uint8_t timer) { return 0x20 | timer; }

constexpr bool IsAck(uint8_t syndrome) { return (syndrome & 0x60) == 0; }
constexpr bool IsReceiverNotReady(uint8_t syndrome) { return (syndrome & 0x60) == 0x20; }

// The wait that an RNR NAK asks for. Code 0 is the longest.
constexpr Time RnrDelay(uint8_t syndrome) {
  constexpr std::array<int, 32> kTensOfMicroseconds = {
      65536, 1,    2,    3,    4,    6,     8,     12,    16,    24,   32,
      48,    64,   96,   128,  192,  256,   384,   512,   768,   1024, 1536,
      2048,  3072, 4096, 6144, 8192, 12288, 16384, 24576, 32768, 49152};
  return kTensOfMicroseconds[syndrome & 0x1f] * 10us;
}

}  // namespace fauxnic::syndrome
