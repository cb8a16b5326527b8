#pragma once

#include <memory>

#include <infiniband/verbs.h>

#include "nic_model/completion_queue.h"
#include "nic_model/native_rings.h"
#include "nic_model/nic.h"
#include "nic_model/queue_pair.h"
#include "nic_model/receive_queue.h"
#include "verbs_shim/driver/arena.h"
#include "verbs_shim/driver/device.h"
#include "verbs_shim/driver/event_socket.h"

// The verbs objects: each is a part of the model, with what it needs to serve a program. Members
// are in the order of their dependence, and those that refer to their siblings come last.
namespace fauxnic::driver {

struct Domain {
  Quota::Share share;
  ProtectionDomain model;
};

struct Registration {
  Quota::Share share;
  std::shared_ptr<Domain> domain;
  MemoryRegion model;
};

struct AddressHandle {
  Quota::Share share;
  std::shared_ptr<Domain> domain;
};

struct Cq {
  Quota::Share share;
  EventSource completion_events;
  EventSource async_events;
  Arena::Block memory;
  NativeCompletionRing ring;
  Nic& nic;
  CompletionQueue model{nic, ring, [this] { completion_events.Raise(); }, async_events.Handler()};
};

// A shared receive queue, or a queue pair's own.
struct Rq {
  Quota::Share share;
  std::shared_ptr<Domain> domain;
  EventSource async_events;
  Arena::Block memory;
  WorkRingShape shape;
  NativeReceiveRing ring{memory.get(), shape};
  ReceiveQueue model{domain->model, ring, async_events.Handler()};
};

struct RateEntry {
  Quota::Share share;
  RateTable::Reference model;
};

// A node or a leaf of a scheduling tree. Queue pairs hold only its group, so they never keep it
// from being destroyed.
struct Element {
  std::shared_ptr<Element> parent;
  bool leaf;
  std::shared_ptr<Group> model;
};

struct Qp {
  void OnEvent(AsyncEvent event) {
    if (event != AsyncEvent::kSendQueueDrained || attributes.en_sqd_async_notify != 0) {
      async_events.Raise(static_cast<uint32_t>(event));
    }
  }

  Quota::Share share;
  Service service;
  std::shared_ptr<Domain> domain;
  std::shared_ptr<Cq> send_cq;
  std::shared_ptr<Cq> receive_cq;
  std::shared_ptr<Rq> receives;
  EventSource async_events;
  ibv_qp_attr attributes;
  Arena::Block send_memory;
  NativeSendRing send_ring;
  std::unique_ptr<QueuePair> model = nullptr;
};

}  // namespace fauxnic::driver
