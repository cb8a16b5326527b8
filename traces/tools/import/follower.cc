#include "traces/tools/import/follower.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "transport/opcode.h"
#include "transport/psn.h"
#include "transport/roce_codec.h"
#include "transport/syndrome.h"

namespace fauxnic::trace {
namespace {

constexpr uint16_t kLeastMtu = 256;
constexpr uint8_t kRnrTimerBits = 0x1f;
constexpr uint64_t kLongestMessage = 1U << 31;
// A PSN that is further from all that are outstanding is of a new connection.
constexpr int64_t kNear = 1 << 16;
// With more than these waiting, the capture must have missed the packet, or the acknowledgement.
constexpr size_t kMostEarly = 1 << 13;
constexpr size_t kMostUnanswered = 1 << 12;
// Nothing on the wire shows when an unreliable request completes.
constexpr size_t kUnreliableDepth = 128;

int64_t PacketsFor(uint64_t length, uint32_t mtu) {
  return std::max<uint64_t>((length + mtu - 1) / mtu, 1);
}

uint32_t RequestOpcodeOf(PacketKind kind) {
  switch (kind) {
    case PacketKind::kWrite: return IBV_WR_RDMA_WRITE;
    case PacketKind::kReadRequest: return IBV_WR_RDMA_READ;
    case PacketKind::kCompareSwap: return IBV_WR_ATOMIC_CMP_AND_SWP;
    case PacketKind::kFetchAdd: return IBV_WR_ATOMIC_FETCH_AND_ADD;
    case PacketKind::kAtomicWrite: return IBV_WR_ATOMIC_WRITE;
    default: return IBV_WR_SEND;
  }
}

uint32_t CompletionOpcodeOf(const PostSend& request) {
  switch (request.opcode) {
    case IBV_WR_RDMA_READ: return IBV_WC_RDMA_READ;
    case IBV_WR_ATOMIC_CMP_AND_SWP: return IBV_WC_COMP_SWAP;
    case IBV_WR_ATOMIC_FETCH_AND_ADD: return IBV_WC_FETCH_ADD;
    case IBV_WR_ATOMIC_WRITE: return IBV_WC_ATOMIC_WRITE;
    default: return request.sends() ? IBV_WC_SEND : IBV_WC_RDMA_WRITE;
  }
}

Completion ArrivalOf(const PostSend& request, Handle qp, uint64_t message, uint64_t length) {
  const bool has_immediate = request.opcode != IBV_WR_SEND;
  return {.qp = qp,
          .wr_id = message,
          .opcode = request.sends() ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM,
          .byte_len = length,
          .immediate = has_immediate ? std::optional(request.immediate) : std::nullopt};
}

}  // namespace

Follower::Sequence Follower::PlaceOf(uint32_t psn) const {
  return next_ + PsnAhead(psn, WrapPsn(next_));
}

bool Follower::Fits(uint32_t psn) const {
  if (!started_) return true;
  const Sequence oldest = requests_.empty() ? next_ : requests_.front().first;
  // Until the MTU is known, a read may have taken more PSNs than it was given.
  const bool is_unsure = !lane_.mtu && !requests_.empty();
  const Sequence newest = next_ + (is_unsure ? PacketsFor(requests_.back().length, kLeastMtu) : 0);
  return PlaceOf(psn) >= oldest - kNear && PlaceOf(psn) <= newest + kNear;
}

std::optional<Time> Follower::Awaits(uint32_t psn) const {
  if (requests_.empty() || !is_reliable()) return std::nullopt;
  const Sequence newest = early_.empty() ? next_ : early_.rbegin()->first;
  if (PlaceOf(psn) < requests_.front().first || PlaceOf(psn) > newest) return std::nullopt;
  return requests_.front().sent_at;
}

// Requests.

void Follower::OnRequest(Time now, const Packet& packet) {
  now_ = now;
  if (failed_) return;
  if (!std::exchange(started_, true)) {
    next_ = lane_.first_psn = packet.psn;
    lane_.traffic_class = packet.route.traffic_class & ~ecn::kMask;
  }
  const Sequence place = PlaceOf(packet.psn);
  InferMtu(place);
  if (place < next_ || early_.contains(place)) return OnRepeat(place);
  if (place == next_) {
    Accept(packet);
    AcceptEarlyOnes();
  } else {
    early_.emplace(place, packet).first->second.payload = nullptr;
    if (!is_reliable() || early_.size() > kMostEarly) SkipTo(early_.begin()->first);
  }
  Presume(is_reliable() ? kMostUnanswered : kUnreliableDepth);
}

void Follower::OnDatagram(Time now, const Packet& packet, Handle ah, Follower* target) {
  // The top bit would ask for the sender's own key.
  const uint32_t qkey = packet.queue_key & INT32_MAX;
  now_ = now;
  Begin(packet);
  PostSend& post = requests_.back().post;
  post.ah = ah;
  post.remote_qpn = packet.destination_qp;
  post.remote_qkey = qkey;
  Accept(packet);
  if (target != nullptr && target->lane_.qkey.value_or(qkey) == qkey) {
    Lane& to = target->lane_;
    const uint32_t length = kRouteHeaderSize + packet.payload_size;
    Completion arrival = ArrivalOf(post, target->handle(), to.messages++, length);
    arrival.src_qp = lane_.qpn;
    draft_.Add(now, arrival);
    to.qkey = qkey;
    to.largest_message = std::max(to.largest_message, length);
  }
  Presume(kUnreliableDepth);
}

void Follower::Accept(const Packet& packet) {
  const Opcode opcode = OpcodeOf(packet);
  const bool is_send = opcode.kind == PacketKind::kSend;
  if (lane_.type != IBV_QPT_UD &&
      (opcode.first || !open_ || requests_.back().post.sends() != is_send)) {
    End();
    // Only a write's first packet says where it goes.
    if (opcode.first || is_send) Begin(packet);
  }
  if (!opcode.last) SetMtu(packet.payload_size);
  lane_.largest_payload = std::max(lane_.largest_payload, packet.payload_size);
  ++next_;
  if (!open_) return;

  Request& request = requests_.back();
  if (is_send) request.length += packet.payload_size;
  if (opcode.kind == PacketKind::kReadRequest) {
    next_ = request.first + PacketsFor(request.length, lane_.mtu.value_or(kMaxPayload));
  }
  if (packet.solicited) request.post.flags |= IBV_SEND_SOLICITED;
  if (opcode.immediate) {
    request.post.opcode = is_send ? IBV_WR_SEND_WITH_IMM : IBV_WR_RDMA_WRITE_WITH_IMM;
    request.post.immediate = packet.immediate;
  }
  if (opcode.last) End();
}

void Follower::AcceptEarlyOnes() {
  while (!early_.empty()) {
    InferMtu(early_.begin()->first);
    if (early_.begin()->first > next_) return;
    const auto early = early_.extract(early_.begin());
    if (early.key() == next_) Accept(early.mapped());
  }
}

// The packets up to there were sent, but the capture lacks some.
void Follower::SkipTo(Sequence place) {
  while (next_ < place) {
    const Sequence resumed = early_.empty() ? place : std::min(place, early_.begin()->first);
    counts_.missing += resumed - next_;
    if (open_ && requests_.back().post.sends()) {
      requests_.back().length += (resumed - next_) * lane_.mtu.value_or(0);
    }
    next_ = resumed;
    AcceptEarlyOnes();
  }
}

void Follower::Begin(const Packet& packet) {
  const Opcode opcode = OpcodeOf(packet);
  Request& request = requests_.Extend();
  const PostSend post = {.qp = handle(),
                         .wr_id = posted_++,
                         .opcode = RequestOpcodeOf(opcode.kind),
                         .flags = IBV_SEND_SIGNALED};
  request.post = post;  // GCC 12 takes a move of empty segments for an uninitialised read.
  request.length = opcode.is_atomic() ? kAtomicSize : packet.remote_length;
  request.first = request.last = next_;
  request.sent_at = now_;
  request.message = lane_.messages;
  request.rnr_naks = 0;
  if (request.post.reaches_memory()) {
    request.post.remote_address = packet.remote_address;
    request.post.rkey = packet.remote_key;
  }
  if (opcode.kind == PacketKind::kFetchAdd) request.post.compare_add = packet.swap_or_add;
  if (opcode.kind == PacketKind::kCompareSwap) {
    request.post.compare_add = packet.atomic_value;
    request.post.swap = packet.swap_or_add;
  }
  open_ = draft_.Reserve(now_);
  lane_.deepest = std::max<uint32_t>(lane_.deepest, requests_.size());
  ++counts_.requests;
}

void Follower::End() {
  const std::optional<Draft::Place> place = std::exchange(open_, std::nullopt);
  if (!place) return;
  Request& request = requests_.back();
  request.last = next_ - 1;
  request.length = std::min(request.length, kLongestMessage);
  const auto length = static_cast<uint32_t>(request.length);
  if (length > 0) request.post.segments = {{.length = length}};
  scenery_.largest_request = std::max(scenery_.largest_request, length);
  draft_.Fill(*place, request.post);
  if (lane_.type == IBV_QPT_UD) return;
  if (request.post.takes_a_receive()) ++lane_.messages;
  if (request.post.sends()) lane_.largest_message = std::max(lane_.largest_message, length);
  if (!is_reliable()) Deliver(request);
}

void Follower::SetMtu(uint16_t mtu) {
  if (!std::has_single_bit(mtu) || mtu < kLeastMtu || lane_.mtu == mtu) return;
  lane_.mtu = mtu;
  if (requests_.empty() || requests_.back().post.opcode != IBV_WR_RDMA_READ) return;
  Request& read = requests_.back();
  if (next_ != read.last + 1) return;
  next_ = read.first + PacketsFor(read.length, mtu);
  read.last = next_ - 1;
}

// A read takes a PSN for each packet of its response, so the next request's tells the MTU.
void Follower::InferMtu(Sequence after_read) {
  if (lane_.mtu || after_read <= next_ || requests_.empty()) return;
  const Request& read = requests_.back();
  if (read.post.opcode != IBV_WR_RDMA_READ) return;
  for (uint16_t mtu = kLeastMtu; mtu < kMaxPayload; mtu *= 2) {
    if (read.first + PacketsFor(read.length, mtu) == after_read) return SetMtu(mtu);
  }
}

// The receive that an RNR NAK missed may have been posted at any time before the retry.
void Follower::OnRepeat(Sequence place) {
  ++counts_.retransmitted;
  if (!not_ready_ || not_ready_->first != place) return;
  const Time refused_at = not_ready_->second;
  not_ready_.reset();
  const uint64_t message = requests_.front().message;
  ++lane_.late[message];
  const PostRecv receive = {.qp = handle(), .wr_id = message};
  draft_.Add(refused_at + ((now_ - refused_at) / 2), receive);
}

// Responses.

void Follower::OnResponse(Time now, const Packet& packet) {
  now_ = now;
  if (failed_ || !started_ || !Fits(packet.psn)) return;
  const Opcode opcode = OpcodeOf(packet);
  if (!opcode.last) SetMtu(packet.payload_size);
  lane_.largest_payload = std::max(lane_.largest_payload, packet.payload_size);

  const Sequence place = PlaceOf(packet.psn);
  const bool accepts = !opcode.has_ack_header() || syndrome::IsAck(packet.syndrome);
  if (accepts && opcode.last) InferMtu(place + 1);
  AcceptEarlyOnes();
  RetireBefore(accepts && opcode.last ? place + 1 : place);
  if (accepts || packet.syndrome == syndrome::kSequenceError) return;
  if (requests_.empty() || place < requests_.front().first) return;
  if (syndrome::IsReceiverNotReady(packet.syndrome)) return OnNotReady(packet.syndrome, place);
  OnRefusal(packet.syndrome);
}

void Follower::RetireBefore(Sequence place) {
  SkipTo(place);
  while (requests_.size() > (open_ ? 1 : 0) && requests_.front().last < place) {
    const Request request = requests_.Pop();
    most_rnr_naks_survived_ = std::max(most_rnr_naks_survived_, request.rnr_naks);
    not_ready_.reset();
    Deliver(request);
    Complete(request, IBV_WC_SUCCESS);
  }
}

void Follower::Presume(size_t most_outstanding) {
  while (requests_.size() > most_outstanding) {
    const Request request = requests_.Pop();
    if (is_reliable()) {
      ++counts_.unanswered;
      not_ready_.reset();
      Deliver(request);
    }
    Complete(request, IBV_WC_SUCCESS, 0s);
  }
}

void Follower::Deliver(const Request& request) {
  Reach(request);
  if (!request.post.takes_a_receive()) return;
  draft_.Add(now_, ArrivalOf(request.post, handle(), request.message, request.length));
}

void Follower::Reach(const Request& request) {
  const PostSend& post = request.post;
  lane_.access |= AccessFor(post.opcode);
  const uint64_t end = post.remote_address + request.length;
  if (!post.reaches_memory() || end <= post.remote_address) return;
  Reached& reached =
      scenery_.regions.try_emplace({lane_.to, post.rkey}, Reached{post.remote_address})
          .first->second;
  Extent& extent = reached.zones[reached.ZoneOf(post.remote_address)];
  extent = {std::min(extent.start, post.remote_address), std::max(extent.end, end),
            extent.access | AccessFor(post.opcode)};
}

void Follower::Complete(const Request& request, uint32_t status, std::optional<Time> waited) {
  Completion completion = {
      .qp = handle(), .wr_id = request.post.wr_id, .status = status, .waited = waited};
  if (status == IBV_WC_SUCCESS) completion.opcode = CompletionOpcodeOf(request.post);
  draft_.Add(now_, completion);
}

// One for a request that takes no receive is for a page, and only delays it.
void Follower::OnNotReady(uint8_t syndrome, Sequence place) {
  if (!requests_.front().post.takes_a_receive() || not_ready_) return;
  lane_.min_rnr_timer = syndrome & kRnrTimerBits;
  ++requests_.front().rnr_naks;
  not_ready_ = {place, now_};
}

// The responder's objects are given the commonest cause of each NAK.
void Follower::OnRefusal(uint8_t syndrome) {
  End();
  const Request& request = requests_.front();
  const uint32_t right = AccessFor(request.post.opcode);
  const bool is_invalid = syndrome == syndrome::kInvalidRequest;
  if (syndrome == syndrome::kRemoteAccessError) {
    lane_.denied = request.post.wr_id;
    lane_.access |= right;
    if (right == 0 || request.length == 0) ++counts_.unexplained;
    return Fail(IBV_WC_REM_ACCESS_ERR);
  }
  if (request.post.sends() && request.length > 0) {
    const auto length = static_cast<uint32_t>(request.length);
    lane_.unfit = is_invalid ? Lane::Unfit{Lane::Unfit::kTooShort, request.message, length - 1}
                             : Lane::Unfit{Lane::Unfit::kInaccessible, request.message, length};
    draft_.Add(now_, Completion{.qp = handle(),
                                .wr_id = request.message,
                                .status = is_invalid ? IBV_WC_LOC_LEN_ERR : IBV_WC_LOC_PROT_ERR});
  } else {
    const bool is_misaligned =
        right == IBV_ACCESS_REMOTE_ATOMIC && request.post.remote_address % kAtomicSize != 0;
    const bool is_not_enabled = right != 0 && (lane_.access & right) == 0;
    if (!is_invalid || !(is_misaligned || is_not_enabled)) ++counts_.unexplained;
  }
  Fail(is_invalid ? IBV_WC_REM_INV_REQ_ERR : IBV_WC_REM_OP_ERR);
}

void Follower::Fail(uint32_t status) {
  failed_ = true;
  not_ready_.reset();
  early_.clear();
  ++counts_.errors;
  Complete(requests_.Pop(), status);
  while (!requests_.empty()) Complete(requests_.Pop(), IBV_WC_WR_FLUSH_ERR);
}

void Follower::Finish(Time now) {
  constexpr uint32_t kEndlessRetries = 7;
  now_ = now;
  if (!early_.empty() && !not_ready_) SkipTo(early_.rbegin()->first);
  End();
  if (!is_reliable()) return Presume(0);

  // An RNR NAK that was the last word used up the retries, unless more had been allowed before.
  const uint32_t naks = not_ready_ ? requests_.front().rnr_naks : 0;
  if (naks > most_rnr_naks_survived_ && naks <= kEndlessRetries) {
    lane_.rnr_retry = naks - 1;
    lane_.unfit = {Lane::Unfit::kMissing, requests_.front().message};
    lane_.late.clear();
    return Fail(IBV_WC_RNR_RETRY_EXC_ERR);
  }
  counts_.unanswered += requests_.size();
  while (!requests_.empty()) Reach(requests_.Pop());
}

}  // namespace fauxnic::trace
