// Makes each mistake that an SRD send can, through the classic calls and to its own queue pair, and
// prints the vendor's code of each completion.

#include <array>
#include <cstdio>
#include <cstdlib>

#include <infiniband/efadv.h>
#include <infiniband/verbs.h>

namespace {

constexpr uint32_t kQueueKey = 77;

void Require(bool condition) {
  if (!condition) std::abort();
}

class SrdBlunderer {
 public:
  SrdBlunderer() {
    ibv_device** const devices = ibv_get_device_list(nullptr);
    ibv_context* const context = ibv_open_device(*devices);
    ibv_free_device_list(devices);
    ibv_pd* const pd = ibv_alloc_pd(context);
    mr_ = ibv_reg_mr(pd, memory_.data(), memory_.size(), uint32_t{IBV_ACCESS_LOCAL_WRITE});
    ibv_qp_init_attr shape{};
    shape.send_cq = shape.recv_cq = ibv_create_cq(context, 64, nullptr, nullptr, 0);
    shape.cap = {16, 16, 1, 1, 0};
    shape.qp_type = IBV_QPT_DRIVER;
    shape.sq_sig_all = 1;
    qp_ = efadv_create_driver_qp(pd, &shape, EFADV_QP_DRIVER_TYPE_SRD);
    Require(qp_ != nullptr);
    MoveTo(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
    MoveTo(IBV_QPS_RTR, 0);
    MoveTo(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_RNR_RETRY);
    ibv_ah_attr address{};
    address.is_global = address.port_num = 1;
    Require(ibv_query_gid(context, 1, 0, &address.grh.dgid) == 0);
    ah_ = ibv_create_ah(pd, &address);
  }

  void Run() {
    Send(8, qp_->qp_num, kQueueKey);  // There is no receive.
    Receive();
    Send(8, qp_->qp_num + 1, kQueueKey);
    Send(8, qp_->qp_num, kQueueKey + 1);
    Send(memory_.size(), qp_->qp_num, kQueueKey);
    Send(8, qp_->qp_num, kQueueKey);
    Poll();
    Receive();
    Send(9, qp_->qp_num, kQueueKey);
    Poll();
    Receive();
    MoveTo(IBV_QPS_ERR, 0);
    Poll();
  }

 private:
  void MoveTo(ibv_qp_state state, int mask) {
    ibv_qp_attr change{};
    change.qp_state = state;
    change.port_num = 1;
    change.qkey = kQueueKey;
    Require(ibv_modify_qp(qp_, &change, IBV_QP_STATE | mask) == 0);
  }

  ibv_sge SegmentOf(uint32_t length) const {
    return {reinterpret_cast<uint64_t>(memory_.data()), length, mr_->lkey};
  }

  void Receive() {
    ibv_sge segment = SegmentOf(8);
    ibv_recv_wr request = {++posted_, nullptr, &segment, 1};
    ibv_recv_wr* bad = nullptr;
    Require(ibv_post_recv(qp_, &request, &bad) == 0);
  }

  void Send(uint32_t length, uint32_t target, uint32_t key) {
    ibv_sge segment = SegmentOf(length);
    ibv_send_wr request{};
    request.wr_id = ++posted_;
    request.opcode = IBV_WR_SEND;
    request.sg_list = &segment;
    request.num_sge = 1;
    request.wr.ud = {ah_, target, key};
    ibv_send_wr* bad = nullptr;
    Require(ibv_post_send(qp_, &request, &bad) == 0);
    Poll();
  }

  void Poll() {
    ibv_wc completion{};
    while (ibv_poll_cq(qp_->send_cq, 1, &completion) == 0) {
    }
    std::printf("%u\n", completion.vendor_err);
  }

  std::array<char, 9000> memory_{};
  uint64_t posted_ = 0;
  ibv_mr* mr_;
  ibv_qp* qp_;
  ibv_ah* ah_;
};

}  // namespace

int main() { SrdBlunderer().Run(); }
