#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include <infiniband/verbs.h>

#include "nic_model/completion_queue.h"
#include "nic_model/native_rings.h"
#include "nic_model/nic.h"
#include "nic_model/queue_pair.h"
#include "nic_model/receive_queue.h"
#include "nic_model/xrc.h"
#include "verbs_shim/channel/protocol.h"
#include "verbs_shim/driver/arena.h"
#include "verbs_shim/driver/device.h"
#include "verbs_shim/driver/event_socket.h"

// The verbs objects: each is a part of the model, with what it needs to serve a program. Members
// are in the order of their dependence, and those that refer to their siblings come last.
namespace fauxnic::driver {

// A protection domain, or a parent domain that stands for one.
struct Domain {
  const Domain& root() const { return protecting ? *protecting : *this; }
  const ProtectionDomain& model() const { return root().own; }

  Quota::Share share;
  std::shared_ptr<Domain> protecting;
  ProtectionDomain own;
  channel::Handle handle = channel::kNoHandle;
};

struct DeviceMemory {
  Quota::Share share;
  uint64_t address;
  uint64_t length;
};

struct Registration {
  Quota::Share share;
  std::shared_ptr<Domain> domain;
  std::shared_ptr<DeviceMemory> device_memory;
  MemoryRegion model;
};

struct Window {
  Quota::Share share;
  std::shared_ptr<Domain> domain;
  MemoryWindow model;
};

struct Qp;

// It belongs to the device, and lasts while any context has it open.
struct Xrcd {
  Quota::Share share;
  UniqueFd file;  // Keeps its inode's number from being reused.
  XrcDomain model;
  std::map<uint32_t, std::weak_ptr<Qp>> targets = {};  // By number.
};

struct XrcdHandle {
  std::shared_ptr<Xrcd> xrcd;
};

struct AddressHandle {
  Quota::Share share;
  std::shared_ptr<Domain> domain;
};

struct Cq {
  Quota::Share share;
  std::shared_ptr<Domain> parent_domain;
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
  ReceiveQueue model{domain->model(), ring, async_events.Handler()};

  // For XRC.
  std::shared_ptr<XrcdHandle> xrcd = nullptr;
  std::shared_ptr<Cq> cq = nullptr;
  std::optional<XrcDomain::Member> membership = std::nullopt;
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

struct QpQueues {
  std::shared_ptr<Domain> domain;
  std::shared_ptr<Cq> send_cq;
  std::shared_ptr<Cq> receive_cq;
  std::shared_ptr<Rq> receives;
  Arena::Block send_memory;
  NativeSendRing send_ring;
};

// A receiving XRC queue pair has a domain in place of queues, and may have handles in many
// contexts.
struct Qp {
  Qp(Device& owner, Quota::Share taken, ibv_qp_type kind, const ibv_qp_cap& capacities);
  ~Qp();
  Qp(const Qp&) = delete;
  Qp& operator=(const Qp&) = delete;

  void OnEvent(AsyncEvent event);

  Device& device;
  Quota::Share share;
  ibv_qp_type type;
  ibv_qp_attr attributes;
  std::unique_ptr<QpQueues> queues;
  std::shared_ptr<Xrcd> xrcd;
  std::vector<EventSource*> listeners;
  std::map<IpAddress, Quota::Share> groups;
  std::unique_ptr<QueuePair> model;
};

struct QpHandle {
  QpHandle(std::shared_ptr<Qp> named, std::shared_ptr<XrcdHandle> domain, EventSource events);
  ~QpHandle() { Release(); }
  QpHandle(const QpHandle&) = delete;
  QpHandle& operator=(const QpHandle&) = delete;

  // No event follows this.
  void Release();

  std::shared_ptr<XrcdHandle> xrcd;
  EventSource async_events;
  std::shared_ptr<Qp> qp;
};

}  // namespace fauxnic::driver
