#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "core/fifo.h"
#include "nic_model/completion_queue.h"
#include "nic_model/nic.h"
#include "nic_model/queue_pair.h"
#include "nic_model/receive_queue.h"
#include "nic_model/xrc.h"
#include "sim/replay/step.h"

// A trace's objects in the model. Each keeps alive what it stands on, so that no order of
// destruction can harm. Their memory has addresses and no content, so a trace can touch nothing.
namespace fauxnic::replay::model {

// What stores have been seen, in all of a replay's memory.
struct Stores {
  uint64_t count = 0;
  Time last_lands_at{};
};

struct Context final : Resource, AddressSpace {
  Context(Nic& own_nic, uint64_t own_identity, Stores& all_stores)
      : nic(own_nic), salt(own_identity), stores(all_stores) {}

  size_t Read(std::span<const Transfer> transfers) override { return transfers.size(); }
  size_t Write(std::span<const Transfer> transfers) override { return transfers.size(); }
  bool gone() const override { return false; }
  bool has_content() const override { return false; }
  uint64_t identity() const override { return salt; }
  void OnStore(uint32_t /*key*/, uint32_t /*length*/, Time time) override {
    stores = {stores.count + 1, time};
  }

  Nic& nic;
  uint64_t salt;
  Stores& stores;
  std::multiset<HostId> addressed;  // By its address handles.
};

struct Domain final : Resource {
  explicit Domain(std::shared_ptr<Context> owner) : context(std::move(owner)), model{*context} {}

  std::shared_ptr<Context> context;
  ProtectionDomain model;
};

struct Xrcd final : Resource {
  explicit Xrcd(Nic& nic) : model(nic) {}

  XrcDomain model;
  uint32_t last_srq_number = 0;
};

struct Mr final : Resource {
  Mr(std::shared_ptr<Domain> owner, const Region& region)
      : domain(std::move(owner)), model(domain->context->nic, region) {}

  std::shared_ptr<Domain> domain;
  MemoryRegion model;
};

struct Mw final : Resource {
  Mw(std::shared_ptr<Domain> owner, WindowType type)
      : domain(std::move(owner)), model(domain->context->nic, domain->model, type) {}

  std::shared_ptr<Domain> domain;
  std::vector<std::shared_ptr<Resource>> regions;  // All that it may be bound to.
  MemoryWindow model;
};

struct Ah final : Resource {
  Ah(std::shared_ptr<Domain> owner, HostId host)
      : domain(std::move(owner)), listing(domain->context->addressed.insert(host)) {}
  Ah(const Ah&) = delete;
  Ah& operator=(const Ah&) = delete;
  ~Ah() override { domain->context->addressed.erase(listing); }

  std::shared_ptr<Domain> domain;
  std::multiset<HostId>::iterator listing;
  Route route;
};

// It never fills, since the replay takes completions in another order than the program did.
struct Cq final : Resource, CompletionRing {
  Cq(Nic& nic, std::function<void(const Cq&, const Completion&)> handler)
      : on_completion(std::move(handler)), model(nic, *this, nullptr, nullptr) {}

  bool Write(Time /*now*/, const Completion& completion) override {
    on_completion(*this, completion);
    return true;
  }
  void MarkOverrun() override {}
  bool TakeNotification(bool /*solicited*/) override { return false; }

  std::function<void(const Cq&, const Completion&)> on_completion;
  CompletionQueue model;
};

// It holds what the NIC has yet to read, and has room for whatever the trace posts.
template <typename Interface, typename Request>
class Ring : public Interface {
 public:
  uint32_t depth() const final { return UINT32_MAX; }
  void SetMode(PostingMode /*mode*/) final {}
  uint64_t cookie() const final { return 0; }

  // Its slot is used again, with whatever it held.
  Request& Add() {
    ++posted_;
    return unread_.Extend();
  }
  uint64_t posted() const { return posted_; }

  void Read(uint64_t position, Request& request) final {
    while (posted_ - unread_.size() < position) unread_.DropFront();  // A reset passed over it.
    std::swap(request, unread_.front());
    unread_.DropFront();
  }

 private:
  Fifo<Request> unread_;
  uint64_t posted_ = 0;
};

struct Receives final : Ring<ReceiveRing, ReceiveRequest> {
  uint64_t produced() const override { return posted(); }
};

struct Queues;

// A shared receive queue, or a queue pair's own.
struct Rq final : Resource {
  explicit Rq(std::shared_ptr<Domain> owner) : domain(std::move(owner)) {}

  std::shared_ptr<Domain> domain;
  Receives ring;
  ReceiveQueue model{domain->model, ring, [](AsyncEvent /*event*/) {}};
  std::shared_ptr<Xrcd> xrcd;
  std::shared_ptr<Cq> cq;
  std::optional<XrcDomain::Member> membership;
  std::weak_ptr<Queues> jfr;  // The one that gives it an address, if any.
};

// What a queue pair and a jetty have in common.
struct Queues : Resource {
  Queues() = default;
  Queues(const Queues&) = delete;
  Queues& operator=(const Queues&) = delete;

  virtual const QpId& id() const = 0;
  virtual bool ready_to_send() const = 0;
  virtual void RingSendDoorbell() = 0;  // For all up to `rung`.
  virtual void RingReceiveDoorbell() = 0;

  // These keep its Progress.
  virtual void Retire(uint64_t position) = 0;
  virtual void RetireAll() = 0;

  Nic* nic = nullptr;
  NodePtr::weak_type node;
  ProgressPtr progress;
  std::function<void(Queues&)> on_destruction;
  uint64_t rung = 0;

  std::shared_ptr<Domain> domain;
  std::shared_ptr<Rq> receives;
  Ring<SendRing, SendRequest> sends;

  struct Message {
    uint64_t line = 0;
    uint64_t srq = 0;
  };
  std::map<uint64_t, Message> messages;  // Those with Step::srq that aren't over, by position.
};

struct Qp final : Queues {
  ~Qp() override {
    for (const IpAddress& group : groups) nic->Leave(group, *model);
    on_destruction(*this);
  }

  const QpId& id() const override { return model->id(); }
  bool ready_to_send() const override { return model->state() >= QpState::kReadyToSend; }
  void RingSendDoorbell() override { model->RingSendDoorbell(rung, nic->simulation().now()); }
  void RingReceiveDoorbell() override { model->RingReceiveDoorbell(); }
  void Retire(uint64_t /*position*/) override { ++progress->retired; }
  void RetireAll() override { progress->retired = sends.posted(); }

  ConnectionSettings settings;
  std::set<IpAddress> groups;

  std::shared_ptr<Xrcd> xrcd;
  std::shared_ptr<Cq> send_cq;
  std::shared_ptr<Cq> receive_cq;
  std::unique_ptr<QueuePair> model;
};

}  // namespace fauxnic::replay::model
