#pragma once

#include <pthread.h>
#include <urma_api.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "nic_model/abi/urma.h"
#include "verbs_shim/channel/urma.h"
#include "verbs_shim/preload/destruction.h"
#include "verbs_shim/preload/objects.h"

// The library's objects. Each is the public structure that the program is given, and then more.
namespace fauxnic::urma {

struct Context : urma_context_t {
  // Its objects count themselves, since it can't be deleted before them.
  void Hold() { ++ref.atomic_cnt; }
  void Release() { --ref.atomic_cnt; }

  shim::Context* link = nullptr;
  channel::Handle domain = channel::kNoHandle;  // URMA shows none, so each context has one.
};

inline Context& Own(urma_context_t* object) { return static_cast<Context&>(*object); }
inline shim::Context& LinkOf(urma_context_t* context) { return *Own(context).link; }
shim::Context& LinkOf(const auto* object) { return LinkOf(object->urma_ctx); }
channel::Handle HandleOf(const auto* object) {
  return static_cast<channel::Handle>(object->handle);
}

inline urma_jetty_id_t IdOf(const urma_context_t& context, uint32_t number) {
  return {.eid = context.eid, .uasid = context.uasid, .id = number};
}

// The events of one object. The fabric's asynchronous ones name it by this one's address.
struct Events {
  // For a deletion that mustn't wait.
  int CheckAcknowledged() const {
    return unacknowledged == 0 ? 0
                               : shim::Result(EAGAIN, "its events have not all been acknowledged");
  }

  // For a work queue, which has only asynchronous events.
  template <typename Command>
  int Destroy(const auto* queue, abi::Verb verb, bool non_blocking) {
    if (const int error = non_blocking ? CheckAcknowledged() : 0) return error;
    return shim::DestroyWithEvents<Command>(LinkOf(queue), HandleOf(queue),
                                            std::array{queue->urma_ctx->async_fd},
                                            {verb, mutex, changed, async_acknowledged});
  }

  void* object;
  urma_async_event_type_t error_event;
  pthread_mutex_t& mutex;
  pthread_cond_t& changed;
  uint32_t& async_acknowledged;
  std::atomic<uint32_t> unacknowledged = 0;
};

template <typename Public>
Events EventsOf(Public& object, urma_async_event_type_t error_event) {
  return {&object, error_event, object.event_mutex, object.event_cond, object.async_events_acked};
}

struct Jfce : urma_jfce_t {
  channel::Handle channel = channel::kNoHandle;
};

struct Jfc : urma_jfc_t {
  // Removes the records of a queue that is deleted or reset, as hardware's drivers do. `queue` is a
  // SendQueue or a Jfr.
  void Purge(uint32_t number, const void* queue);

  shim::Context* link = nullptr;
  std::mutex mutex;
  abi::CompletionRing ring;
  Events events = EventsOf<urma_jfc_t>(*this, URMA_EVENT_JFC_ERR);
};

// A JFS, or the sending side of a jetty.
struct SendQueue : shim::WorkQueue {
  abi::SendEntry& EntryAt(uint64_t position) const {
    return *reinterpret_cast<abi::SendEntry*>(ring.slot(position));
  }
  // With its JFC locked. Each of the requests before `position` is over.
  void FreeBefore(uint64_t position);
  const char* kind() const { return is_jetty ? "jetty" : "JFS"; }
  void Sign(urma_cr_t& record) const {
    record.flag.bs.jetty = is_jetty ? 1 : 0;
    record.local_id = number;
    record.user_data = reinterpret_cast<uintptr_t>(owner);
  }

  void* owner;
  const urma_jfs_cfg_t& cfg;
  bool is_jetty;
  Events events;
  shim::Context* link = nullptr;
  channel::Handle handle = channel::kNoHandle;
  uint32_t number = 0;
  abi::urma::SendExtensions extensions = {};
  uint64_t signalled_until = 0;  // One past the latest entry that was.

  // By slot, if records may overtake: those that have, while the slots before them are still taken.
  std::vector<bool> polled_early = {};

  // The requests that have been taken back from the NIC, and not yet handed to the program.
  std::atomic<bool> marker_polled = false;
  uint64_t unhandled_from = 0;
  uint64_t unhandled_until = 0;
};

struct Jfs : urma_jfs_t {
  SendQueue sends{{}, this, jfs_cfg, false, EventsOf<urma_jfs_t>(*this, URMA_EVENT_JFS_ERR)};
};

struct Jetty : urma_jetty_t {
  Jfc& receive_jfc() const {
    const auto& [jfr, jfc] = jetty_cfg.shared;
    return static_cast<Jfc&>(jfc != nullptr ? *jfc : *jfr->jfr_cfg.jfc);
  }

  SendQueue sends{
      {}, this, jetty_cfg.jfs_cfg, true, EventsOf<urma_jetty_t>(*this, URMA_EVENT_JETTY_ERR)};
};

struct Jfr : urma_jfr_t {
  shim::WorkQueue receives;
  Events events = EventsOf<urma_jfr_t>(*this, URMA_EVENT_JFR_ERR);
  std::mutex jetties_mutex;
  std::unordered_map<uint32_t, urma_jetty_t*> jetties;  // Those that share it, by number.
};

struct Target : urma_target_jetty_t {
  uint32_t token = 0;
  std::atomic<uint32_t> bindings = 0;
};

struct Segment : urma_target_seg_t {
  uint32_t token = 0;
  bool imported = false;
};

inline Jfce& Own(urma_jfce_t* object) { return static_cast<Jfce&>(*object); }
inline Jfc& Own(urma_jfc_t* object) { return static_cast<Jfc&>(*object); }
inline Jfs& Own(urma_jfs_t* object) { return static_cast<Jfs&>(*object); }
inline Jfr& Own(urma_jfr_t* object) { return static_cast<Jfr&>(*object); }
inline Jetty& Own(urma_jetty_t* object) { return static_cast<Jetty&>(*object); }
inline Target& Own(urma_target_jetty_t* object) { return static_cast<Target&>(*object); }
inline Segment& Own(urma_target_seg_t* object) { return static_cast<Segment&>(*object); }

// Hands a new object to the program.
template <typename Object>
Object* Adopt(urma_context_t* context, Object* object) {
  object->urma_ctx = context;
  Own(context).Hold();
  return object;
}

template <typename Object>
urma_status_t Free(Object& object) {
  Own(object.urma_ctx).Release();
  delete &object;
  return URMA_SUCCESS;
}

}  // namespace fauxnic::urma
