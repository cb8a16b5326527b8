#include <arpa/inet.h>

#include <map>
#include <stdexcept>
#include <string>

#include <fauxnic/testing_peer.h>
#include <fauxnic/testing_testbed.h>

#include "verbs_shim/rma/connection.h"
#include "verbs_shim/rma/errors.h"

namespace fauxnic::testing {
namespace {

ibv_sge SegmentOf(const Buffer& buffer) {
  if (buffer.size() > INT32_MAX) throw std::length_error("fauxnic: a message must be under 2 GiB");
  return {.addr = reinterpret_cast<uint64_t>(buffer.data()),
          .length = static_cast<uint32_t>(buffer.size()),
          .lkey = buffer.local().key};
}

ibv_send_wr RequestFor(ibv_wr_opcode opcode, const rma::RemoteSegment& target = {}) {
  ibv_send_wr request{};
  request.opcode = opcode;
  request.send_flags = IBV_SEND_SIGNALED;
  request.wr.rdma = {.remote_addr = target.address, .rkey = target.key};
  return request;
}

int PostOn(ibv_qp* qp, ibv_send_wr& request) {
  ibv_send_wr* bad = nullptr;
  return ibv_post_send(qp, &request, &bad);
}

int PostOn(ibv_qp* qp, ibv_recv_wr& request) {
  ibv_recv_wr* bad = nullptr;
  return ibv_post_recv(qp, &request, &bad);
}

}  // namespace

class Peer::Parts {
 public:
  Parts(const Host& host, const PairOptions& options)
      : host_(host),
        connection_(host.pd(), {.depth = options.depth}, 1,
                    {.remote_access = kAllAccess & ~IBV_ACCESS_LOCAL_WRITE,
                     .timeout = options.timeout,
                     .retry_cnt = options.retry_cnt,
                     .rnr_retry = options.rnr_retry,
                     .min_rnr_timer = options.min_rnr_timer}) {}

  const Host& host() const { return host_; }
  rma::Connection& connection() { return connection_; }

  // Some NICs take a segment of no bytes for one of 2 GiB.
  Buffer Post(auto request, const Buffer& memory) {
    ibv_sge segment = SegmentOf(memory);
    request.wr_id = last_id_ + 1;
    request.sg_list = &segment;
    request.num_sge = segment.length > 0 ? 1 : 0;
    const int error = PostOn(connection_.qp(), request);
    if (error != 0) rma::Fail(error, error == ENOMEM ? "posting to a full queue" : "posting");
    in_use_.emplace(++last_id_, memory);
    return memory;
  }

  std::optional<Completion> Poll() {
    Completion completion{};
    const int count = ibv_poll_cq(connection_.cq(), 1, &completion);
    if (count < 0) rma::Fail(EIO, "ibv_poll_cq");
    if (count == 0) return std::nullopt;
    in_use_.erase(completion.wr_id);
    return completion;
  }

 private:
  Host host_;
  uint64_t last_id_ = 0;
  std::map<uint64_t, Buffer> in_use_;  // It outlives the queue pair.
  rma::Connection connection_;
};

Peer::Peer(const Host& host, const PairOptions& options)
    : parts_(std::make_unique<Parts>(host, options)) {}
Peer::Peer(Peer&&) noexcept = default;
Peer& Peer::operator=(Peer&&) noexcept = default;
Peer::~Peer() = default;

void Peer::ConnectTo(const Peer& other) {
  parts_->connection().Connect(other.parts_->connection().address());
}

const Host& Peer::host() const { return parts_->host(); }

ibv_qp* Peer::qp() const { return parts_->connection().qp(); }

ibv_cq* Peer::cq() const { return parts_->connection().cq(); }

void Peer::Send(const Bytes& bytes, std::optional<uint32_t> immediate) {
  ibv_send_wr request = RequestFor(immediate ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND);
  request.imm_data = htonl(immediate.value_or(0));
  parts_->Post(request, host().Hold(bytes));
}

void Peer::Write(const Bytes& bytes, const Buffer& target, size_t offset) {
  rma::RemoteSegment place = target.remote();
  place.address += offset;
  parts_->Post(RequestFor(IBV_WR_RDMA_WRITE, place), host().Hold(bytes));
}

Buffer Peer::Receive(size_t capacity) {
  return parts_->Post(ibv_recv_wr{}, host().Allocate(capacity));
}

Buffer Peer::Read(const Buffer& source) {
  return parts_->Post(RequestFor(IBV_WR_RDMA_READ, source.remote()),
                      host().Allocate(source.size()));
}

std::optional<Completion> Peer::Poll() { return parts_->Poll(); }

Completion Peer::NextCompletion(std::chrono::nanoseconds patience) {
  std::optional<Completion> next;
  (void)Testbed::RunUntil([&] { return (next = Poll()).has_value(); }, patience);
  if (next) return *next;
  throw std::runtime_error("fauxnic: QP " + std::to_string(qp()->qp_num) +
                           " had no completion in " +
                           std::to_string(patience / std::chrono::microseconds(1)) + " us");
}

}  // namespace fauxnic::testing
