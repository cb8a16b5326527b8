#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/units.h"
#include "transport/work.h"

// How the NIC's queues reach a host's rings. Each ring format is a codec behind these interfaces.
namespace fauxnic {

enum class PostingMode : uint8_t { kClosed, kOpen, kFlushing };

class WorkRing {
 public:
  virtual ~WorkRing() = default;

  virtual uint32_t depth() const = 0;

  // Tells the host what posting will do now.
  virtual void SetMode(PostingMode mode) = 0;

  // What the host calls this ring. Completions carry it.
  virtual uint64_t cookie() const = 0;
};

class SendRing : public WorkRing {
 public:
  // Overwrites `request`. An entry that makes no sense comes out marked as malformed.
  virtual void Read(uint64_t position, SendRequest& request) = 0;

  // The payload of a request with one segment, if by now the host has copied it into the ring.
  virtual std::span<const std::byte> EnclosureOf(uint64_t /*position*/, uint64_t /*length*/) const {
    return {};
  }

  // For a host that checks its use of buffers.
  virtual void BeforeLanding(uint64_t /*position*/, const SendRequest& /*read*/) {}
  virtual void OnRetired(uint64_t /*position*/, const SendRequest& /*request*/) {}
};

class ReceiveRing : public WorkRing {
 public:
  // As the host claims it, so not to be trusted.
  virtual uint64_t produced() const = 0;

  virtual void Read(uint64_t position, ReceiveRequest& request) = 0;
};

// A jetty can end its completions with one that belongs to no request. Its position is that of the
// first request that was never begun.
enum class Marker : uint8_t { kNone, kSuspended, kFlushed };

struct Completion {
  uint64_t id = 0;
  uint64_t queue = 0;     // The work ring's cookie.
  uint64_t position = 0;  // One past the request's own.
  uint64_t freed =
      0;  // Of a send: how many are over by now. Out of order, that isn't its position.
  uint64_t tag = 0;
  uint32_t qp = 0;
  bool receive = false;
  bool datagram = false;
  Marker marker = Marker::kNone;
  uint32_t vendor_error = 0;
  Arrival detail;  // A send uses its status, failure, operation and length.
};

class CompletionRing {
 public:
  virtual ~CompletionRing() = default;

  // Returns false if the ring is full.
  virtual bool Write(Time now, const Completion& completion) = 0;
  virtual void MarkOverrun() = 0;

  // Whether the host asked to hear of the entry just written. A yes uses up the request.
  virtual bool TakeNotification(bool solicited) = 0;
};

}  // namespace fauxnic
