#include "verbs_shim/rma/connection.h"

#include <netinet/in.h>

#include <algorithm>
#include <bit>
#include <string>

#include "verbs_shim/rma/errors.h"

namespace fauxnic::rma {
namespace {

constexpr uint8_t kHopLimit = 64;

}  // namespace

uint8_t DefaultGidIndex(ibv_context* context, uint8_t port) {
  ibv_port_attr attributes{};
  Check(ibv_query_port(context, port, &attributes), "ibv_query_port");
  for (int index = 0; index < std::min(attributes.gid_tbl_len, UINT8_MAX + 1); ++index) {
    ibv_gid_entry entry{};
    if (ibv_query_gid_ex(context, port, index, &entry, 0) != 0) continue;
    const auto address = std::bit_cast<in6_addr>(entry.gid);
    if (entry.gid_type == IBV_GID_TYPE_ROCE_V2 && IN6_IS_ADDR_V4MAPPED(&address)) return index;
  }
  return 0;
}

Connection::Connection(ibv_pd* domain, const Endpoint::Options& options, uint32_t requests_each,
                       const Tuning& tuning)
    : tuning_(tuning), port_number_(options.port) {
  if (domain == nullptr) Refuse("an endpoint needs a protection domain, not null");
  ibv_context* const context = domain->context;
  ibv_device_attr device{};
  Check(ibv_query_device(context, &device), "ibv_query_device");
  // A failure completes every request and every receive.
  const uint32_t completions_each = requests_each + 1;
  const uint32_t max_depth =
      std::min(device.max_qp_wr / requests_each, device.max_cqe / completions_each);
  if (options.depth == 0 || options.depth > max_depth) {
    Refuse("the depth must be from 1 to " + std::to_string(max_depth) + " on this device, not " +
           std::to_string(options.depth));
  }
  if (port_number_ == 0 || port_number_ > device.phys_port_cnt) {
    Refuse("the device has no port " + std::to_string(port_number_));
  }
  Check(ibv_query_port(context, port_number_, &port_), "ibv_query_port");
  gid_index_ = options.gid_index ? *options.gid_index : DefaultGidIndex(context, port_number_);
  ibv_gid_entry gid{};
  if (ibv_query_gid_ex(context, port_number_, gid_index_, &gid, 0) != 0) {
    Refuse("the port has no GID at index " + std::to_string(gid_index_));
  }

  cq_.reset(Checked(ibv_create_cq(context, options.depth * completions_each, nullptr, nullptr, 0),
                    "ibv_create_cq"));
  ibv_qp_init_attr recipe{};
  recipe.qp_type = IBV_QPT_RC;
  recipe.send_cq = recipe.recv_cq = cq();
  recipe.cap = {.max_send_wr = options.depth * requests_each,
                .max_recv_wr = options.depth,
                .max_send_sge = kMaxSegments,
                .max_recv_sge = 1,
                .max_inline_data = kMaxInjectBytes};
  qp_.reset(Checked(ibv_create_qp(domain, &recipe), "ibv_create_qp"));

  ibv_qp_attr init{};
  init.qp_state = IBV_QPS_INIT;
  init.port_num = port_number_;
  init.qp_access_flags = tuning_.remote_access;
  Modify(init, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);

  const int max_reads = std::min({device.max_qp_rd_atom, device.max_qp_init_rd_atom, UINT8_MAX});
  address_ = {.gid = std::to_array(gid.gid.raw),
              .qp = qp_->qp_num,
              .lid = port_.lid,
              .mtu = static_cast<uint8_t>(port_.active_mtu),
              .max_reads = static_cast<uint8_t>(max_reads)};
}

void Connection::Connect(const Address& peer) {
  if (connected_) throw std::logic_error(Message("the endpoint is already connected"));
  if (peer.qp == 0 || peer.mtu < IBV_MTU_256 || peer.mtu > IBV_MTU_4096) {
    Refuse("the peer's address isn't one that Endpoint::address() gave");
  }
  const uint8_t max_reads = std::min(address_.max_reads, peer.max_reads);

  ibv_qp_attr receive{};
  receive.qp_state = IBV_QPS_RTR;
  receive.path_mtu = static_cast<ibv_mtu>(std::min(address_.mtu, peer.mtu));
  receive.dest_qp_num = peer.qp;
  receive.max_dest_rd_atomic = max_reads;
  receive.min_rnr_timer = tuning_.min_rnr_timer;
  ibv_ah_attr& path = receive.ah_attr;
  path.port_num = port_number_;
  path.dlid = peer.lid;
  path.is_global = 1;
  path.grh.dgid = std::bit_cast<ibv_gid>(peer.gid);
  path.grh.sgid_index = gid_index_;
  path.grh.hop_limit = kHopLimit;
  Modify(receive, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                      IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);

  ibv_qp_attr send{};
  send.qp_state = IBV_QPS_RTS;
  send.timeout = tuning_.timeout;
  send.retry_cnt = tuning_.retry_cnt;
  send.rnr_retry = tuning_.rnr_retry;
  send.max_rd_atomic = max_reads;
  Modify(send, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                   IBV_QP_MAX_QP_RD_ATOMIC);
  connected_ = true;
}

void Connection::Modify(ibv_qp_attr attributes, int mask) const {
  Check(ibv_modify_qp(qp(), &attributes, mask | IBV_QP_STATE), "ibv_modify_qp");
}

}  // namespace fauxnic::rma
