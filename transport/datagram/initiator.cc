#include "transport/datagram/initiator.h"

#include <algorithm>
#include <string>
#include <vector>

#include <absl/strings/str_cat.h>

#include "transport/datagram/stream.h"

namespace fauxnic::datagram {

using Phase = Transaction::Phase;

Initiator::Initiator(Simulation& simulation, const InitiatorSettings& settings, MemoryPort& memory,
                     InitiatorOwner& owner)
    : simulation_(simulation),
      settings_(settings),
      memory_(memory),
      owner_(owner),
      resting_(simulation.events, [this](Transaction* transaction) { Wake(*transaction); }),
      silence_(simulation.events, [this] { OnSilence(); }) {}

void Initiator::Advance() {
  for (const SendRequest* next = owner_.Peek(); next != nullptr && !MustWait(*next);
       next = owner_.Peek()) {
    if (spent_.empty()) {
      spent_.emplace_back();
      spent_.front().place = spent_.begin();
    }
    live_.splice(live_.end(), spent_, spent_.begin());
    owner_.Take(live_.back());
    Begin(live_.back());
  }
}

// A target that keeps order sees to the rest, but it reads memory only as its responses leave.
bool Initiator::MustWait(const SendRequest& request) const {
  const bool strong = request.placing == Placing::kStrong;
  if (settings_.assurance == Assurance::kInOrder) return (strong || request.fenced) && fetches_ > 0;
  return (strong && placed_ > 0) || (request.fenced && fetches_ > 0);
}

void Initiator::Count(const SendRequest& request, int change) {
  if (request.placing != Placing::kUnordered) placed_ += change;
  if (Fetches(request.operation)) fetches_ += change;
}

void Initiator::Begin(Transaction& transaction) {
  const SendRequest& request = transaction.request;
  transaction.progress = {};
  transaction.attempt = {};
  Count(request, 1);
  if (!Vet(transaction)) return;

  Stream& stream = *transaction.progress.stream;
  const uint32_t mtu = stream.channel().context().mtu;
  transaction.progress.packets = std::max<uint64_t>(1, (request.length + mtu - 1) / mtu);
  const Time lag = settings_.assurance == Assurance::kInOrder
                       ? Time::zero()
                       : simulation_.LagOf(Latitude::Lag::kUnorderedRequest, stream.qp().serial);
  if (lag > Time::zero()) return Rest(transaction, lag);
  stream.Send(transaction);
}

// Finds its stream, or else fails it with what can be told before sending it.
bool Initiator::Vet(Transaction& transaction) {
  const SendRequest& request = transaction.request;
  const auto refuse = [&](WorkStatus status, std::string_view cause) {
    transaction.Fail(status);
    Land(transaction, cause);
    return false;
  };
  if (request.doom) return refuse(request.doom.status, "an injected fault chose it");
  if (request.malformed) {
    return refuse(WorkStatus::kLocalOperation,
                  request.defect != nullptr ? request.defect : "its entry makes no sense");
  }
  const bool send = request.operation == Operation::kSend;
  const bool reliable = settings_.assurance != Assurance::kUnreliable;
  if (request.operation > Operation::kFetchAdd || request.invalidates || !(send || reliable)) {
    return refuse(WorkStatus::kLocalOperation, "this kind of queue doesn't have that operation");
  }
  Stream* const stream = transaction.progress.stream = owner_.StreamFor(request);
  if (stream == nullptr) return refuse(WorkStatus::kFlushed, {});

  const uint64_t longest =
      std::min(send ? settings_.max_send : settings_.max_transfer, kMaxMessageSize);
  const bool atomic = IsAtomic(request.operation);
  if (atomic ? request.length != kAtomicSize : request.length > longest) {
    return refuse(WorkStatus::kLocalLength,
                  absl::StrCat("it has ", request.length, " bytes, and must have ",
                               atomic ? "" : "at most ", atomic ? kAtomicSize : longest));
  }
  const Access access = Fetches(request.operation) ? Access::kLocalWrite : Access::kLocalRead;
  const auto permitted = [&](const Segment& segment) { return memory_.Permits(segment, access); };
  return std::ranges::all_of(request.segments, permitted) ||
         refuse(WorkStatus::kLocalProtection, {});
}

void Initiator::Rest(Transaction& transaction, Time length) {
  transaction.progress.phase = Phase::kResting;
  resting_.Push(simulation_.now() + length, &transaction);
}

// In a stalled stream it only takes its place in the line again.
void Initiator::Wake(Transaction& transaction) {
  Stream& stream = *transaction.progress.stream;
  stream.Send(transaction);
  RestartIfQuiet(stream);
}

void Initiator::OnSettled(Transaction& transaction) {
  const Transaction::Attempt& attempt = transaction.attempt;
  Stream& stream = *transaction.progress.stream;
  if (attempt.rnr_delay && settings_.rnr_retry != InitiatorSettings::kEndlessRetries &&
      transaction.progress.rnr_retries++ >= settings_.rnr_retry) {
    transaction.Fail(WorkStatus::kRnrRetriesExceeded);
  }
  if (transaction.failed() || !attempt.refused) {
    Land(transaction);
  } else if (attempt.rnr_delay) {
    Rest(transaction, *attempt.rnr_delay);
  } else {
    stream.Send(transaction);
  }
  RestartIfQuiet(stream);
}

// Once all that a stalled stream sent has been refused, and has rested, it all goes again in order.
void Initiator::RestartIfQuiet(Stream& stream) {
  if (!stream.stalled() || stream.has_unanswered()) return;
  std::vector<Transaction*> again;
  for (Transaction& transaction : live_) {
    if (transaction.progress.stream != &stream) continue;
    if (transaction.progress.phase == Phase::kResting) return;
    again.push_back(&transaction);
  }
  stream.Restart();
  for (Transaction* transaction : again) {
    stream.Drop(*transaction);
    stream.Send(*transaction);
  }
}

// One that has yet to go is only waiting its turn, unless its whole channel is silent.
Time Initiator::SilentSince(const Transaction& transaction) const {
  if (transaction.progress.phase != Phase::kSending ||
      settings_.assurance == Assurance::kUnreliable) {
    return kNever;
  }
  const ChannelSender& channel = transaction.progress.stream->channel();
  return std::max({channel.awaiting_since(), transaction.attempt.moved_at,
                   transaction.attempt.awaited ? Time::zero() : channel.heard_at()});
}

void Initiator::OnSilence() {
  // Each look visits every request, so looks are kept apart.
  constexpr int kLooksPerTimeout = 16;
  const Time now = simulation_.now();
  std::vector<Transaction*> expired;
  std::vector<Stream*> streams;
  for (Transaction& transaction : live_) {
    const Time since = SilentSince(transaction);
    if (since == kNever) continue;
    if (const Time deadline = since + settings_.timeout; deadline > now) {
      silence_.SetNoLaterThan(std::max(deadline, now + (settings_.timeout / kLooksPerTimeout)));
      continue;
    }
    Stream* const stream = transaction.progress.stream;
    transaction.Fail(WorkStatus::kRetriesExceeded, stream->channel().ever_heard()
                                                       ? Failure::kAsItsStatus
                                                       : Failure::kNeverAnswered);
    expired.push_back(&transaction);
    if (std::ranges::find(streams, stream) == streams.end()) streams.push_back(stream);
  }
  for (Stream* stream : streams) stream->Unqueue();
  for (Transaction* transaction : expired) {
    transaction->progress.stream->Drop(*transaction);
    Land(*transaction);
  }
  for (Stream* stream : streams) RestartIfQuiet(*stream);
}

void Initiator::Cancel(Stream& stream) {
  stream.Restart();
  resting_.Discard([&](const Transaction* resting) { return resting->progress.stream == &stream; });
  for (Transaction& transaction : live_) {
    if (transaction.progress.stream != &stream) continue;
    transaction.Fail(WorkStatus::kFlushed);
    stream.Drop(transaction);
    Land(transaction);
  }
}

void Initiator::Land(Transaction& transaction, std::string_view cause) {
  const WorkStatus status = transaction.progress.status;
  if (transaction.failed() && status != WorkStatus::kFlushed) {
    owner_.OnFailing(transaction, status, cause);
  }
  transaction.progress.phase = Phase::kLanding;
  transaction.progress.stream = nullptr;
  landing_.Push(&transaction);
  memory_.Sync(*this);
}

void Initiator::OnSynced(bool stored) {
  if (!stored) return owner_.OnMemoryFault();
  Finish(static_cast<Live&>(*landing_.Pop()));
  Advance();
  if (!live_.empty()) return;
  silence_.Cancel();
  owner_.OnIdle();
}

void Initiator::Finish(Live& transaction) {
  Count(transaction.request, -1);
  transaction.progress.phase = Phase::kOver;
  if (!settings_.completes_in_order && !transaction.request.completes_in_order) {
    Complete(transaction);
  }
  while (!live_.empty() && live_.front().progress.phase == Phase::kOver) Complete(live_.front());
}

void Initiator::Complete(Live& transaction) {
  owner_.Complete(transaction, transaction.progress.status, transaction.progress.failure);
  spent_.splice(spent_.begin(), live_, transaction.place);
}

// What had been answered keeps its outcome, unless its data may not have landed.
void Initiator::Flush(bool stored) {
  while (!live_.empty()) {
    Live& transaction = live_.front();
    const bool doubtful = transaction.progress.phase == Phase::kLanding &&
                          Fetches(transaction.request.operation) && !stored;
    if (doubtful) transaction.Fail(WorkStatus::kLocalProtection);
    Complete(transaction);
  }
  Discard();
}

void Initiator::Discard() {
  spent_.splice(spent_.begin(), live_);
  landing_ = {};
  placed_ = fetches_ = 0;
  silence_.Cancel();
}

}  // namespace fauxnic::datagram
