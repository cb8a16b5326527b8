#include "transport/datagram/channel_sender.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "transport/datagram/stream.h"
#include "transport/syndrome.h"

namespace fauxnic::datagram {
namespace {

// The part of an answer's bitmap that is about `first` and later packets.
uint64_t BitsFrom(uint64_t first, uint64_t named) {
  if (named < first) return 0;
  return UINT64_MAX >> (kBitmapSize - 1 - std::min(named - first, kBitmapSize - 1));
}

}  // namespace

ChannelSender::ChannelSender(ChannelContext& context)
    : context_(context),
      round_trip_(context.settings.min_timeout),
      timer_(context.simulation.events, [this] { OnTimeout(); }) {}

uint32_t ChannelSender::Room() const {
  const uint32_t room = context_.settings.window - static_cast<uint32_t>(slots_.size());
  if (context_.congestion == nullptr) return room;
  const std::optional<uint64_t> window = context_.congestion->control().allowance().window_bytes;
  if (!window) return room;
  const uint64_t bytes = std::max<uint64_t>(*window, 1);  // One packet may always go.
  if (bytes_out_ >= bytes) return 0;
  return std::min<uint64_t>(room, 1 + ((bytes - bytes_out_ - 1) / context_.mtu));
}

// A window that shrinks can close on packets that asked for nothing.
void ChannelSender::AwaitRoom(Stream& stream) {
  awaiting_room_.Push(&stream);
  ExpectAnswers();
}

void ChannelSender::ExpectAnswers() {
  Ask();
  RestartTimer();
}

uint64_t ChannelSender::Add(const Parcel& parcel, Packet& packet) {
  AddResponse(parcel);
  if (Room() == 0 || ++unasked_ >= context_.ack_every) packet.ack_request = true;
  if (packet.ack_request) unasked_ = 0;
  Stamp(next() - 1, packet);
  return next() - 1;
}

void ChannelSender::AddResponse(const Parcel& parcel) {
  slots_.Push({.parcel = parcel});
  bytes_out_ += parcel.bytes;
}

uint64_t ChannelSender::Repeat(uint64_t sequence, Packet& packet) {
  uint8_t& attempt = SlotOf(sequence)->attempt;
  attempt = (attempt % request_flag::kAttemptMask) + 1;  // Only a first copy has 0.
  packet.resent = packet.ack_request = true;
  Stamp(sequence, packet);
  return sequence;
}

uint64_t ChannelSender::OpenMessage() {
  open_messages_.Push(true);
  return message_floor_ + open_messages_.size() - 1;
}

void ChannelSender::CloseMessage(uint64_t number) {
  open_messages_[number - message_floor_] = false;
  for (; !open_messages_.empty() && !open_messages_.front(); ++message_floor_) {
    open_messages_.DropFront();
  }
}

void ChannelSender::Stamp(uint64_t sequence, Packet& packet) {
  packet.psn = WrapPsn(sequence);
  packet.floor_distance = static_cast<uint16_t>(sequence - floor_);
  packet.request_flags |= SlotOf(sequence)->attempt;
}

ChannelSender::Slot* ChannelSender::SlotOf(uint64_t sequence) {
  if (sequence - floor_ >= slots_.size()) return nullptr;
  Slot& slot = slots_[sequence - floor_];
  return slot.parcel.stream != nullptr ? &slot : nullptr;
}

// Null unless that copy is still the one that is out.
ChannelSender::Slot* ChannelSender::SlotOf(const Departure& departure) {
  Slot* const slot = SlotOf(departure.sequence);
  return slot != nullptr && slot->departure == departure.number ? slot : nullptr;
}

const Parcel* ChannelSender::Find(uint64_t sequence) {
  const Slot* const slot = SlotOf(sequence);
  return slot != nullptr ? &slot->parcel : nullptr;
}

// The timer starts here and not at the pull, so that waiting for the port is never a timeout.
void ChannelSender::OnDeparture(uint64_t first, const Packet& packet) {
  for (uint64_t sequence = first; sequence < first + PsnsOf(packet); ++sequence) {
    Slot* const slot = SlotOf(sequence);
    if (slot == nullptr) continue;
    slot->departure = ++departures_;
    slot->departed_at = context_.simulation.now();
    slot->timed = packet.ack_request && sequence == first;
    if (!slot->seen) unseen_.Push({.sequence = sequence, .number = departures_});
    unanswered_.Push({.sequence = sequence, .number = departures_});
  }
  if (packet.ack_request || !awaiting_room_.empty()) Ask();
  if (!timer_.running()) RestartTimer();
}

void ChannelSender::OnDiscarded(uint64_t sequence) {
  if (const Slot* const slot = SlotOf(sequence)) slot->parcel.stream->OnLost(sequence);
}

// A packet that asks for an answer asks for all that left before it.
void ChannelSender::Ask() {
  const Time now = context_.simulation.now();
  for (size_t end = unanswered_.size(); end > 0 && unanswered_[end - 1].asked_at == kNever; --end) {
    unanswered_[end - 1].asked_at = now;
    Slot* const slot = SlotOf(unanswered_[end - 1]);
    if (slot == nullptr || std::exchange(slot->asked, true)) continue;
    if (asked_++ == 0) awaiting_since_ = now;
  }
}

void ChannelSender::OnAnswer(PacketPtr answer, Time processed_at) {
  const Time now = heard_at_ = context_.simulation.now();
  const uint64_t named = SequenceNear(floor_, answer->psn);
  const bool plain =
      OpcodeOf(*answer).kind == PacketKind::kAcknowledge && syndrome::IsAck(answer->syndrome);
  const TelemetryPtr telemetry = answer->DetachTelemetry();
  AckSample sample = {.switches = answer->switches_passed()};
  if (telemetry) sample.telemetry = telemetry->reports();

  uint64_t answered_probe = 0;
  uint64_t gap = 0;
  if (const Slot* const slot = SlotOf(named);
      slot != nullptr && slot->attempt == answer->echoed_attempt && slot->departure != 0) {
    NoteEcho(*slot, !plain || (answer->done_bits & 1) != 0, sample);
    if (slot->probes) {
      answered_probe = slot->departure;
      gap = FirstUnseen();
    }
  }
  NoteSeen(*answer, named);
  if (plain) {
    // Oldest first.
    for (uint64_t bits = answer->done_bits & BitsFrom(floor_, named); bits != 0;
         bits ^= std::bit_floor(bits)) {
      Settle(named + 1 - std::bit_width(bits), nullptr, processed_at, sample);
    }
  } else {
    Settle(named, std::move(answer), processed_at, sample);
  }
  FindLosses();
  LoseAllBefore(answered_probe, gap);

  if (context_.congestion != nullptr && sample.packets > 0) {
    sample.acknowledged = floor_;
    while (sample.acknowledged < next() && SlotOf(sample.acknowledged) == nullptr) {
      ++sample.acknowledged;
    }
    sample.next_to_send = next();
    context_.congestion->control().OnAck(now, sample);
  }
  MoveOn();
}

void ChannelSender::NoteSeen(const Packet& answer, uint64_t named) {
  const uint64_t first_unseen = std::min(SequenceNear(floor_, answer.msn), next());
  for (seen_until_ = std::max(seen_until_, floor_); seen_until_ < first_unseen; ++seen_until_) {
    NoteSeen(seen_until_);
  }
  for (uint64_t bits = answer.seen_bits & BitsFrom(seen_until_, named); bits != 0;
       bits &= bits - 1) {
    NoteSeen(named - std::countr_zero(bits));
  }
}

// Of a packet that went more than once, it isn't known which copy was seen.
void ChannelSender::NoteSeen(uint64_t sequence) {
  Slot* const slot = SlotOf(sequence);
  if (slot == nullptr) return;
  slot->seen = true;
  if (slot->attempt == 0) newest_seen_ = std::max(newest_seen_, slot->departure);
}

// The answer is to the very copy that is out.
void ChannelSender::NoteEcho(const Slot& slot, bool settles, AckSample& sample) {
  newest_seen_ = std::max(newest_seen_, slot.departure);
  if (settles) newest_answered_ = std::max(newest_answered_, slot.departure);
  // The answer to one that was held says nothing of the path.
  if (!slot.timed || (settles && slot.may_be_held() && !slot.probes)) return;
  sample.round_trip = context_.simulation.now() - slot.departed_at;
  round_trip_.Add(*sample.round_trip);
}

void ChannelSender::Settle(uint64_t sequence, PacketPtr answer, Time processed_at,
                           AckSample& sample) {
  Slot* const slot = SlotOf(sequence);
  if (slot == nullptr) return;
  const Parcel parcel = Release(*slot);
  ++sample.packets;
  sample.bytes += parcel.bytes;
  parcel.stream->OnAnswer(parcel, std::move(answer), processed_at);
}

Parcel ChannelSender::Release(Slot& slot) {
  bytes_out_ -= slot.parcel.bytes;
  if (slot.asked) --asked_;
  return std::exchange(slot.parcel, {});
}

template <typename Predicate>
void ChannelSender::AbandonIf(Predicate chosen) {
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (slots_[i].parcel.stream != nullptr && chosen(slots_[i].parcel)) Release(slots_[i]);
  }
  // One of them may have been the only packet to ask for an answer.
  Ask();
  MoveOn();
}

void ChannelSender::Abandon(const Transaction& transaction) {
  AbandonIf([&](const Parcel& parcel) { return parcel.transaction == &transaction; });
}

void ChannelSender::Abandon(const Stream& stream) {
  awaiting_room_.EraseIf([&](const Stream* waiting) { return waiting == &stream; });
  AbandonIf([&](const Parcel& parcel) { return parcel.stream == &stream; });
}

uint64_t ChannelSender::FirstUnseen() {
  uint64_t sequence = floor_;
  while (sequence < next() && (SlotOf(sequence) == nullptr || SlotOf(sequence)->seen)) ++sequence;
  return sequence;
}

void ChannelSender::FindLosses() {
  for (; !unseen_.empty(); unseen_.DropFront()) {
    const Departure& oldest = unseen_.front();
    const Slot* const slot = SlotOf(oldest);
    if (slot == nullptr || slot->seen) continue;
    if (oldest.number + context_.settings.reorder_tolerance >= newest_seen_) break;
    Lose(oldest.sequence, false);
  }
}

// But not those that were held behind the gap, whose answers are yet to come.
void ChannelSender::LoseAllBefore(uint64_t departure, uint64_t gap) {
  for (size_t i = 0; i < unanswered_.size() && unanswered_[i].number < departure; ++i) {
    const uint64_t sequence = unanswered_[i].sequence;
    const Slot* const slot = SlotOf(unanswered_[i]);
    if (slot != nullptr && (!slot->may_be_held() || sequence <= gap)) Lose(sequence, false);
  }
}

void ChannelSender::Lose(uint64_t sequence, bool timed_out) {
  Slot& slot = *SlotOf(sequence);
  slot.departure = 0;
  slot.probes = timed_out;
  if (context_.congestion != nullptr) {
    context_.congestion->control().OnLoss(context_.simulation.now(), timed_out);
  }
  if (timed_out) ++slot.parcel.stream->counters().timeouts;
  slot.parcel.stream->OnLost(sequence);
}

void ChannelSender::MoveOn() {
  for (; !slots_.empty() && slots_.front().parcel.stream == nullptr; ++floor_) slots_.DropFront();
  while (!awaiting_room_.empty() && Room() > 0) awaiting_room_.Pop()->OnRoom();
  RestartTimer();
}

// While answers come in the order of leaving, the oldest is only waiting its turn.
void ChannelSender::RestartTimer() {
  while (!unanswered_.empty() && SlotOf(unanswered_.front()) == nullptr) unanswered_.DropFront();
  if (unanswered_.empty() || unanswered_.front().asked_at == kNever) {
    timer_.Cancel();
    return;
  }
  const Departure& oldest = unanswered_.front();
  const bool overtaken = oldest.number < newest_answered_;
  timer_.Set(std::max({oldest.asked_at, timed_out_at_, overtaken ? Time::zero() : heard_at_}) +
             round_trip_.timeout());
}

// A packet that is held waits for the gap before it, so the probe goes there.
void ChannelSender::OnTimeout() {
  const Time now = timed_out_at_ = context_.simulation.now();
  uint64_t sequence = unanswered_.front().sequence;
  if (SlotOf(sequence)->may_be_held()) sequence = std::min(sequence, FirstUnseen());
  const Slot& slot = *SlotOf(sequence);
  if (slot.departure == 0) return;  // Its departure will start the timer again.
  if (now - slot.departed_at >= round_trip_.timeout()) {
    round_trip_.BackOff();
    Lose(sequence, true);
  }
  RestartTimer();
}

}  // namespace fauxnic::datagram
