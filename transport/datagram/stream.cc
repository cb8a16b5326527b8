#include "transport/datagram/stream.h"

#include <algorithm>
#include <span>
#include <utility>

#include "transport/datagram/initiator.h"
#include "transport/syndrome.h"

namespace fauxnic::datagram {
namespace {

// A request that is no longer goes whole: to interleave those would only make each of them later,
// and scatter their DMA.
constexpr uint32_t kPacketsInATurn = 4;

PacketKind KindOf(Operation operation) {
  switch (operation) {
    case Operation::kSend: return PacketKind::kSend;
    case Operation::kWrite: return PacketKind::kWrite;
    case Operation::kRead: return PacketKind::kReadRequest;
    case Operation::kCompareSwap: return PacketKind::kCompareSwap;
    default: return PacketKind::kFetchAdd;
  }
}

std::pair<WorkStatus, Failure> MeaningOf(uint8_t code) {
  using enum WorkStatus;
  switch (code) {
    case syndrome::kInvalidRequest: return {kRemoteInvalidRequest, Failure::kAsItsStatus};
    case syndrome::kReceiveTooShort: return {kRemoteInvalidRequest, Failure::kReceiveTooShort};
    case syndrome::kRemoteAccessError: return {kRemoteAccess, Failure::kAsItsStatus};
    case syndrome::kWrongQueueToken: return {kRemoteAccess, Failure::kWrongQueueToken};
    case syndrome::kRemoteOperationError: return {kRemoteOperation, Failure::kAsItsStatus};
    case syndrome::kNoSuchQueue: return {kRemoteOperation, Failure::kNoSuchQueue};
    case syndrome::kUnknownPeer: return {kRemoteOperation, Failure::kUnknownPeer};
    default: return {kBadResponse, Failure::kAsItsStatus};
  }
}

bool TakesReceive(const SendRequest& request) {
  return request.operation == Operation::kSend ||
         (request.operation == Operation::kWrite && request.immediate);
}

}  // namespace

bool Stream::reliable() const { return initiator_.settings().assurance != Assurance::kUnreliable; }

bool Stream::in_order() const { return initiator_.settings().assurance == Assurance::kInOrder; }

void Stream::Send(Transaction& transaction) {
  transaction.progress.phase = Transaction::Phase::kSending;
  transaction.attempt = {.moved_at = channel_.context().simulation.now()};
  waiting_.Push(&transaction);
  if (!awaits_room_) Wake();
}

void Stream::Unqueue() {
  const auto failed = [](const Transaction* transaction) { return transaction->failed(); };
  std::erase_if(active_, failed);
  waiting_.EraseIf(failed);
}

void Stream::Drop(Transaction& transaction) {
  Transaction::Attempt& attempt = transaction.attempt;
  if (const auto message = std::exchange(attempt.message, std::nullopt)) {
    channel_.CloseMessage(*message);
  }
  if (attempt.unanswered == 0) return;
  unanswered_ -= std::exchange(attempt.unanswered, 0);
  channel_.Abandon(transaction);
}

void Stream::Restart() {
  active_.clear();
  waiting_ = {};
  stalled_ = false;
}

PacketPtr Stream::NextPacket() {
  if (PacketPtr packet = NextRepeat()) return packet;
  while (Transaction* const transaction = WhoseTurn()) {
    if (reliable() && channel_.Room() == 0) {
      if (!std::exchange(awaits_room_, true)) channel_.AwaitRoom(*this);
      initiator_.WatchForSilence();
      break;
    }
    if (PacketPtr packet = NextOf(*transaction)) return packet;
  }
  return nullptr;
}

// Taking turns is what lets a short request overtake a long one.
Transaction* Stream::WhoseTurn() {
  const size_t most = in_order() ? 1 : channel_.context().settings.interleave;
  while (active_.size() < most && !waiting_.empty()) active_.push_back(waiting_.Pop());
  if (active_.empty() || stalled_) return nullptr;
  if (turn_ >= active_.size()) turn_ = 0;
  return active_[turn_];
}

PacketPtr Stream::NextRepeat() {
  while (!lost_.empty()) {
    const uint64_t sequence = lost_.Pop();
    const Parcel* const parcel = channel_.Find(sequence);
    if (parcel == nullptr) continue;
    if (PacketPtr packet = Build(*parcel)) {
      ++counters().retransmits;
      staged_.Push({.first = channel_.Repeat(sequence, *packet)});
      return packet;
    }
    FailLocally(*parcel->transaction);
  }
  return nullptr;
}

PacketPtr Stream::NextOf(Transaction& transaction) {
  const Parcel parcel = ParcelOf(transaction);
  PacketPtr packet = Build(parcel);
  if (!packet) {
    FailLocally(transaction);
    return nullptr;
  }
  ++transaction.attempt.made;
  if (reliable()) {
    Number(parcel, *packet);
  } else {
    leaving_.Push(&transaction);
  }
  if (transaction.attempt.made == transaction.progress.packets) {
    active_.erase(active_.begin() + static_cast<ptrdiff_t>(turn_));
  } else if (transaction.attempt.made % kPacketsInATurn == 0) {
    ++turn_;
  }
  return packet;
}

void Stream::Number(const Parcel& parcel, Packet& packet) {
  Transaction& transaction = *parcel.transaction;
  Transaction::Attempt& attempt = transaction.attempt;
  const uint32_t further = transaction.progress.packets - attempt.made;
  if (transaction.request.operation == Operation::kRead) {
    packet.msn = std::min({1 + further, kLongestRun, channel_.Room()});
  }
  packet.ack_request = further == 0 || Fetches(transaction.request.operation);
  const Run run = {.first = channel_.Add(parcel, packet), .count = PsnsOf(packet)};
  attempt.unanswered += run.count;
  unanswered_ += run.count;
  for (uint32_t i = 1; i < run.count; ++i, ++attempt.made)
    channel_.AddResponse(ParcelOf(transaction));
  staged_.Push(run);
}

Parcel Stream::ParcelOf(Transaction& transaction) {
  const SendRequest& request = transaction.request;
  Transaction::Attempt& attempt = transaction.attempt;
  if (attempt.made == 0 && transaction.progress.packets > 1 && TakesReceive(request)) {
    attempt.message = channel_.OpenMessage();
  }
  const uint32_t mtu = channel_.context().mtu;
  const uint64_t left = request.length - (uint64_t{attempt.made} * mtu);
  uint8_t flags = request.immediate && TakesReceive(request) ? request_flag::kImmediate : 0;
  if (in_order()) flags |= request_flag::kInOrder | (unanswered_ > 0 ? request_flag::kFollows : 0);
  return {.stream = this,
          .transaction = &transaction,
          .index = attempt.made,
          .bytes = static_cast<uint16_t>(std::min<uint64_t>(mtu, left)),
          .flags = flags};
}

// Every packet describes its whole request, so the target can take them in any order. This gives
// null if a local key forbids it.
PacketPtr Stream::Build(const Parcel& parcel) {
  const Transaction& transaction = *parcel.transaction;
  const SendRequest& request = transaction.request;
  ChannelContext& context = channel_.context();
  const bool fetches = Fetches(request.operation);
  const Opcode opcode = {KindOf(request.operation), fetches || parcel.index == 0,
                         fetches || parcel.index + 1 == transaction.progress.packets};
  PacketPtr packet = context.NewPacket(
      reliable() ? Service::kReliableJetty : Service::kUnreliableJetty, opcode, identity_.priority);
  packet->destination_qp = request.datagram.qp;
  packet->queue_key = request.datagram.queue_key;
  packet->source_qp = identity_.qp.number;
  packet->request_flags = parcel.flags;
  if (request.operation != Operation::kSend) {
    packet->remote_address = request.remote_address;
    packet->remote_key = request.remote_key;
  }
  if (opcode.is_atomic()) {
    packet->combining = static_cast<uint32_t>(request.combining);
    packet->swap_or_add = request.swap_or_add;
    packet->atomic_value = request.compare;
    return packet;
  }
  const uint32_t offset = parcel.index * context.mtu;
  packet->remote_length = static_cast<uint32_t>(request.length);
  packet->offset = offset;
  if (fetches) {
    packet->msn = 1;
    return packet;
  }

  packet->msn = static_cast<uint32_t>(transaction.attempt.message.value_or(0));
  packet->message_floor = static_cast<uint32_t>(channel_.message_floor());
  packet->wide_immediate = request.immediate.value_or(0);
  packet->solicited = request.solicited;
  packet->payload_size = parcel.bytes;
  if (!request.inline_data.empty()) {
    context.simulation.packets.SetPayload(
        *packet, std::span(request.inline_data).subspan(offset, parcel.bytes));
  } else if (!initiator_.memory().Load({request.segments, offset, Access::kLocalRead}, *packet)) {
    return nullptr;
  }
  return packet;
}

void Stream::OnDeparture(const Packet& packet) {
  const Simulation& simulation = channel_.context().simulation;
  if (!reliable()) {
    Transaction* const transaction = leaving_.Pop();
    if (transaction == nullptr) return;
    simulation.Emit(event::RequestPacketLeaving{qp(), transaction->position});
    if (OpcodeOf(packet).last) HandBack(*transaction);
    return;
  }
  const uint64_t sequence = staged_.Pop().first;
  channel_.OnDeparture(sequence, packet);
  const Parcel* const parcel = channel_.Find(sequence);
  if (parcel == nullptr) return;
  Transaction& transaction = *parcel->transaction;
  simulation.Emit(event::RequestPacketLeaving{qp(), transaction.position});
  if (!std::exchange(transaction.attempt.awaited, true)) {
    transaction.attempt.moved_at = simulation.now();
  }
  if (transaction.halted() || stalled_) channel_.ExpectAnswers();
  initiator_.WatchForSilence();
}

// The packets behind it were discarded with it, and must go again.
void Stream::OnLoadFault(const Packet& /*packet*/) {
  if (!reliable()) {
    if (Transaction* const faulted = leaving_.Pop()) FailLocally(*faulted);
    while (!leaving_.empty()) {
      Transaction* const spoilt = leaving_.Pop();
      if (spoilt == nullptr) continue;
      Forget(*spoilt);
      Drop(*spoilt);
      Send(*spoilt);
    }
    return;
  }
  if (const Parcel* const parcel = channel_.Find(staged_.Pop().first))
    FailLocally(*parcel->transaction);
  while (!staged_.empty()) {
    const Run run = staged_.Pop();
    for (uint32_t i = 0; i < run.count; ++i) channel_.OnDiscarded(run.first + i);
  }
}

void Stream::OnLost(uint64_t sequence) {
  lost_.Push(sequence);
  Wake();
}

void Stream::OnRoom() {
  awaits_room_ = false;
  Wake();
}

void Stream::OnAnswer(const Parcel& parcel, PacketPtr answer, Time processed_at) {
  Transaction& transaction = *parcel.transaction;
  Transaction::Attempt& attempt = transaction.attempt;
  const Simulation& simulation = channel_.context().simulation;
  initiator_.memory().StartAt(processed_at);
  --unanswered_;
  attempt.awaited = --attempt.unanswered > 0 && attempt.awaited;
  attempt.moved_at = simulation.now();
  if (answer && !syndrome::IsAck(answer->syndrome)) {
    OnRefusal(transaction, answer->syndrome);
  } else if (answer || Fetches(transaction.request.operation)) {
    OnFetched(parcel, std::move(answer));
  }

  const bool halted = transaction.halted();
  if (halted) {
    std::erase(active_, &transaction);
    channel_.ExpectAnswers();
  }
  if (attempt.unanswered == 0 && (halted || attempt.made == transaction.progress.packets)) {
    simulation.Emit(event::RequestAnswered{qp(), transaction.position});
    HandBack(transaction);
  }
}

void Stream::OnRefusal(Transaction& transaction, uint8_t code) {
  const bool not_ready = syndrome::IsReceiverNotReady(code);
  ++(not_ready ? counters().rnr_naks_received : counters().naks_received);
  if (!not_ready && code != syndrome::kSequenceError) {
    const auto [status, failure] = MeaningOf(code);
    transaction.Fail(status, failure);
    return;
  }
  transaction.attempt.refused = true;
  if (not_ready) transaction.attempt.rnr_delay = syndrome::RnrDelay(code);
  stalled_ = in_order();
}

void Stream::OnFetched(const Parcel& parcel, PacketPtr answer) {
  Transaction& transaction = *parcel.transaction;
  const SendRequest& request = transaction.request;
  const bool atomic = IsAtomic(request.operation);
  const PacketKind due = atomic ? PacketKind::kAtomicAcknowledge : PacketKind::kReadResponse;
  if (!answer || !Fetches(request.operation) || OpcodeOf(*answer).kind != due ||
      answer->payload_size != (atomic ? 0 : parcel.bytes)) {
    transaction.Fail(WorkStatus::kBadResponse);
  }
  if (transaction.failed()) return;

  ChannelContext& context = channel_.context();
  if (atomic) {
    context.simulation.packets.SetPayload(*answer,
                                          std::as_bytes(std::span(&answer->atomic_value, 1)));
  } else if (!std::exchange(transaction.progress.landed_any, true)) {
    initiator_.BeforeLanding(transaction);
  }
  const Placement place = {request.segments, uint64_t{parcel.index} * context.mtu,
                           Access::kLocalWrite};
  if (!initiator_.memory().Store(place, std::move(answer))) {
    transaction.Fail(WorkStatus::kLocalProtection);
  }
}

void Stream::FailLocally(Transaction& transaction) {
  transaction.Fail(WorkStatus::kLocalProtection);
  Forget(transaction);
  HandBack(transaction);
}

void Stream::Forget(Transaction& transaction) {
  std::erase(active_, &transaction);
  for (size_t i = 0; i < leaving_.size(); ++i) {
    if (leaving_[i] == &transaction) leaving_[i] = nullptr;
  }
}

void Stream::HandBack(Transaction& transaction) {
  Drop(transaction);
  initiator_.OnSettled(transaction);
}

}  // namespace fauxnic::datagram
