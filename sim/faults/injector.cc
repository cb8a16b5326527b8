#include "sim/faults/injector.h"

#include <algorithm>
#include <utility>

#include <absl/strings/str_cat.h>

#include "nic_model/jetty/switchboard.h"
#include "nic_model/queue_pair.h"
#include "transport/opcode.h"
#include "transport/work.h"

namespace fauxnic {
namespace {

using Kind = Fault::Kind;
using Traffic = Fault::Traffic;

Traffic TrafficOf(const Packet& packet) {
  if (packet.destination_qp == QpTable::kManagement && !IsOfJetties(ServiceOf(packet)))
    return Traffic::kCm;
  switch (OpcodeOf(packet).kind) {
    case PacketKind::kSend: return Traffic::kSend;
    case PacketKind::kWrite:
    case PacketKind::kAtomicWrite: return Traffic::kWrite;
    case PacketKind::kReadRequest: return Traffic::kRead;
    case PacketKind::kCompareSwap:
    case PacketKind::kFetchAdd: return Traffic::kAtomic;
    case PacketKind::kReadResponse:
    case PacketKind::kAtomicAcknowledge: return Traffic::kResponse;
    case PacketKind::kAcknowledge: return Traffic::kAck;
    case PacketKind::kCongestionNotice: return Traffic::kCnp;
    default: return Traffic::kAny;
  }
}

Traffic TrafficOf(Operation operation) {
  switch (operation) {
    case Operation::kSend: return Traffic::kSend;
    case Operation::kWrite:
    case Operation::kAtomicWrite: return Traffic::kWrite;
    case Operation::kRead: return Traffic::kRead;
    default: return IsAtomic(operation) ? Traffic::kAtomic : Traffic::kAny;
  }
}

bool FailsCalls(const Fault& fault) {
  return fault.kind == Kind::kFailCall || fault.kind == Kind::kFailPoll;
}

}  // namespace

Injector::Injector(Fabric& fabric)
    : fabric_(fabric),
      simulation_(fabric.simulation()),
      outages_(fabric),
      turns_(simulation_.events, [this](const Turn& turn) { Take(turn); }) {
  // The configuration has the same limit.
  for (const Fault& fault : fabric.config().faults) Add(fault).IgnoreError();
}

Injector::~Injector() {
  if (sees_packets_) simulation_.decisions = nullptr;
  simulation_.work_decisions = nullptr;
  std::erase(simulation_.observers, static_cast<Observer*>(this));
}

absl::Status Injector::Add(const Fault& fault) {
  if (live_.size() >= kMaxFaults) {
    return absl::InvalidArgumentError(absl::StrCat("the limit is ", kMaxFaults, " faults at once"));
  }
  Armed& armed =
      all_.emplace_back(Armed{.fault = fault,
                              .random = RandomStream(simulation_.seed, "fault", all_.size()),
                              .from = simulation_.now() + fault.at});
  live_.push_back(&armed);
  if (fault.kind <= Kind::kQpError && !std::exchange(sees_packets_, true)) {
    simulation_.decisions = this;
    simulation_.observers.push_back(this);
  }
  if (fault.kind == Kind::kFailSend || fault.kind == Kind::kFailReceive) {
    simulation_.work_decisions = this;
  }
  if (!fault.is_timed()) return absl::OkStatus();
  const Turn first = {.armed = &armed, .hosts = fault.hosts, .qp = fault.qp};
  ++armed.chosen;
  if (fault.at == Time::zero()) {
    Take(first);
  } else {
    turns_.Push(armed.from, first);
  }
  return absl::OkStatus();
}

void Injector::Clear(std::optional<Kind> kind) {
  std::erase_if(live_, [&](Armed* armed) {
    if (kind.value_or(armed->fault.kind) != armed->fault.kind) return false;
    armed->cleared = true;
    outages_.End(armed->fault);
    return true;
  });
  turns_.Discard([](const Turn& turn) { return turn.armed->cleared; });
}

bool Injector::Chooses(Armed& armed, const Occasion& occasion) {
  const Fault& fault = armed.fault;
  const Time since = simulation_.now() - armed.from;
  // An outage's `for` says how long it lasts, and a partition's `to` whom it cuts off.
  const bool elsewhere =
      !fault.is_outage() && (since >= fault.duration.value_or(kNever) ||
                             (fault.to && !(occasion.to && fault.to->Has(*occasion.to))));
  if (armed.spent() || since < Time::zero() || elsewhere || !fault.hosts.Has(occasion.host) ||
      fault.qp.value_or(occasion.qp) != occasion.qp ||
      (fault.opcode != Traffic::kAny && fault.opcode != occasion.opcode)) {
    return false;
  }
  if (++armed.occasions < fault.nth.value_or(1) || !armed.random.Chance(fault.probability))
    return false;
  ++armed.chosen;
  if (!fault.is_outage()) ++armed.fired;
  return true;
}

// Each counts the occasion, so that one fault never shifts another's nth.
template <typename Predicate>
const Fault* Injector::FirstToFire(const Occasion& occasion, Predicate applies) {
  const Fault* first = nullptr;
  for (Armed* armed : live_) {
    if (applies(armed->fault) && Chooses(*armed, occasion) && first == nullptr)
      first = &armed->fault;
  }
  return first;
}

void Injector::On(Time /*now*/, const event::PacketSent& event) { sender_ = event.qp; }

PacketFate Injector::FateOf(Time now, const Packet& packet) {
  if (const std::optional<DropReason> reason = outages_.ReasonToLose(packet)) {
    return {.lost = true, .reason = *reason};
  }
  PacketFate fate;
  // A packet has one chance, however long its path.
  if (packet.switches_passed() > 0) return fate;
  const Occasion occasion = {.host = sender_.host,
                             .qp = sender_.number,
                             .opcode = TrafficOf(packet),
                             .to = HostAt(packet.route.destination)};
  for (Armed* armed : live_) {
    const Fault& fault = armed->fault;
    if (fault.kind == Kind::kQpError && sender_.number == QpTable::kManagement) continue;
    if (fault.kind <= Kind::kQpError && !fault.is_timed() && Chooses(*armed, occasion)) {
      Strike(*armed, occasion, fate);
    }
  }
  const auto held = held_until_.find(sender_.host);
  if (held == held_until_.end()) return fate;
  if (held->second <= now) {
    held_until_.erase(held);
  } else {
    fate.extra_delay += held->second - now;
    held->second += fabric_.nic(sender_.host).port_rate().TimeFor(packet.wire_size);
  }
  return fate;
}

void Injector::Strike(Armed& armed, const Occasion& occasion, PacketFate& fate) {
  const Fault& fault = armed.fault;
  switch (fault.kind) {
    case Kind::kDrop: fate.lost = true; break;
    case Kind::kCorrupt: fate.damaged_bit = 1 + armed.random.Below(UINT16_MAX); break;
    case Kind::kDuplicate: fate.duplicated = true; break;
    case Kind::kReorder: fate.extra_delay += fault.by; break;
    case Kind::kDelay: {
      Time& until = held_until_[occasion.host];
      until = std::max(until, simulation_.now() + fault.by);
      break;
    }
    // The NIC is in the middle of sending, so an outage gets an event of its own.
    default:
      turns_.Push(simulation_.now(), {.armed = &armed,
                                      .hosts = fault.kind == Kind::kPartition
                                                   ? fault.hosts
                                                   : HostRange{occasion.host, occasion.host},
                                      .qp = occasion.qp});
  }
}

void Injector::Take(const Turn& turn) {
  Armed& armed = *turn.armed;
  const Fault& fault = armed.fault;
  if (!turn.begins) return outages_.End(fault, turn.hosts);

  if (fault.kind >= Kind::kFatal ? Crash(turn) : outages_.Begin(fault, turn.hosts)) {
    ++armed.fired;
    if (fault.duration) {
      turns_.Push(simulation_.now() + *fault.duration, {turn.armed, turn.hosts, turn.qp, false});
    }
  }
  if (fault.every && !armed.spent()) {
    ++armed.chosen;
    turns_.Push(simulation_.now() + *fault.every, turn);
  }
}

// Returns whether there was anything to crash.
bool Injector::Crash(const Turn& turn) {
  bool struck = false;
  for (HostId host = turn.hosts.first; host <= turn.hosts.last; ++host) {
    Nic& nic = fabric_.nic(host);
    if (turn.armed->fault.kind == Kind::kFatal) {
      struck = nic.Crash() || struck;
      continue;
    }
    constexpr std::string_view kCause = "an injected fault broke the QP";
    if (nic.switchboard_if_any() != nullptr)
      struck = nic.switchboard().Break(turn.qp, kCause) || struck;
    for (QueuePair* qp : nic.ProgramsQps()) {
      if (turn.qp.value_or(qp->number()) != qp->number()) continue;
      struck = qp->Break(kCause) || struck;
    }
  }
  return struck;
}

Doom Injector::FateOfSend(const QpId& qp, Operation operation) {
  if (qp.number == QpTable::kManagement) return {};
  const Fault* const fault =
      FirstToFire({qp.host, qp.number, TrafficOf(operation)},
                  [](const Fault& one) { return one.kind == Kind::kFailSend; });
  return fault != nullptr ? fault->doom : Doom{};
}

Doom Injector::FateOfReceive(const QpId& qp) {
  if (qp.number == QpTable::kManagement) return {};
  const Fault* const fault = FirstToFire(
      {qp.host, qp.number}, [](const Fault& one) { return one.kind == Kind::kFailReceive; });
  return fault != nullptr ? fault->doom : Doom{};
}

int Injector::FateOfCall(HostId host, abi::Verb verb, uint32_t qp) {
  const Fault* const fault = FirstToFire(
      {host, qp}, [verb](const Fault& one) { return FailsCalls(one) && one.verb == verb; });
  return fault != nullptr ? fault->error : 0;
}

std::optional<uint64_t> Injector::LimitPassedBy(HostId host, uint64_t locked_bytes) {
  const Fault* const fault = FirstToFire({host}, [locked_bytes](const Fault& one) {
    return one.kind == Kind::kMemlock && locked_bytes > one.limit;
  });
  return fault != nullptr ? std::optional(fault->limit) : std::nullopt;
}

abi::VerbSet Injector::WatchedVerbs() const {
  abi::VerbSet verbs = 0;
  for (const Armed* armed : live_) {
    const bool over = simulation_.now() - armed->from >= armed->fault.duration.value_or(kNever);
    if (FailsCalls(armed->fault) && !armed->spent() && !over) verbs |= Only(armed->fault.verb);
  }
  return verbs;
}

std::vector<FaultTally> Injector::Tallies() const {
  std::vector<FaultTally> tallies;
  tallies.reserve(all_.size());
  for (const Armed& armed : all_) {
    tallies.push_back({.fault = armed.fault.text,
                       .fired = armed.fired,
                       .occasions = armed.occasions,
                       .optional = armed.fault.optional});
  }
  return tallies;
}

}  // namespace fauxnic
