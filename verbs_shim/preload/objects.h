#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include <infiniband/verbs.h>

#include "nic_model/abi/rings.h"
#include "verbs_shim/hook/library_layout.h"
#include "verbs_shim/preload/context.h"

// The shim's verbs objects. Each starts with the public structure that the program is given.
namespace fauxnic::shim {

template <typename Object, typename Public>
Object& Own(Public* verbs) {
  return *reinterpret_cast<Object*>(verbs);
}

template <typename T>
uint64_t Cookie(T& object) {
  return reinterpret_cast<uint64_t>(&object);
}

// A slot is taken from its post until a completion at or after it has been polled.
struct WorkQueue {
  // Returns false if the ring can't be mapped.
  bool Map(Context& context, uint64_t offset, uint32_t depth, uint32_t segments, size_t stride) {
    std::byte* const memory = context.RingAt(offset);
    ring = {memory, depth, stride};
    max_segments = segments;
    checker = context.checker();
    return memory != nullptr;
  }

  // Its requests will never complete.
  void Forget(Context& context) const {
    if (context.inherited()) return;
    context.courier.Forget(*this);
    if (checker != nullptr) checker->OnEmptied(ring.header());
  }

  bool HasRoomAt(uint64_t position) const {
    return position - freed.load(std::memory_order_acquire) < ring.depth();
  }

  abi::WorkRing ring;
  uint32_t max_segments = 0;
  channel::Checker* checker = nullptr;
  std::mutex mutex;
  uint64_t produced = 0;
  std::atomic<uint64_t> freed = 0;
};

// The public structure has no room for a handle.
struct XrcDomain : WithPrivateFields<ibv_xrcd> {
  channel::Handle handle = channel::kNoHandle;
};

struct AddressHandle : WithPrivateFields<ibv_ah> {
  abi::AddressVector vector{};
};

struct CompletionQueue : WithPrivateFields<ibv_cq_ex> {
  // Removes a queue pair's completions when it is reset or destroyed, as hardware's drivers do.
  void Purge(uint32_t qp);
  // The same for a shared receive queue.
  void Purge(const WorkQueue& queue);

  Context* context = nullptr;
  std::mutex mutex;
  std::mutex arming_mutex;   // Apart, since a program may arm in the middle of an extended poll.
  abi::CompletionRing ring;  // Changes only under both.
  ibv_wc current{};          // Between ibv_start_poll and ibv_end_poll.
  int64_t current_at_ps = 0;
  uint64_t clock_khz = 0;  // If it gives timestamps.
};

struct SharedReceiveQueue : WithPrivateFields<ibv_srq> {
  Context* context = nullptr;
  WorkQueue queue;
  CompletionQueue* xrc_cq = nullptr;
  uint32_t xrc_number = 0;
};

struct QueuePair : WithPrivateFields<ibv_qp_ex> {
  // The receiving end of an XRC connection has neither rings nor completion queues.
  bool has_queues() const { return verbs.qp_base.qp_type != IBV_QPT_XRC_RECV; }

  Context* context = nullptr;
  WorkQueue sends;
  WorkQueue receives;
  uint32_t max_inline = 0;
  bool signal_all = false;

  // The send entries that are written but not yet rung, and the first error among them.
  uint64_t building = 0;
  int build_error = 0;
  const char* build_cause = nullptr;
  uint64_t signalled_until = 0;  // One past the latest entry that was.
};

}  // namespace fauxnic::shim
