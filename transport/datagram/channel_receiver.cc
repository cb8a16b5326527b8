#include "transport/datagram/channel_receiver.h"

#include <algorithm>
#include <utility>

#include "transport/datagram/target.h"
#include "transport/syndrome.h"

namespace fauxnic::datagram {
namespace {

// Each message up to the newest has a place. One that is further ahead than two of the largest
// windows is taken for noise, since a single packet could otherwise cost gigabytes.
constexpr uint64_t kMostUnseenMessages = 1 << 16;

// A message's number has 32 bits on the wire.
uint64_t MessageNear(uint64_t reference, uint64_t number) {
  return reference + static_cast<int32_t>(number - reference);
}

}  // namespace

Ticket ChannelReceiver::TicketOf(const Packet& request) const {
  return {.sequence = SequenceNear(floor_, request.psn),
          .source = request.source_qp,
          .target = request.destination_qp,
          .asker = request.sender,
          .attempt = static_cast<uint8_t>(request.request_flags & request_flag::kAttemptMask),
          .priority = static_cast<uint8_t>(request.route.traffic_class >> 5),
          .psns = static_cast<uint8_t>(PsnsOf(request))};
}

ChannelReceiver::Record* ChannelReceiver::RecordOf(uint64_t sequence) {
  return sequence - floor_ < records_.size() ? &records_[sequence - floor_] : nullptr;
}

void ChannelReceiver::Note(const Ticket& ticket, Record::State state, uint64_t result) {
  for (uint32_t i = 0; i < ticket.psns; ++i) {
    if (Record* const record = RecordOf(ticket.sequence + i)) *record = {state, result};
  }
}

void ChannelReceiver::Admit(PacketPtr request) {
  const Ticket ticket = TicketOf(*request);
  if (ticket.sequence < floor_) return;  // Its sender no longer cares.
  RaiseFloor(ticket.sequence - request->floor_distance);
  RaiseMessageFloor(*request);
  while (RecordOf(ticket.sequence + ticket.psns - 1) == nullptr) records_.Push({});

  Record& record = *RecordOf(ticket.sequence);
  if (record.state != Record::kUnseen) return OnDuplicate(record, std::move(request));
  if (!HasFlag(*request, request_flag::kInOrder)) {
    ready_ = std::move(request);
    return;
  }
  const bool asks = request->ack_request;
  record = {.state = Record::kHeld, .held = std::move(request)};
  if (asks && ticket.sequence > in_order_) {
    SyncTargets();
    SendAck(ticket);  // It shows the gap.
  }
}

void ChannelReceiver::RaiseFloor(uint64_t floor) {
  for (; floor_ < floor && !records_.empty(); ++floor_) records_.Pop();
  floor_ = std::max(floor_, floor);
  in_order_ = std::max(in_order_, floor_);
}

// A message below the floor that is still unfinished never will be.
void ChannelReceiver::RaiseMessageFloor(const Packet& request) {
  if (OpcodeOf(request).awaits_response()) return;
  const uint64_t floor = MessageNear(message_floor_, request.message_floor);
  if (static_cast<int64_t>(floor - message_floor_) <= 0) return;
  for (; message_floor_ != floor && !messages_.empty(); ++message_floor_) {
    const std::optional<uint32_t> number = messages_.Pop();
    Target* const target = number ? owner_.FindTarget(*number) : nullptr;
    if (target != nullptr) target->Abandon(*this, message_floor_);
  }
  message_floor_ = floor;
}

// A read is executed again, and the rest are answered from memory.
void ChannelReceiver::OnDuplicate(const Record& record, PacketPtr request) {
  const Ticket ticket = TicketOf(*request);
  if (Target* const target = owner_.FindTarget(ticket.target)) {
    ++target->counters().duplicate_requests;
  }
  SyncTargets();
  switch (record.state) {
    case Record::kRead: ready_ = std::move(request); break;
    case Record::kUpdated: SendOriginal(ticket, record.result); break;
    case Record::kRefused: Refuse(ticket, static_cast<uint8_t>(record.result)); break;
    default: SendAck(ticket);
  }
}

PacketPtr ChannelReceiver::TakeReady() {
  if (ready_) return std::move(ready_);
  while (Record* const record = RecordOf(in_order_)) {
    if (record->state == Record::kUnseen) break;
    ++in_order_;
    if (record->state == Record::kHeld) return std::move(record->held);
  }
  return nullptr;
}

void ChannelReceiver::Execute(PacketPtr request, Time processed_at) {
  const Ticket ticket = TicketOf(*request);
  // The packet that asked for an answer may have overtaken this one.
  const bool prompt = request->ack_request || RecordOf(ticket.sequence + 1) != nullptr;
  Note(ticket, Record::kExecuting);
  const uint8_t code = Offer(ticket, std::move(request), processed_at);
  if (!syndrome::IsAck(code)) {
    Refuse(ticket, code);
  } else if (std::ranges::find(unsynced_, ticket.target) == unsynced_.end()) {
    unsynced_.push_back(ticket.target);
  }
  if (prompt) SyncTargets();
}

uint8_t ChannelReceiver::Deliver(PacketPtr request, Time processed_at) {
  RaiseMessageFloor(*request);
  const Ticket ticket = {.source = request->source_qp, .target = request->destination_qp};
  return Offer(ticket, std::move(request), processed_at);
}

// Returns a syndrome.
uint8_t ChannelReceiver::Offer(const Ticket& ticket, PacketPtr request, Time processed_at) {
  // A read that comes again has had its place in the order.
  const bool in_order =
      HasFlag(*request, request_flag::kInOrder) && ticket.sequence + 1 == in_order_;
  if (in_order && HasFlag(*request, request_flag::kFollows) && stalled_.contains(ticket.source)) {
    return syndrome::kSequenceError;
  }
  Target* const target = owner_.FindTarget(ticket.target);
  const uint8_t code = target != nullptr
                           ? target->Execute(*this, ticket, std::move(request), processed_at)
                           : syndrome::kNoSuchQueue;
  if (in_order && syndrome::IsReceiverNotReady(code)) {
    stalled_.insert(ticket.source);
  } else if (in_order) {
    stalled_.erase(ticket.source);
  }
  return code;
}

void ChannelReceiver::SyncTargets() {
  for (const uint32_t number : unsynced_) {
    if (Target* const target = owner_.FindTarget(number)) target->Sync();
  }
  unsynced_.clear();
}

uint64_t ChannelReceiver::MessageOf(const Packet& request) const {
  return MessageNear(message_floor_, request.msn);
}

bool ChannelReceiver::NoteIfNew(uint64_t message, uint32_t target) {
  if (static_cast<int64_t>(message - message_floor_) < 0) return false;
  if (message - message_floor_ > messages_.size() + kMostUnseenMessages) return false;
  while (messages_.size() <= message - message_floor_) messages_.Push(std::nullopt);
  std::optional<uint32_t>& known = messages_[message - message_floor_];
  if (known) return false;
  known = target;
  return true;
}

void ChannelReceiver::NoteStored(const Ticket& ticket) {
  Note(ticket, Record::kStored);
  if (ticket.sequence > newest_stored_) {
    const uint64_t ahead = ticket.sequence - std::exchange(newest_stored_, ticket.sequence);
    stored_bits_ = ahead < kBitmapSize ? stored_bits_ << ahead : 0;
  }
  const uint64_t back = newest_stored_ - ticket.sequence;
  if (back < kBitmapSize) stored_bits_ |= uint64_t{1} << back;
}

// A repeated packet is named in an acknowledgement of its own, so that its sender can time it.
void ChannelReceiver::OnStored(const Ticket& ticket) {
  const uint64_t sequence = ticket.sequence;
  const bool fits =
      std::max(batch_.newest.sequence, sequence) - std::min(batch_.oldest, sequence) < kBitmapSize;
  if (!fits || ticket.attempt != 0) SendBatch();
  NoteStored(ticket);
  if (batch_.count++ == 0) batch_ = {.oldest = sequence, .newest = ticket, .count = 1};
  batch_.oldest = std::min(batch_.oldest, sequence);
  if (sequence > batch_.newest.sequence) batch_.newest = ticket;
  if (ticket.attempt != 0) SendBatch();
  OnSynced();
}

void ChannelReceiver::OnUpdated(const Ticket& ticket, uint64_t original) {
  Note(ticket, Record::kUpdated, original);
  SendOriginal(ticket, original);
  OnSynced();
}

void ChannelReceiver::OnFailed(const Ticket& ticket, uint8_t code) {
  Refuse(ticket, code);
  OnSynced();
}

// Coalescing needs no timer: an acknowledgement waits only for one that is on its way through the
// NIC.
void ChannelReceiver::OnSynced() {
  if (--syncing_ == 0 || batch_.count >= context_.ack_every) SendBatch();
}

void ChannelReceiver::SendBatch() {
  if (std::exchange(batch_.count, 0) > 0) SendAck(batch_.newest);
}

template <typename Predicate>
uint64_t ChannelReceiver::BitsBetween(uint64_t first, uint64_t named, Predicate chosen) {
  uint64_t bits = 0;
  for (uint64_t back = 0; back < kBitmapSize && named - back >= first; ++back) {
    const Record* const record = RecordOf(named - back);
    bits |= uint64_t{record != nullptr && chosen(record->state)} << back;
  }
  return bits;
}

PacketPtr ChannelReceiver::NewAnswer(PacketKind kind, const Ticket& ticket) {
  PacketPtr answer = context_.NewPacket(Service::kReliableJetty, {kind}, ticket.priority);
  answer->psn = WrapPsn(ticket.sequence);
  answer->echoed_attempt = ticket.attempt;
  answer->destination_qp = ticket.source;
  answer->source_qp = ticket.target;
  answer->asker = ticket.asker;
  answer->syndrome = syndrome::kAck;
  answer->msn = WrapPsn(in_order_);
  answer->seen_bits = BitsBetween(in_order_, ticket.sequence,
                                  [](Record::State state) { return state != Record::kUnseen; });
  return answer;
}

void ChannelReceiver::SendAck(const Ticket& ticket) {
  PacketPtr ack = NewAnswer(PacketKind::kAcknowledge, ticket);
  const auto stored = [](Record::State state) { return state == Record::kStored; };
  ack->done_bits = ticket.sequence == newest_stored_ ? stored_bits_
                                                     : BitsBetween(floor_, ticket.sequence, stored);
  owner_.SendAnswer(std::move(ack), ticket);
}

void ChannelReceiver::SendOriginal(const Ticket& ticket, uint64_t original) {
  PacketPtr answer = NewAnswer(PacketKind::kAtomicAcknowledge, ticket);
  answer->atomic_value = original;
  owner_.SendAnswer(std::move(answer), ticket);
}

void ChannelReceiver::Refuse(const Ticket& ticket, uint8_t code) {
  Note(ticket, Record::kRefused, code);
  for (uint32_t i = 0; i < ticket.psns; ++i) {
    PacketPtr refusal = NewAnswer(PacketKind::kAcknowledge, ticket.At(i));
    refusal->syndrome = code;
    owner_.SendAnswer(std::move(refusal), ticket);
  }
}

}  // namespace fauxnic::datagram
