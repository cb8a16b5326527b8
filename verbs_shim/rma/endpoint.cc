#include <bit>
#include <string>
#include <vector>

#include <fauxnic/rma_endpoint.h>
#include <infiniband/verbs.h>

#include "verbs_shim/rma/connection.h"
#include "verbs_shim/rma/errors.h"
#include "verbs_shim/rma/request_chain.h"

namespace fauxnic::rma {
namespace {

// An operation's place is freed only by a CQE, so at least one in so many asks for that.
constexpr uint64_t kSignalInterval = 16;

// An immediate has only 32 bits, so remote data follows its write in a send.
struct Notice {
  uint64_t data;
  uint64_t length;
};

// A request's wr_id. The status of a failed CQE is valid, but not its opcode.
struct Tag {
  uint64_t number : 61 = 0;  // Of the operation, or of the receive's slot.
  uint64_t is_receive : 1 = 0;
  uint64_t reaches_level : 1 = 0;  // The request whose end is the operation's completion.
  uint64_t is_last : 1 = 0;
};

struct Operation {
  Completion completion;
  bool is_wanted = false;
};

}  // namespace

class __attribute__((visibility("hidden"))) Endpoint::Parts {
 public:
  Parts(ibv_pd* domain, const Options& options);

  Connection& connection() { return connection_; }
  Outcome Post(Completion::Kind kind, RequestChain& chain, const Request& request);
  std::optional<Completion> Poll();

 private:
  void PostReceive(uint64_t slot);
  std::optional<Completion> OnReceive(Tag tag, ibv_wc_status status);
  std::optional<Completion> OnRequest(Tag tag, ibv_wc_status status);

  // Operations are numbered as they are posted, and end in that order.
  std::vector<Operation> operations_;
  uint64_t posted_ = 0;
  uint64_t retired_ = 0;

  // A slot for each receive, and one more for what flushes read.
  std::vector<Notice> slots_;
  Owned<ibv_mr, ibv_dereg_mr> slots_mr_;
  // It comes last so that the NIC is stopped before the slots go.
  Connection connection_;
};

Endpoint::Parts::Parts(ibv_pd* domain, const Options& options)
    : connection_(domain, options, RequestChain::kMaxRequests) {
  operations_.resize(options.depth);
  slots_.resize(options.depth + 1);
  slots_mr_.reset(Checked(
      ibv_reg_mr(domain, slots_.data(), slots_.size() * sizeof(Notice), IBV_ACCESS_LOCAL_WRITE),
      "ibv_reg_mr"));
  for (uint32_t slot = 0; slot < options.depth; ++slot) PostReceive(slot);
}

Outcome Endpoint::Parts::Post(Completion::Kind kind, RequestChain& chain, const Request& request) {
  if (!connection_.connected()) throw std::logic_error(Message("the endpoint isn't connected yet"));
  if (request.level > Level::kCommit) Refuse("the request's level isn't a Level");
  const size_t room = operations_.size() - (posted_ - retired_);
  if (room == 0) return Outcome::kTryAgain;

  ibv_send_wr* const last_of_bytes = &chain.requests().back();
  const Notice notice = {request.data.value_or(0), chain.length()};
  if (request.data) chain.AddInlineSend(&notice, sizeof(notice));
  if (request.level == Level::kCommit && kind == Completion::Kind::kWrite) {
    chain.AddFlush({&slots_.back(), 1, slots_mr_->lkey});
  }
  ibv_send_wr* const last = &chain.requests().back();
  ibv_send_wr* const at_level = request.level == Level::kTransmit ? last_of_bytes : last;
  for (ibv_send_wr& each : chain.requests()) {
    each.wr_id = std::bit_cast<uint64_t>(
        Tag{.number = posted_, .reaches_level = &each == at_level, .is_last = &each == last});
  }
  const bool is_wanted = request.level != Level::kNone;
  if (is_wanted) at_level->send_flags |= IBV_SEND_SIGNALED;
  if (room == 1 || (posted_ + 1) % kSignalInterval == 0) last->send_flags |= IBV_SEND_SIGNALED;

  ibv_send_wr* refused = nullptr;
  Check(ibv_post_send(connection_.qp(), chain.requests().data(), &refused), "ibv_post_send");
  operations_[posted_++ % operations_.size()] = {
      {.kind = kind, .context = request.context, .length = chain.length()}, is_wanted};
  return Outcome::kPosted;
}

std::optional<Completion> Endpoint::Parts::Poll() {
  for (;;) {
    ibv_wc wc;
    const int count = ibv_poll_cq(connection_.cq(), 1, &wc);
    if (count < 0) Fail(EIO, "ibv_poll_cq");
    if (count == 0) return std::nullopt;
    const auto tag = std::bit_cast<Tag>(wc.wr_id);
    const auto completion = tag.is_receive ? OnReceive(tag, wc.status) : OnRequest(tag, wc.status);
    if (completion) return completion;
  }
}

void Endpoint::Parts::PostReceive(uint64_t slot) {
  ibv_sge buffer = {reinterpret_cast<uintptr_t>(&slots_[slot]), sizeof(Notice), slots_mr_->lkey};
  ibv_recv_wr receive = {.wr_id = std::bit_cast<uint64_t>(Tag{.number = slot, .is_receive = 1}),
                         .next = nullptr,
                         .sg_list = &buffer,
                         .num_sge = 1};
  ibv_recv_wr* refused = nullptr;
  Check(ibv_post_recv(connection_.qp(), &receive, &refused), "ibv_post_recv");
}

std::optional<Completion> Endpoint::Parts::OnReceive(Tag tag, ibv_wc_status status) {
  // The user never asked for this receive, so its flush is no news.
  if (status != IBV_WC_SUCCESS) return std::nullopt;
  const Notice notice = slots_[tag.number];
  PostReceive(tag.number);
  return Completion{
      .kind = Completion::Kind::kRemoteWrite, .data = notice.data, .length = notice.length};
}

// After a failure every request has a CQE. The operation still gets one completion, with the first
// bad status.
std::optional<Completion> Endpoint::Parts::OnRequest(Tag tag, ibv_wc_status status) {
  retired_ = tag.number + tag.is_last;
  auto& [completion, is_wanted] = operations_[tag.number % operations_.size()];
  if (completion.status == IBV_WC_SUCCESS) completion.status = status;
  if (tag.reaches_level && (is_wanted || completion.status != IBV_WC_SUCCESS)) return completion;
  return std::nullopt;
}

Endpoint::Endpoint(ibv_pd* domain, const Options& options)
    : parts_(std::make_unique<Parts>(domain, options)) {}
Endpoint::Endpoint(Endpoint&&) noexcept = default;
Endpoint& Endpoint::operator=(Endpoint&&) noexcept = default;
Endpoint::~Endpoint() = default;

Address Endpoint::address() const { return parts_->connection().address(); }

void Endpoint::Connect(const Address& peer) { parts_->connection().Connect(peer); }

Outcome Endpoint::Write(Segments<LocalSegment> from, Segments<RemoteSegment> to,
                        const Request& request) {
  RequestChain chain(IBV_WR_RDMA_WRITE, from, to, parts_->connection().max_message_size());
  return parts_->Post(Completion::Kind::kWrite, chain, request);
}

Outcome Endpoint::Read(Segments<LocalSegment> into, Segments<RemoteSegment> from,
                       const Request& request) {
  if (request.data) Refuse("only a write carries remote data");
  RequestChain chain(IBV_WR_RDMA_READ, into, from, parts_->connection().max_message_size());
  return parts_->Post(Completion::Kind::kRead, chain, request);
}

Outcome Endpoint::Inject(const void* bytes, const RemoteSegment& to, std::optional<uint64_t> data) {
  if (to.length > kMaxInjectBytes) {
    Refuse(std::to_string(to.length) + " bytes are too many to inject; the limit is " +
           std::to_string(kMaxInjectBytes) + ", so use Write");
  }
  if (bytes == nullptr && to.length > 0) Refuse("the bytes to inject are at null");
  RequestChain chain(IBV_WR_RDMA_WRITE, LocalSegment{bytes, to.length}, to, kMaxInjectBytes);
  chain.requests().front().send_flags = IBV_SEND_INLINE;
  return parts_->Post(Completion::Kind::kWrite, chain, {.level = Level::kNone, .data = data});
}

std::optional<Completion> Endpoint::Poll() { return parts_->Poll(); }

}  // namespace fauxnic::rma
