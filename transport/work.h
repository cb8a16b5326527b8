#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/decisions.h"
#include "core/packet.h"
#include "core/work_status.h"

// Work requests as the transport sees them, and the queues that it takes them from.
namespace fauxnic {

enum class Operation : uint8_t {
  kSend,
  kWrite,
  kRead,
  kCompareSwap,
  kFetchAdd,
  kAtomicWrite,
  kBind,
  kInvalidate,
};

constexpr bool IsAtomic(Operation operation) {
  return operation == Operation::kCompareSwap || operation == Operation::kFetchAdd;
}

// Reads and atomics bring data back.
constexpr bool Fetches(Operation operation) {
  return operation == Operation::kRead || IsAtomic(operation);
}

// These get a response of their own, for which no ACK can stand, and count against the read depth.
constexpr bool AwaitsResponse(Operation operation) {
  return Fetches(operation) || operation == Operation::kAtomicWrite;
}

// These change the NIC's own keys, and send nothing.
constexpr bool IsLocal(Operation operation) { return operation >= Operation::kBind; }

inline constexpr uint32_t kAtomicSize = 8;

// What a fetch-and-add does with its operand. Only a jetty's can do other than add.
enum class Combining : uint8_t { kAdd, kSwap, kAnd, kOr, kXor };

// When a jetty's request may take effect. A strong one waits for the relaxed and strong ones before
// it. The numbers are those of `urma_place_order`.
enum class Placing : uint8_t { kUnordered, kRelaxed, kStrong };

// Why a jetty's request failed, where its status has more than one cause.
enum class Failure : uint8_t {
  kAsItsStatus,
  kNoSuchQueue,      // Under kRemoteOperation. The target is absent, or in no state to receive.
  kUnknownPeer,      // Under kRemoteOperation.
  kWrongQueueToken,  // Under kRemoteAccess.
  kReceiveTooShort,  // Under kRemoteInvalidRequest.
  kNeverAnswered,    // Under kRetriesExceeded. Nothing has ever come from that host.
};

struct Segment {
  uint64_t address = 0;
  uint32_t length = 0;
  uint32_t key = 0;
};

struct DatagramTarget {
  Route route;
  uint32_t qp = 0;
  uint32_t queue_key = 0;  // Or a token.
};

// Opens a memory window on a part of a region.
struct WindowBinding {
  uint64_t address = 0;
  uint64_t length = 0;
  uint32_t region_key = 0;
  uint8_t rights = 0;  // The bits of an AccessRights.
  bool zero_based = false;
};

struct SendRequest {
  uint64_t id = 0;
  uint64_t tag = 0;  // For observers: where the request came from.
  Operation operation = Operation::kSend;
  bool signalled = false;
  bool solicited = false;
  bool fenced = false;
  bool invalidates = false;  // A send that takes `remote_key` out of use at its target.
  bool malformed = false;    // Its entry made no sense; it fails when its turn comes.
  Placing placing = Placing::kUnordered;
  bool completes_in_order = false;    // Though its jetty's others may not.
  std::optional<uint64_t> immediate;  // Only a jetty sends more than 32 bits.
  Doom doom;
  uint32_t tributary = 0;  // The serial number of one of its jetty's, or 0.

  // The local data is in one or the other.
  std::vector<Segment> segments;
  std::vector<std::byte> inline_data;
  uint64_t length = 0;

  uint64_t remote_address = 0;
  uint32_t remote_key = 0;  // Of a local operation: the window's, after a bind.
  uint32_t remote_srq = 0;  // Under XRC.
  uint64_t swap_or_add = 0;
  uint64_t compare = 0;
  Combining combining = Combining::kAdd;
  DatagramTarget datagram;  // A jetty needs only the destination of its route.
  WindowBinding binding;
  const char* defect = nullptr;  // What is wrong with a malformed one, if its ring can tell.
};

struct PostedRequest {
  SendRequest request;
  uint64_t position = 0;  // In its ring.
  Time posted_at{};
};

struct ReceiveRequest {
  uint64_t id = 0;
  bool malformed = false;
  std::vector<Segment> segments;
  uint64_t length = 0;
  uint64_t position = 0;  // In its ring.
  Doom doom = {};
};

// How a receive request was used.
struct Arrival {
  WorkStatus status = WorkStatus::kSuccess;
  Operation operation = Operation::kSend;
  bool solicited = false;
  bool over_ipv4 = false;
  uint32_t length = 0;
  uint32_t source_qp = 0;
  std::optional<uint64_t> immediate = std::nullopt;
  uint32_t invalidated_key = 0;  // No window has the key 0.
  HostId source_host = 0;        // These two are for jetties.
  Failure failure = Failure::kAsItsStatus;
};

// Requests are numbered in the order posted, and retire in that order.
class SendWork {
 public:
  virtual ~SendWork() = default;

  // The number of the oldest request that has not retired.
  virtual uint64_t oldest() const = 0;

  // Null if the request isn't there yet. The pointer lasts until the transport returns.
  virtual const SendRequest* Find(uint64_t number) = 0;

  virtual void RetireOldest(WorkStatus status) = 0;
  // The first bytes that a read has fetched are about to be stored.
  virtual void BeforeLanding(uint64_t /*number*/) {}
};

class ReceiveWork {
 public:
  virtual ~ReceiveWork() = default;

  // Takes the next posted request for an incoming message, if there is one.
  virtual bool Claim() = 0;
  virtual const ReceiveRequest& newest_claim() const = 0;

  virtual void CompleteOldestClaim(const Arrival& arrival) = 0;
};

}  // namespace fauxnic
