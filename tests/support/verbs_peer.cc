#include "tests/support/verbs_peer.h"

#include <poll.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <random>
#include <stdexcept>

namespace fauxnic::test {
namespace {

using Clock = std::chrono::steady_clock;

// Close to the wrap, so that most tests cross it.
constexpr uint32_t kFirstPsn = 0xfffffe;

std::optional<ibv_wc> Poll(ibv_cq* cq, std::chrono::milliseconds patience) {
  ibv_wc wc{};
  const auto deadline = Clock::now() + patience;
  do {
    const int count = ibv_poll_cq(cq, 1, &wc);
    Require(count >= 0, "polling");
    if (count > 0) return wc;
  } while (Clock::now() < deadline);
  return std::nullopt;
}

}  // namespace

void Require(bool condition, const std::string& what) {
  if (!condition) throw std::runtime_error(what + " failed (errno: " + std::strerror(errno) + ")");
}

ibv_context* OpenDevice(int host) {
  setenv("FAUXNIC_HOST", std::to_string(host).c_str(), 1);
  ibv_device** const devices = ibv_get_device_list(nullptr);
  if (devices == nullptr) return nullptr;
  ibv_context* const context = devices[0] != nullptr ? ibv_open_device(devices[0]) : nullptr;
  ibv_free_device_list(devices);
  return context;
}

std::vector<uint8_t> Pattern(size_t size, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<uint8_t> bytes(size);
  for (size_t offset = 0; offset < size; offset += sizeof(uint64_t)) {
    const uint64_t word = random();
    std::memcpy(&bytes[offset], &word, std::min(sizeof(word), size - offset));
  }
  return bytes;
}

bool Readable(int fd, std::chrono::milliseconds patience) {
  pollfd watched = {.fd = fd, .events = POLLIN, .revents = 0};
  return poll(&watched, 1, static_cast<int>(patience.count())) == 1 &&
         (watched.revents & POLLIN) != 0;
}

Peer::Peer(int host, const PeerOptions& chosen)
    : options(chosen),
      context(Own(OpenDevice(host))),
      pd(Own(ibv_alloc_pd(context.get()))),
      buffer(Pattern(options.buffer_size, host)),
      mr(Own(ibv_reg_mr(pd.get(), buffer.data(), buffer.size(), kAllAccess))),
      channel(Own(ibv_create_comp_channel(context.get()))),
      send_cq(Own(ibv_create_cq(context.get(), options.cq_depth, this, channel.get(), 0))),
      receive_cq(Own(ibv_create_cq(context.get(), options.cq_depth, this, channel.get(), 0))) {
  if (options.srq_depth > 0) {
    ibv_srq_init_attr recipe{};
    recipe.attr.max_wr = options.srq_depth;
    recipe.attr.max_sge = 2;
    srq = Own(ibv_create_srq(pd.get(), &recipe));
  }
  qp = NewQp();
}

ibv_qp_init_attr_ex Peer::QpRecipe() const {
  ibv_qp_init_attr_ex recipe{};
  recipe.send_cq = send_cq.get();
  recipe.recv_cq = receive_cq.get();
  recipe.srq = srq.get();
  recipe.cap = options.capacities;
  recipe.qp_type = options.type;
  recipe.comp_mask = IBV_QP_INIT_ATTR_PD;
  recipe.pd = pd.get();
  return recipe;
}

Owned<ibv_qp> Peer::NewQp(ibv_pd* domain) const {
  ibv_qp_init_attr_ex recipe = QpRecipe();
  if (domain != nullptr) recipe.pd = domain;
  return Own(ibv_create_qp_ex(context.get(), &recipe));
}

Card Peer::card() const {
  Card card = {.gid = {}, .qp = qp->qp_num, .key = mr->rkey, .address = At(0, 0).addr};
  Require(ibv_query_gid(context.get(), 1, options.gid_index, &card.gid) == 0, "ibv_query_gid");
  return card;
}

ibv_ah_attr Peer::AddressOf(const Card& target) const {
  ibv_ah_attr address{};
  address.is_global = 1;
  address.port_num = 1;
  address.grh.dgid = target.gid;
  address.grh.sgid_index = options.gid_index;
  return address;
}

std::pair<ibv_qp_attr, int> Peer::StepTo(ibv_qp_state state) const {
  ibv_qp_attr attributes{};
  attributes.qp_state = state;
  attributes.port_num = 1;
  attributes.qkey = kQueueKey;
  attributes.qp_access_flags = options.remote_access;
  attributes.ah_attr = AddressOf(remote);
  attributes.path_mtu = options.path_mtu;
  attributes.dest_qp_num = remote.qp;
  attributes.rq_psn = attributes.sq_psn = kFirstPsn;
  attributes.max_rd_atomic = attributes.max_dest_rd_atomic = 16;
  attributes.min_rnr_timer = 6;
  attributes.timeout = options.timeout;
  attributes.retry_cnt = 7;
  attributes.rnr_retry = options.rnr_retry;

  const bool datagram = options.type == IBV_QPT_UD;
  const bool reliable = !datagram && options.type != IBV_QPT_UC;
  int mask = IBV_QP_STATE;
  if (state == IBV_QPS_INIT) {
    mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT | (datagram ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
  } else if (state == IBV_QPS_RTR && !datagram) {
    mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
    if (reliable) mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  } else if (state == IBV_QPS_RTS) {
    mask |= IBV_QP_SQ_PSN;
    if (reliable)
      mask |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
  }
  return {attributes, mask};
}

void Peer::Connect(const Card& target, ibv_qp_state until) {
  remote = target;
  for (int step = state() + 1; step <= until; ++step) {
    auto [attributes, mask] = StepTo(static_cast<ibv_qp_state>(step));
    Require(ibv_modify_qp(qp.get(), &attributes, mask) == 0, "ibv_modify_qp");
  }
  if (options.type == IBV_QPT_UD) {
    ibv_ah_attr address = AddressOf(target);
    ah = Own(ibv_create_ah(pd.get(), &address));
  }
}

int Peer::SetState(ibv_qp_state state) const {
  ibv_qp_attr attributes{};
  attributes.qp_state = state;
  return ibv_modify_qp(qp.get(), &attributes, IBV_QP_STATE);
}

ibv_qp_attr Peer::Query() const {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr recipe{};
  Require(ibv_query_qp(qp.get(), &attributes, IBV_QP_STATE, &recipe) == 0, "ibv_query_qp");
  return attributes;
}

ibv_sge Peer::At(size_t offset, uint32_t length) const {
  return {.addr = reinterpret_cast<uint64_t>(buffer.data()) + offset,
          .length = length,
          .lkey = mr->lkey};
}

std::vector<uint8_t> Peer::Bytes(size_t offset, size_t length) const {
  return {buffer.data() + offset, buffer.data() + offset + length};
}

ibv_send_wr Peer::Request(ibv_wr_opcode opcode, uint64_t id) const {
  ibv_send_wr request{};
  request.wr_id = id;
  request.opcode = opcode;
  request.send_flags = IBV_SEND_SIGNALED;
  if (options.type == IBV_QPT_UD) {
    request.wr.ud = {.ah = ah.get(), .remote_qpn = remote.qp, .remote_qkey = kQueueKey};
  } else if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
    request.wr.atomic = {
        .remote_addr = remote.address, .compare_add = 1, .swap = 0, .rkey = remote.key};
  } else {
    request.wr.rdma = {.remote_addr = remote.address, .rkey = remote.key};
  }
  return request;
}

int Peer::Post(ibv_send_wr request, std::vector<ibv_sge> segments) const {
  request.sg_list = segments.data();
  request.num_sge = static_cast<int>(segments.size());
  ibv_send_wr* bad = nullptr;
  const int error = ibv_post_send(qp.get(), &request, &bad);
  Require(bad == (error != 0 ? &request : nullptr), "setting bad_wr");
  return error;
}

int Peer::PostReceive(std::vector<ibv_sge> segments, uint64_t id) const {
  ibv_recv_wr request = {.wr_id = id,
                         .next = nullptr,
                         .sg_list = segments.data(),
                         .num_sge = static_cast<int>(segments.size())};
  ibv_recv_wr* bad = nullptr;
  const int error =
      srq ? ibv_post_srq_recv(srq.get(), &request, &bad) : ibv_post_recv(qp.get(), &request, &bad);
  Require(bad == (error != 0 ? &request : nullptr), "setting bad_wr");
  return error;
}

ibv_wc Peer::Next(ibv_cq* cq) {
  const std::optional<ibv_wc> wc = Poll(cq, 60'000ms);
  Require(wc.has_value(), "waiting for a completion");
  return *wc;
}

std::vector<ibv_wc> Peer::Drain(ibv_cq* cq) {
  std::vector<ibv_wc> all;
  while (const std::optional<ibv_wc> wc = Poll(cq, 20ms)) all.push_back(*wc);
  return all;
}

std::optional<ibv_async_event> Peer::NextEvent(std::chrono::milliseconds patience) const {
  if (!Readable(context->async_fd, patience)) return std::nullopt;
  ibv_async_event event{};
  Require(ibv_get_async_event(context.get(), &event) == 0, "ibv_get_async_event");
  ibv_ack_async_event(&event);
  return event;
}

ConnectedPair::ConnectedPair(const PeerOptions& for_client, const PeerOptions& for_server)
    : client(0, for_client), server(1, for_server) {
  client.Connect(server.card());
  server.Connect(client.card());
}

void ConnectedPair::RoundTrip() const {
  Require(client.Post(IBV_WR_RDMA_READ, 0, UINT64_MAX) == 0, "posting a read");
  while (client.NextSend().wr_id != UINT64_MAX) {
  }
}

}  // namespace fauxnic::test
