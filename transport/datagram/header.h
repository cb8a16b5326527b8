#pragma once

#include <algorithm>
#include <cstdint>

#include "core/packet.h"
#include "transport/opcode.h"
#include "transport/psn.h"

// The parts of a jetty's packet that aren't whole fields.
namespace fauxnic::datagram {

namespace request_flag {
inline constexpr uint8_t kImmediate = 0x80;
inline constexpr uint8_t kInOrder = 0x40;  // It waits for all that its channel numbered before it.
inline constexpr uint8_t kFollows = 0x20;  // It is refused if its queue's last packet was.
inline constexpr uint8_t kAttemptMask = 0x1f;
}  // namespace request_flag

constexpr bool HasFlag(const Packet& request, uint8_t flag) {
  return (request.request_flags & flag) != 0;
}

// A read request asks for a run of responses, and takes a PSN for each. The count is in `msn`.
inline constexpr uint32_t kLongestRun = 16;

constexpr uint32_t PsnsOf(const Packet& request) {
  const bool read = OpcodeOf(request).kind == PacketKind::kReadRequest;
  return read ? std::clamp(request.msn, 1U, kLongestRun) : 1;
}

// An answer has in `msn` the PSN of the first packet that is yet to be seen. Its bitmaps tell of
// the packet that it names, in bit 0, and of those before that.
inline constexpr uint64_t kBitmapSize = 64;

// A congestion notice for a channel names this queue, which never exists.
inline constexpr uint32_t kNoQueue = 0;

// A "sequence" is a PSN that never wraps. The first leaves room for stale ones below it.
inline constexpr uint64_t kFirstSequence = uint64_t{kMask24} + 1;

constexpr uint64_t SequenceNear(uint64_t reference, uint32_t psn) {
  return reference + PsnAhead(psn, WrapPsn(reference));
}

}  // namespace fauxnic::datagram
