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
    return memory != nullptr;
  }

  bool HasRoomAt(uint64_t position) const {
    return position - freed.load(std::memory_order_acquire) < ring.depth();
  }

  abi::WorkRing ring;
  uint32_t max_segments = 0;
  std::mutex mutex;
  uint64_t produced = 0;
  std::atomic<uint64_t> freed = 0;
};

struct AddressHandle : WithPrivateFields<ibv_ah> {
  abi::AddressVector vector{};
};

struct CompletionQueue : WithPrivateFields<ibv_cq_ex> {
  // Removes a queue pair's completions when it is reset or destroyed, as hardware's drivers do.
  void Purge(uint32_t qp);

  Context* context = nullptr;
  std::mutex mutex;
  std::mutex arming_mutex;   // Apart, since a program may arm in the middle of an extended poll.
  abi::CompletionRing ring;  // Changes only under both.
  ibv_wc current{};          // Between ibv_start_poll and ibv_end_poll.
};

struct SharedReceiveQueue : WithPrivateFields<ibv_srq> {
  Context* context = nullptr;
  WorkQueue queue;
};

struct QueuePair : WithPrivateFields<ibv_qp_ex> {
  Context* context = nullptr;
  WorkQueue sends;
  WorkQueue receives;
  uint32_t max_inline = 0;
  bool signal_all = false;

  // The send entries that are written but not yet rung, and the first error among them.
  uint64_t building = 0;
  int build_error = 0;
};

}  // namespace fauxnic::shim
