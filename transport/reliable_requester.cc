#include "transport/reliable_requester.h"

#include <algorithm>
#include <ranges>
#include <span>
#include <utility>

#include "transport/syndrome.h"

namespace fauxnic {
namespace {

constexpr uint8_t kEndlessRnrRetries = 7;
constexpr Time kTimeoutUnit = 4096ns;

WorkStatus StatusOfNak(uint8_t code) {
  switch (code) {
    case syndrome::kInvalidRequest: return WorkStatus::kRemoteInvalidRequest;
    case syndrome::kRemoteAccessError: return WorkStatus::kRemoteAccess;
    case syndrome::kRemoteOperationError: return WorkStatus::kRemoteOperation;
    default: return WorkStatus::kBadResponse;
  }
}

}  // namespace

ReliableRequester::ReliableRequester(const TransportContext& context, SendWork& work,
                                     CongestionAgent* congestion, uint32_t first_psn)
    : Requester(context, work),
      oldest_(work.oldest()),
      sending_(oldest_),
      acknowledged_(first_psn),
      next_(first_psn),
      high_water_(first_psn),
      awaited_(first_psn),
      congestion_(congestion),
      timer_(context.simulation.events, [this] { OnTimer(); }) {
  if (context.connection.recovery == Recovery::kSelectiveRepeat) {
    selective_ = std::make_unique<Selective>(
        Selective{.scoreboard = Scoreboard(first_psn, context.connection.reorder_tolerance)});
  }
}

PacketPtr ReliableRequester::NextPacket() {
  if (selective_ && !waiting_for_receiver_) {
    if (PacketPtr packet = NextLostPacket()) return packet;
  }
  const SendRequest* const request = NextToSend();
  if (request == nullptr) return nullptr;

  const Span span = spans_[sending_ - oldest_];
  const auto index = static_cast<uint32_t>(next_ - span.first);
  PacketPtr packet = Build(*request, index, WrapPsn(next_));
  if (!packet) {
    NoteDefect({.request = sending_, .status = WorkStatus::kLocalProtection});
    return nullptr;
  }

  const bool gone_back = packet->resent = next_ < high_water_;
  if (gone_back) ++context_.counters.retransmits;
  if (selective_) selective_->scoreboard.OnSent(next_);
  next_ = span.fetches ? span.end : next_ + 1;
  high_water_ = std::max(high_water_, next_);
  if (next_ == span.end) ++sending_;
  packet->ack_request =
      next_ == span.end || (index + 1) % context_.connection.ack_every == 0 || WindowIsFull();
  // A fetch is answered once without asking. Here the bit asks for it to be answered again.
  if (selective_ && span.fetches) packet->ack_request = gone_back;
  return packet;
}

// Carries out the local requests on the way, each only the first time.
const SendRequest* ReliableRequester::NextToSend() {
  while (!stopped_ && !waiting_for_receiver_ && !WindowIsFull()) {
    if (defect_ && sending_ >= defect_->request) break;
    const SendRequest* const request = work_.Find(sending_);
    if (request == nullptr || (sending_ == oldest_ + spans_.size() && !Start(*request))) break;
    if (!IsLocal(request->operation)) return request;
    ++sending_;
    RetireLocalRequests();
  }
  return nullptr;
}

// Gives a new request its sequences, unless it has to wait or is bad.
bool ReliableRequester::Start(const SendRequest& request) {
  if (request.fenced && fetches_in_flight_ > 0) return false;
  const bool local = IsLocal(request.operation);
  const WorkStatus status = local ? ExecuteLocally(request) : Vet(request);
  if (status != WorkStatus::kSuccess) {
    NoteDefect({.request = sending_, .status = status});
    return false;
  }
  const bool fetches = AwaitsResponse(request.operation);
  if (fetches && fetches_in_flight_ >= context_.connection.max_reads_out) return false;
  const uint64_t end = next_ + (local ? 0 : context_.connection.PacketsFor(request.length));
  if (end - acknowledged_ > kPsnWindow) return false;

  spans_.Push({.first = next_, .end = end, .bytes_before = bytes_started_, .fetches = fetches});
  bytes_started_ += request.length;
  if (fetches) ++fetches_in_flight_;
  return true;
}

bool ReliableRequester::WindowIsFull() const {
  if (selective_ && next_ - acknowledged_ >= kReorderWindow) return true;
  if (congestion_ == nullptr) return false;
  const std::optional<uint64_t> window = congestion_->control().allowance().window_bytes;
  return window && next_ > acknowledged_ &&
         BytesBefore(next_) - BytesBefore(acknowledged_) >= *window;
}

std::optional<uint64_t> ReliableRequester::OutstandingSequence(uint32_t psn) const {
  const uint64_t sequence = acknowledged_ + WrapPsn(psn - acknowledged_);
  if (stopped_ || sequence >= high_water_) return std::nullopt;
  return sequence;
}

// The position in spans_ of an outstanding sequence.
size_t ReliableRequester::SpanOf(uint64_t sequence) const {
  return *std::ranges::partition_point(std::views::iota(size_t{0}, spans_.size()),
                                       [&](size_t i) { return spans_[i].end <= sequence; });
}

// In payload, for a sequence from acknowledged_ on.
uint64_t ReliableRequester::BytesBefore(uint64_t sequence) const {
  if (spans_.empty() || sequence >= spans_.back().end) return bytes_started_;
  const Span& span = spans_[SpanOf(sequence)];
  return span.bytes_before + ((sequence - span.first) * context_.connection.mtu);
}

// The timer starts here and not at the pull, so that waiting for the port is never a timeout.
void ReliableRequester::OnDeparture(const Packet& packet) {
  if (congestion_ != nullptr) {
    if (const std::optional<uint64_t> sequence = OutstandingSequence(packet.psn)) {
      congestion_->OnDeparture(context_.simulation.now(), packet, *sequence);
    }
  }
  if (!packet.ack_request && !(selective_ && OpcodeOf(packet).awaits_response())) return;
  // A read is still owed its last response, even if its first has come since it was pulled.
  const bool read = OpcodeOf(packet).kind == PacketKind::kReadRequest;
  const uint32_t further = read ? context_.connection.PacketsFor(packet.remote_length) - 1 : 0;
  const std::optional<uint64_t> last = OutstandingSequence(packet.psn + further);
  if (!last) return;
  awaited_ = std::max(awaited_, *last + 1);
  if (!timer_.running()) RestartTimer();
}

void ReliableRequester::OnLoadFault(const Packet& packet) {
  const std::optional<uint64_t> sequence = OutstandingSequence(packet.psn);
  if (!sequence) {
    // An earlier copy got through, but the packets discarded behind this one must go again.
    if (!stopped_) Rewind();
    return;
  }
  if (selective_) Rewind();  // Repeats of earlier packets may be among those discarded.
  const size_t position = SpanOf(*sequence);
  if (*sequence < next_) {
    next_ = *sequence;
    sending_ = oldest_ + position;
  }
  NoteDefect({.request = oldest_ + position, .status = WorkStatus::kLocalProtection});
}

void ReliableRequester::OnResponse(PacketPtr packet) {
  const std::optional<uint64_t> sequence = OutstandingSequence(packet->psn);
  if (congestion_ != nullptr && sequence && syndrome::IsAck(packet->syndrome)) {
    ReportAck(*packet, *sequence);
  }
  if (selective_) {
    OnSelectiveResponse(std::move(packet));
    return;
  }
  if (!sequence) return;  // A duplicate, or from before a reset.
  if (OpcodeOf(*packet).kind == PacketKind::kAcknowledge) {
    OnAcknowledge(*sequence, packet->syndrome);
  } else if (!AcknowledgeBefore(*sequence)) {
    OnImpliedNak();
  } else if (!stopped_) {
    OnFetchedData(std::move(packet));
  }
}

// An ACK covers its own PSN; a NAK covers what comes before it.
void ReliableRequester::OnAcknowledge(uint64_t sequence, uint8_t code) {
  const bool ack = syndrome::IsAck(code);
  const bool not_ready = syndrome::IsReceiverNotReady(code);
  if (!ack) ++(not_ready ? context_.counters.rnr_naks_received : context_.counters.naks_received);

  if (!AcknowledgeBefore(ack ? sequence + 1 : sequence)) {
    OnImpliedNak();
  } else if (ack || stopped_ || waiting_for_receiver_) {
    return;
  } else if (not_ready) {
    OnReceiverNotReady(code);
  } else if (code == syndrome::kSequenceError) {
    Retry();
  } else {
    Fail(StatusOfNak(code));
  }
}

void ReliableRequester::OnReceiverNotReady(uint8_t code) {
  const uint8_t allowed = context_.connection.rnr_retry;
  if (allowed != kEndlessRnrRetries && rnr_retries_used_++ >= allowed) {
    Fail(WorkStatus::kRnrRetriesExceeded);
    return;
  }
  retries_used_ = 0;  // The path works.
  waiting_for_receiver_ = true;
  timer_.Set(context_.simulation.now() + syndrome::RnrDelay(code));
}

// The packet answers the oldest unacknowledged sequence.
void ReliableRequester::OnFetchedData(PacketPtr packet) {
  const SendRequest& request = *work_.Find(oldest_);
  const Span span = spans_.front();
  const uint64_t offset = (acknowledged_ - span.first) * context_.connection.mtu;
  const Opcode opcode = OpcodeOf(*packet);
  const bool last = acknowledged_ + 1 == span.end;

  const bool atomic = opcode.kind == PacketKind::kAtomicAcknowledge;
  const bool read = request.operation == Operation::kRead;
  const uint32_t due = read ? context_.connection.PayloadAt(offset, request.length) : 0;
  if (!span.fetches || atomic != IsAtomic(request.operation) || opcode.last != last ||
      packet->payload_size != due) {
    context_.owner.OnTrouble("the response doesn't fit the request; do the path MTUs differ?");
    Fail(WorkStatus::kBadResponse);
    return;
  }
  if (read && offset == 0) work_.BeforeLanding(oldest_);
  if (atomic) {
    context_.simulation.packets.SetPayload(*packet,
                                           std::as_bytes(std::span(&packet->atomic_value, 1)));
  }
  if (!context_.memory.Store({request.segments, offset, Access::kLocalWrite}, std::move(packet))) {
    Fail(WorkStatus::kLocalProtection);
    return;
  }
  Advance(acknowledged_ + 1, {.requests = last ? 1U : 0U, .fetches = true});
}

// Returns false if a read or an atomic is in the way, which means that its response was lost.
bool ReliableRequester::AcknowledgeBefore(uint64_t end) {
  uint64_t reached = acknowledged_;
  uint32_t finished = 0;
  while (reached < end && !spans_[finished].fetches) {
    reached = std::min(end, spans_[finished].end);
    if (reached == spans_[finished].end) ++finished;
  }
  if (reached > acknowledged_) Advance(reached, {.requests = finished});
  return reached == end;
}

void ReliableRequester::Advance(uint64_t acknowledged, const Retirement& retirement) {
  acknowledged_ = acknowledged;
  for (uint32_t i = 0; i < retirement.requests; ++i) spans_.DropFront();
  oldest_ += retirement.requests;
  if (next_ < acknowledged_) {
    next_ = acknowledged_;
    sending_ = oldest_;
  }
  if (retirement.requests > 0) {
    retirements_.Push(retirement);
    context_.memory.Sync(*this);
    RetireLocalRequests();
  }

  retries_used_ = rnr_retries_used_ = 0;
  recovering_ = false;
  // A late copy of the refused packet was accepted; what followed it was not.
  if (std::exchange(waiting_for_receiver_, false)) Rewind();
  RestartTimer();

  // A request can succeed on its first transmission after its second has hit a defect.
  if (defect_ && defect_->request < oldest_) defect_.reset();
  if (defect_ && defect_->request == oldest_) Fail(defect_->status);
  context_.owner.WakeRequester();
}

// Nothing acknowledges them, so they go as soon as they are the oldest.
void ReliableRequester::RetireLocalRequests() {
  uint32_t count = 0;
  for (; !spans_.empty() && spans_.front().first == spans_.front().end; ++count) spans_.DropFront();
  if (count == 0) return;
  oldest_ += count;
  sending_ = std::max(sending_, oldest_);
  retirements_.Push({.requests = count});
  context_.memory.Sync(*this);
}

void ReliableRequester::OnSynced(bool stored) {
  const Retirement retirement = retirements_.Pop();
  const WorkStatus status = stored ? retirement.status : WorkStatus::kLocalProtection;
  if (status != WorkStatus::kSuccess) {
    work_.RetireOldest(status);
    context_.owner.OnRequesterFailed();
    return;
  }
  for (uint32_t i = 0; i < retirement.requests; ++i) work_.RetireOldest(status);
  if (retirement.fetches) {
    --fetches_in_flight_;
    context_.owner.WakeRequester();
  }
}

void ReliableRequester::OnTimer() {
  if (std::exchange(waiting_for_receiver_, false)) {
    Rewind();
    return;
  }
  ++context_.counters.timeouts;
  Retry(true);
}

// Every response behind a lost one implies the same NAK, which is worth only one retry.
void ReliableRequester::OnImpliedNak() {
  if (stopped_ || recovering_ || waiting_for_receiver_) return;
  ++context_.counters.implied_naks;
  Retry();
}

// What it covers may have to wait behind a read, so the agent keeps its own count.
void ReliableRequester::ReportAck(const Packet& packet, uint64_t sequence) {
  const uint64_t first = std::max(acknowledged_, congestion_->acknowledged());
  if (sequence < first) return;
  congestion_->OnAck(context_.simulation.now(), packet,
                     {.packets = sequence + 1 - first,
                      .bytes = BytesBefore(sequence + 1) - BytesBefore(first),
                      .acknowledged = sequence + 1,
                      .next_to_send = high_water_});
}

void ReliableRequester::ReportLoss(bool timed_out) {
  if (congestion_ != nullptr) congestion_->control().OnLoss(context_.simulation.now(), timed_out);
}

void ReliableRequester::Retry(bool timed_out) {
  ReportLoss(timed_out);
  if (retries_used_++ >= context_.connection.retry_count) {
    Fail(WorkStatus::kRetriesExceeded);
    return;
  }
  Rewind();
}

void ReliableRequester::Rewind() {
  next_ = awaited_ = acknowledged_;
  sending_ = oldest_;
  recovering_ = true;
  if (selective_) selective_->scoreboard.GoBack();
  if (!waiting_for_receiver_) timer_.Cancel();
  context_.owner.WakeRequester();
}

void ReliableRequester::RestartTimer() {
  const uint8_t exponent = context_.connection.timeout;
  if (exponent == 0 || awaited_ <= acknowledged_) {
    timer_.Cancel();
  } else {
    timer_.Set(context_.simulation.now() + kTimeoutUnit * (int64_t{1} << exponent));
  }
}

void ReliableRequester::NoteDefect(const Defect& defect) {
  if (!defect_ || defect.request < defect_->request) defect_ = defect;
  if (defect.request == oldest_) Fail(defect.status);
}

// Fails the oldest unacknowledged request, behind those that are about to retire.
void ReliableRequester::Fail(WorkStatus status) {
  Stop();
  retirements_.Push({.requests = 1, .status = status});
  context_.memory.Sync(*this);
}

void ReliableRequester::Stop() {
  stopped_ = true;
  timer_.Cancel();
}

}  // namespace fauxnic
