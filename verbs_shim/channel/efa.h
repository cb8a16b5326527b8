#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "nic_model/abi/efa.h"
#include "nic_model/abi/rings.h"
#include "verbs_shim/channel/protocol.h"

// The commands of an EFA device, and the memory that its queues share with libefa and the shim.
// Domains, regions and completion channels use the ordinary commands.
namespace fauxnic::channel::efa {

inline constexpr uint32_t kMinSendDepth = 16;
inline constexpr uint32_t kMaxDepth = 1 << 15;  // The doorbells count in 16 bits.
inline constexpr uint32_t kMaxReceiveSegments = 3;
inline constexpr uint32_t kMaxSendSize = 8928;
inline constexpr uint32_t kMaxRdmaSize = 1 << 30;

// libefa maps each ring and each page of doorbells by itself.
inline constexpr size_t kPageSize = 4096;
constexpr size_t WholePages(size_t size) { return (size + kPageSize - 1) / kPageSize * kPageSize; }

// A store to a doorbell register can't wake the fabric or tell it the time. So libefa's registers
// only tell the shim, which goes on as it does for its own rings, through these headers.
struct CqPage {
  uint32_t doorbell;
  abi::CompletionRingHeader header;
};

struct QpPage {
  uint32_t send_doorbell;
  uint32_t receive_doorbell;
  abi::WorkRingHeader sends;
  abi::WorkRingHeader receives;
};

// A CQ's memory is its page, and then its entries.
constexpr size_t CqMemorySize(uint32_t depth, uint32_t entry_size) {
  return kPageSize + WholePages(size_t{depth} * entry_size);
}

// A queue pair's is its page, its two rings, and the shim's notes. A note has what EFA's entry
// lacks, such as the program's own ID for it, and is found by that entry's `request`.
class QpMemory {
 public:
  QpMemory() = default;
  // Both depths count entries, and are powers of two.
  QpMemory(std::byte* start, uint32_t send_depth, uint32_t receive_depth)
      : start_(start), send_depth_(send_depth), receive_depth_(receive_depth) {}

  uint32_t send_depth() const { return send_depth_; }
  uint32_t receive_depth() const { return receive_depth_; }

  static constexpr size_t kSendRing = kPageSize;
  size_t receive_ring() const {
    return kSendRing + WholePages(send_depth_ * sizeof(abi::efa::SendEntry));
  }
  size_t receive_ring_size() const {
    return WholePages(receive_depth_ * sizeof(abi::efa::ReceiveEntry));
  }
  size_t size() const { return WholePages(receive_notes() + (receive_depth_ * sizeof(uint64_t))); }

  QpPage& page() const { return *reinterpret_cast<QpPage*>(start_); }
  abi::efa::SendEntry& send(uint64_t position) const {
    return At<abi::efa::SendEntry>(kSendRing, position, send_depth_);
  }
  abi::efa::ReceiveEntry& receive(uint64_t position) const {
    return At<abi::efa::ReceiveEntry>(receive_ring(), position, receive_depth_);
  }
  abi::SendEntry& send_note(uint16_t request) const {
    return At<abi::SendEntry>(send_notes(), request, send_depth_);
  }
  uint64_t& receive_id(uint16_t request) const {
    return At<uint64_t>(receive_notes(), request, receive_depth_);
  }

 private:
  size_t send_notes() const { return receive_ring() + receive_ring_size(); }
  size_t receive_notes() const { return send_notes() + (send_depth_ * sizeof(abi::SendEntry)); }

  template <typename T>
  T& At(size_t offset, uint64_t index, uint32_t count) const {
    return reinterpret_cast<T*>(start_ + offset)[index & (count - 1)];
  }

  std::byte* start_ = nullptr;
  uint32_t send_depth_ = 0;
  uint32_t receive_depth_ = 0;
};

struct CreateAddress {
  static constexpr CommandType kType = DialectCommand(0);
  Handle domain;
  std::array<uint8_t, 16> gid;
  struct Reply {
    Handle handle;
    uint32_t number;
  };
};
using DestroyAddress = Destroy<DialectCommand(1)>;

// `memory` is an offset in the arena.
struct CreateCq {
  static constexpr CommandType kType = DialectCommand(2);
  uint32_t depth;
  uint32_t entry_size;
  Handle channel;
  uint32_t shows_sources;  // The GIDs of unknown senders.
  uint64_t element;
  struct Reply {
    Handle handle;
    uint64_t memory;
  };
};
using DestroyCq = DestroyWithEvents<DialectCommand(3)>;

struct CreateQp {
  static constexpr CommandType kType = DialectCommand(4);
  uint32_t type;  // IBV_QPT_UD, or IBV_QPT_DRIVER for SRD.
  Handle domain;
  Handle send_cq;
  Handle receive_cq;
  ibv_qp_cap capacities;
  uint32_t receive_depth;  // In entries, of which a request may take several.
  uint64_t element;
  struct Reply {
    Handle handle;
    uint32_t number;
    uint64_t memory;
  };
};

struct ModifyQp : channel::ModifyQp {
  static constexpr CommandType kType = DialectCommand(5);
};

struct QueryQp : channel::QueryQp {
  static constexpr CommandType kType = DialectCommand(6);
};
using DestroyQp = DestroyWithEvents<DialectCommand(7)>;

}  // namespace fauxnic::channel::efa
