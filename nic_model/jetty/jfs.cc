#include "nic_model/jetty/jfs.h"

#include <utility>

#include "nic_model/jetty/channel.h"
#include "nic_model/jetty/enrolled.h"
#include "nic_model/jetty/switchboard.h"
#include "nic_model/nic.h"
#include "transport/datagram/stream.h"

namespace fauxnic {
namespace {

bool IsLocal(WorkStatus status) { return status <= WorkStatus::kLocalProtection; }

PostingMode ModeIn(JettyState state) {
  if (state == JettyState::kReset) return PostingMode::kClosed;
  return state == JettyState::kError ? PostingMode::kFlushing : PostingMode::kOpen;
}

}  // namespace

Jfs::Tributary::Tributary(Jfs& jfs, uint8_t priority)
    : Tributary(jfs, Account::Kind::kTributary, jfs.parts_, priority) {}

Jfs::Tributary::Tributary(Jfs& jfs, Account::Kind kind, const Parts& parts, uint8_t priority)
    : jfs_(jfs), account_(jfs.nic_, kind, parts.number, parts.service), priority_(priority) {
  jfs.tributaries_.emplace(id().serial, this);
}

Jfs::Tributary::~Tributary() {
  Cancel();
  jfs_.tributaries_.erase(id().serial);
}

void Jfs::Tributary::Cancel() {
  for (const auto& [peer, stream] : streams_) {
    stream->Withdraw();
    jfs_.initiator_.Cancel(*stream);
  }
  streams_.clear();
}

void Jfs::Tributary::SetLimit(RateTable::Reference entry) {
  Simulation& simulation = jfs_.nic_.simulation();
  if (entry) simulation.Emit(event::QpLimited{.qp = id(), .limit = entry->limit.rate});
  pace_.SetLimit(simulation.now(), std::move(entry), jfs_.nic_.policies().catch_up);
  Repace();
}

// The old group must last until the flows have left it.
void Jfs::Tributary::JoinGroup(std::shared_ptr<Group> group) {
  group_.swap(group);
  Repace();
}

void Jfs::Tributary::Repace() {
  for (const auto& [peer, stream] : streams_) {
    stream->Repace(pace_.applies() ? &pace_ : jfs_.nic_.switchboard().ChannelTo(peer).pace(),
                   group_.get());
  }
}

datagram::Stream& Jfs::Tributary::StreamTo(const IpAddress& address) {
  Channel& channel = jfs_.nic_.switchboard().ChannelTo(address);
  std::unique_ptr<Stream>& stream = streams_[channel.peer()];
  if (!stream) {
    stream = std::make_unique<Stream>(
        Enrolment{jfs_.nic_.transmitter(), account_, channel.ContextsWith(jfs_.id()), priority_},
        jfs_.initiator_, channel.sender(), Stream::Identity{id(), account_.counters, priority_});
    stream->Repace(pace_.applies() ? &pace_ : channel.pace(), group_.get());
  }
  return *stream;
}

Jfs::Jfs(Nic& nic, const Parts& parts, const JfsSettings& settings)
    : nic_(nic),
      parts_(parts),
      settings_(settings),
      own_(*this, Account::Kind::kQueue, parts, settings.priority),
      queue_({nic.simulation(), nic.pcie(), id(), account().counters, *this}, parts.ring,
             parts.completions, account().footprint()),
      memory_(nic, id(), parts.domain, parts.domain, account().footprint()),
      initiator_(nic.simulation(), settings_, memory_, *this) {
  nic.switchboard().List(parts.number).jfs = this;
  parts.ring.SetMode(PostingMode::kOpen);
}

Jfs::~Jfs() {
  state_ = JettyState::kReset;
  StopAll();
  parts_.completions.Expedite(number());
  nic_.switchboard().Unlist(number());
}

void Jfs::StopAll() {
  for (const auto& [serial, tributary] : tributaries_) tributary->Cancel();
  const bool stored = memory_.Abort();
  if (state_ == JettyState::kError) {
    initiator_.Flush(stored);
  } else {
    initiator_.Discard();
  }
}

void Jfs::Modify(JettyState state) {
  if (std::exchange(state_, state) == state) return;
  parts_.ring.SetMode(ModeIn(state));
  owes_marker_ = state == JettyState::kSuspended && settings_.marks;
  OnStateChange();
  if (state == JettyState::kReady) return initiator_.Advance();
  if (state == JettyState::kSuspended) return OnIdle();

  StopAll();
  if (state == JettyState::kError && settings_.marks) {
    queue_.Mark(Marker::kFlushed);
  } else if (state == JettyState::kError) {
    queue_.Flush();
  }
  // Whoever hears of the error by an event or a query must find the completions already there.
  parts_.completions.Expedite(number());
  if (state != JettyState::kReset) return;
  queue_.Discard();
  nic_.simulation().Emit(event::QpReset{id()});
}

bool Jfs::Break(std::string_view cause) {
  if (state_ == JettyState::kError || state_ == JettyState::kReset) return false;
  nic_.simulation().Emit(event::Trouble{.qp = id(), .cause = cause});
  Modify(JettyState::kError);
  parts_.on_event(AsyncEvent::kQpFatal);
  return true;
}

void Jfs::RingDoorbell(uint64_t produced, Time posted_at) {
  queue_.Fetch(produced, posted_at);
  if (state_ == JettyState::kError && !settings_.marks) queue_.Flush();
}

void Jfs::DiscardUnbegun() {
  if (state_ == JettyState::kReady || !initiator_.idle()) return;
  parts_.completions.Expedite(number());
  queue_.Discard();
}

const SendRequest* Jfs::Peek() {
  return state_ == JettyState::kReady ? queue_.Find(queue_.oldest()) : nullptr;
}

Jfs::Tributary* Jfs::TributaryOf(const SendRequest& request) {
  if (request.tributary == 0) return &own_;
  const auto found = tributaries_.find(request.tributary);
  return found != tributaries_.end() ? found->second : nullptr;
}

datagram::Stream* Jfs::StreamFor(const SendRequest& request) {
  Tributary* const tributary = TributaryOf(request);
  return tributary != nullptr ? &tributary->StreamTo(request.datagram.route.destination) : nullptr;
}

void Jfs::OnFailing(const PostedRequest& posted, WorkStatus status, std::string_view cause) {
  const DatagramTarget& target = posted.request.datagram;
  nic_.simulation().Emit(event::RequestFailing{.qp = id(),
                                               .id = posted.request.id,
                                               .status = status,
                                               .peer = HostAt(target.route.destination),
                                               .target = target.qp,
                                               .cause = cause});
  if (settings_.suspends_on_error && !IsLocal(status) && state_ == JettyState::kReady) {
    Modify(JettyState::kSuspended);
  }
}

void Jfs::OnIdle() {
  if (initiator_.idle() && std::exchange(owes_marker_, false)) queue_.Mark(Marker::kSuspended);
}

}  // namespace fauxnic
