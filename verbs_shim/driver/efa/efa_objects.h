#pragma once

#include <memory>

#include <infiniband/verbs.h>

#include "nic_model/jetty/jetty.h"
#include "verbs_shim/driver/efa/address_book.h"
#include "verbs_shim/driver/efa/completion_ring.h"
#include "verbs_shim/driver/efa/work_rings.h"
#include "verbs_shim/driver/objects.h"

// EFA's objects. Members are in the order of their dependence.
namespace fauxnic::driver::efa {

// A protection domain that has address handles or queue pairs.
struct AddressedDomain {
  std::shared_ptr<Domain> domain;
  AddressBook addresses = {};
};

struct Address {
  Quota::Share share;
  std::shared_ptr<AddressedDomain> domain;
  AddressBook::Entry entry;
};

struct Cq {
  Quota::Share share;
  EventSource completion_events;
  EventSource async_events;
  Arena::Block memory;
  CompletionEntries ring;
  Nic& nic;
  CompletionQueue model{nic, ring, [this] { completion_events.Raise(); }, async_events.Handler()};
};

// A jetty, and a JFR that is its alone.
class Qp {
 public:
  struct Parts {
    Quota::Share share;
    std::shared_ptr<AddressedDomain> domain;
    std::shared_ptr<Cq> send_cq;
    std::shared_ptr<Cq> receive_cq;
    EventSource async_events;
    Arena::Block memory;
  };

  Qp(Device& device, Parts parts, const channel::efa::CreateQp& shape, uint32_t number);

  // A failure changes nothing.
  absl::Status Modify(const ibv_qp_attr& change, uint32_t mask);
  ibv_qp_attr attributes() const;

  const Parts& parts() const { return parts_; }
  EventSource& async_events() { return parts_.async_events; }
  SendEntries& send_ring() { return send_ring_; }
  Jetty& jetty() { return jetty_; }
  const Jetty& jetty() const { return jetty_; }
  uint64_t receives_posted() const { return receives_.Available(); }

 private:
  Device& device_;
  Parts parts_;
  ibv_qp_type type_;
  ibv_qp_attr attributes_;
  SendEntries send_ring_;
  ReceiveEntries receive_ring_;
  ReceiveQueue receives_;
  Jfr jfr_;
  Jetty jetty_;
};

}  // namespace fauxnic::driver::efa
