// What the examples share: two ends of an RC connection, on hosts 0 and 1 of one process.

#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <infiniband/verbs.h>

inline void Require(bool holds, const char* what) {
  if (holds) return;
  (void)std::fprintf(stderr, "failed: %s\n", what);
  std::_Exit(1);
}

// Each example has its bug, unless its argument is "fixed".
inline bool Asked(const char* word, int argc, char** argv) {
  return argc > 1 && std::strcmp(argv[1], word) == 0;
}

inline constexpr int kAccess =
    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
inline constexpr uint32_t kDepth = 16;
inline constexpr uint32_t kSize = 4096;

// What one end tells the other.
struct Card {
  ibv_gid gid;
  uint32_t qp;
  uint32_t psn;
};

struct End {
  explicit End(const char* host, int cq_depth = 2 * kDepth) {
    setenv("FAUXNIC_HOST", host, 1);
    ibv_device** const devices = ibv_get_device_list(nullptr);
    Require(devices != nullptr && devices[0] != nullptr, "finding a device");
    context = ibv_open_device(devices[0]);
    ibv_free_device_list(devices);
    Require(context != nullptr, "opening the device");
    pd = ibv_alloc_pd(context);
    mr = ibv_reg_mr(pd, buffer, sizeof(buffer), kAccess);
    channel = ibv_create_comp_channel(context);
    cq = ibv_create_cq(context, cq_depth, nullptr, channel, 0);
    ibv_qp_init_attr recipe{};
    recipe.send_cq = recipe.recv_cq = cq;
    recipe.cap = {kDepth, kDepth, 1, 1, 0};
    recipe.qp_type = IBV_QPT_RC;
    qp = ibv_create_qp(pd, &recipe);
    Require(mr != nullptr && qp != nullptr, "making a QP");
  }
  End(const End&) = delete;
  End& operator=(const End&) = delete;

  ~End() {
    if (qp != nullptr) ibv_destroy_qp(qp);
    ibv_destroy_cq(cq);
    ibv_destroy_comp_channel(channel);
    ibv_dereg_mr(mr);
    ibv_dealloc_pd(pd);
    ibv_close_device(context);
  }

  Card card() const {
    Card mine = {.gid = {}, .qp = qp->qp_num, .psn = qp->qp_num * 1000};
    ibv_query_gid(context, 1, 0, &mine.gid);
    return mine;
  }

  void ConnectTo(const Card& peer, uint8_t rnr_retry = 7) const {
    ibv_qp_attr settings{};
    const auto move_to = [&](ibv_qp_state state, int mask) {
      settings.qp_state = state;
      Require(ibv_modify_qp(qp, &settings, IBV_QP_STATE | mask) == 0, "connecting");
    };
    settings.port_num = settings.ah_attr.port_num = settings.ah_attr.is_global = 1;
    settings.qp_access_flags = kAccess;
    move_to(IBV_QPS_INIT, IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS);
    settings.ah_attr.grh.dgid = peer.gid;
    settings.dest_qp_num = peer.qp;
    settings.rq_psn = peer.psn;
    settings.path_mtu = IBV_MTU_1024;
    settings.max_dest_rd_atomic = settings.max_rd_atomic = settings.min_rnr_timer = 1;
    move_to(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_PATH_MTU |
                             IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    settings.sq_psn = card().psn;
    settings.timeout = 12;
    settings.retry_cnt = 7;
    settings.rnr_retry = rnr_retry;
    move_to(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                             IBV_QP_MAX_QP_RD_ATOMIC);
  }

  // Requests are numbered from 1.
  int Post(ibv_wr_opcode opcode, ibv_sge local, ibv_sge remote = {},
           unsigned flags = IBV_SEND_SIGNALED) {
    ibv_send_wr request{};
    request.wr_id = ++posted;
    request.sg_list = &local;
    request.num_sge = 1;
    request.opcode = opcode;
    request.send_flags = flags;
    request.wr.rdma = {.remote_addr = remote.addr, .rkey = remote.lkey};
    ibv_send_wr* bad = nullptr;
    return ibv_post_send(qp, &request, &bad);
  }

  int Receive(ibv_sge local) {
    ibv_recv_wr request = {.wr_id = ++posted, .next = nullptr, .sg_list = &local, .num_sge = 1};
    ibv_recv_wr* bad = nullptr;
    return ibv_post_recv(qp, &request, &bad);
  }

  // Waits for the next completion, and requires it to be a success.
  void Complete() const {
    ibv_wc completion{};
    int count = 0;
    while (count == 0) count = ibv_poll_cq(cq, 1, &completion);
    Require(count == 1, "polling");
    Require(completion.status == IBV_WC_SUCCESS, ibv_wc_status_str(completion.status));
  }

  ibv_context* context = nullptr;
  ibv_pd* pd = nullptr;
  ibv_mr* mr = nullptr;
  ibv_comp_channel* channel = nullptr;
  ibv_cq* cq = nullptr;
  ibv_qp* qp = nullptr;
  uint64_t posted = 0;
  char buffer[kSize] = {};
};

inline ibv_sge All(const ibv_mr* mr) {
  return {reinterpret_cast<uint64_t>(mr->addr), static_cast<uint32_t>(mr->length), mr->lkey};
}

inline void Connect(const End& one, const End& other, uint8_t rnr_retry = 7) {
  one.ConnectTo(other.card(), rnr_retry);
  other.ConnectTo(one.card(), rnr_retry);
}
