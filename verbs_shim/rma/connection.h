#pragma once

#include <cstdint>
#include <memory>

#include <fauxnic/rma_endpoint.h>
#include <infiniband/verbs.h>

namespace fauxnic::rma {

template <auto Destroy>
struct Destroyer {
  void operator()(auto* object) const { Destroy(object); }
};
template <typename T, auto Destroy>
using Owned = std::unique_ptr<T, Destroyer<Destroy>>;

// The first GID for RoCEv2 over IPv4, since the ones before it are often link-local.
uint8_t DefaultGidIndex(ibv_context* context, uint8_t port);

// As in ibv_modify_qp.
struct Tuning {
  int remote_access = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
  uint8_t timeout = 14;  // 67 ms.
  uint8_t retry_cnt = 7;
  uint8_t rnr_retry = 7;       // For ever.
  uint8_t min_rnr_timer = 12;  // 0.64 ms.
};

// An RC queue pair with one CQ, and its way to ready-to-send.
class Connection {
 public:
  // Each operation of `options.depth` may take `requests_each` places in the send queue.
  Connection(ibv_pd* domain, const Endpoint::Options& options, uint32_t requests_each,
             const Tuning& tuning = {});

  void Connect(const Address& peer);

  const Address& address() const { return address_; }
  bool connected() const { return connected_; }
  uint32_t max_message_size() const { return port_.max_msg_sz; }
  ibv_qp* qp() const { return qp_.get(); }
  ibv_cq* cq() const { return cq_.get(); }

 private:
  void Modify(ibv_qp_attr attributes, int mask) const;

  Tuning tuning_;
  uint8_t port_number_;
  ibv_port_attr port_{};
  uint8_t gid_index_ = 0;
  Address address_;
  bool connected_ = false;
  Owned<ibv_cq, ibv_destroy_cq> cq_;
  Owned<ibv_qp, ibv_destroy_qp> qp_;
};

}  // namespace fauxnic::rma
