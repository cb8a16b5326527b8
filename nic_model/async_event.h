#pragma once

#include <cstdint>
#include <functional>

namespace fauxnic {

// The numbers are those of `ibv_event_type`.
enum class AsyncEvent : uint8_t {
  kCompletionQueueError = 0,
  kQpFatal = 1,
  kQpInvalidRequest = 2,
  kQpAccessViolation = 3,
  kCommunicationEstablished = 4,
  kSendQueueDrained = 5,
  kDeviceFatal = 8,
  kPortActive = 9,
  kPortError = 10,
  kReceiveLimitReached = 15,
  kLastReceiveReached = 16,
};

using AsyncEventHandler = std::function<void(AsyncEvent)>;

}  // namespace fauxnic
