#include "key_value.h"

#include <cerrno>
#include <system_error>

namespace key_value {
namespace {

void Check(int error, const char* verb) {
  if (error != 0) throw std::system_error(error, std::generic_category(), verb);
}

template <typename T>
Registration Register(ibv_qp* qp, T& memory, int access) {
  Registration mr(ibv_reg_mr(qp->pd, &memory, sizeof(memory), access), ibv_dereg_mr);
  Check(mr ? 0 : errno, "ibv_reg_mr");
  return mr;
}

ibv_sge SegmentOf(Entry& entry, const Registration& mr) {
  return {.addr = reinterpret_cast<uint64_t>(&entry), .length = sizeof(entry), .lkey = mr->lkey};
}

bool Poll(ibv_cq* cq, ibv_wc& wc) {
  const int count = ibv_poll_cq(cq, 1, &wc);
  Check(count < 0 ? EIO : 0, "ibv_poll_cq");
  return count > 0;
}

}  // namespace

Server::Server(ibv_qp* qp)
    : qp_(qp),
      entries_mr_(Register(qp, entries_, IBV_ACCESS_REMOTE_READ)),
      inbox_mr_(Register(qp, inbox_, IBV_ACCESS_LOCAL_WRITE)) {
  for (size_t place = 0; place < kBacklog; ++place) Expect(place);
}

Table Server::table() const {
  return {.address = reinterpret_cast<uint64_t>(entries_.data()), .rkey = entries_mr_->rkey};
}

bool Server::ServeOne() {
  ibv_wc wc{};
  if (!Poll(qp_->recv_cq, wc) || wc.status != IBV_WC_SUCCESS) return false;
  entries_[inbox_[wc.wr_id].key] = inbox_[wc.wr_id];
  Expect(wc.wr_id);
  return true;
}

void Server::Expect(size_t place) {
  ibv_sge segment = SegmentOf(inbox_[place], inbox_mr_);
  ibv_recv_wr request = {.wr_id = place, .next = nullptr, .sg_list = &segment, .num_sge = 1};
  ibv_recv_wr* bad = nullptr;
  Check(ibv_post_recv(qp_, &request, &bad), "ibv_post_recv");
}

Client::Client(ibv_qp* qp, const Table& table)
    : qp_(qp), table_(table), entry_mr_(Register(qp, entry_, IBV_ACCESS_LOCAL_WRITE)) {}

ibv_wc Client::Put(uint8_t key, std::string_view value) {
  entry_.key = key;
  entry_.length = static_cast<uint8_t>(value.copy(entry_.value.data(), entry_.value.size()));
  return Transfer(IBV_WR_SEND, key);
}

std::optional<std::string> Client::Get(uint8_t key) {
  if (Transfer(IBV_WR_RDMA_READ, key).status != IBV_WC_SUCCESS) return std::nullopt;
  return std::string(entry_.value.data(), entry_.value.size()).substr(0, entry_.length);
}

ibv_wc Client::Transfer(ibv_wr_opcode opcode, uint8_t key) {
  ibv_sge segment = SegmentOf(entry_, entry_mr_);
  ibv_send_wr request{};
  request.opcode = opcode;
  request.send_flags = IBV_SEND_SIGNALED;
  request.sg_list = &segment;
  request.num_sge = 1;
  request.wr.rdma = {.remote_addr = table_.address + (key * sizeof(Entry)), .rkey = table_.rkey};
  ibv_send_wr* bad = nullptr;
  Check(ibv_post_send(qp_, &request, &bad), "ibv_post_send");
  ibv_wc wc{};
  while (!Poll(qp_->send_cq, wc)) {
  }
  return wc;
}

}  // namespace key_value
