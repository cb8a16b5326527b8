#include "sim/faults/diagnosis.h"

#include <array>
#include <ranges>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include "core/address_text.h"
#include "nic_model/jetty/inbox.h"
#include "nic_model/jetty/jfs.h"
#include "nic_model/jetty/switchboard.h"
#include "sim/faults/jetty_wording.h"
#include "sim/report/summary.h"

namespace fauxnic {
namespace {

constexpr size_t kGravesKept = 4096;

std::string ItsPeer(const QueuePair& qp) {
  const Connection& connection = qp.connection();
  return absl::StrFormat("its peer, QP %#x on host %d,", connection.remote_qp,
                         HostAt(connection.route.destination).value_or(0));
}

std::string Because(const std::string& trouble) { return trouble.empty() ? "" : ": " + trouble; }

std::string NoAnswerWithin(Time timeout) {
  return absl::StrCat("no answer came within its timeout of ", Readable(timeout),
                      "; queues, pauses or delays can be longer than that");
}

std::string WhyNoReceive(const QueuePair& qp) {
  return absl::StrCat(ItsPeer(qp), " had no receive posted");
}

}  // namespace

// A reply's loss is the requester's concern.
void Diagnosis::Note(Time now, const event::PacketDropped& event) {
  const Packet& packet = event.packet;
  if (event.reason == DropReason::kOutOfSequence) return;  // It follows from another.
  const bool reply = OpcodeOf(packet).is_response();
  const std::optional<HostId> host = HostAt(reply ? packet.route.destination : packet.route.source);
  if (!host || *host >= fabric_.host_count() || ServiceOf(packet) == Service::kDatagram) return;
  uint32_t serial = packet.sender;
  if (reply && IsOfJetties(ServiceOf(packet))) {
    serial = packet.asker;
  } else if (reply) {
    const QueuePair* const requester = fabric_.nic(*host).FindQp(packet.destination_qp);
    if (requester == nullptr) return;
    serial = requester->id().serial;
  }
  if (const auto loss = losses_.find(serial); loss != losses_.end()) {
    loss->second = Loss{.at = now, .reason = event.reason, .of_reply = reply};
  }
}

void Diagnosis::Note(Time now, const event::QpDestroyed& event) {
  if (const QueuePair* const qp = Find(event.qp)) {
    if (graves_.size() == kGravesKept) graves_.pop_front();
    graves_.push_back({event.qp, now, qp->memory().identity(), TroubleOf(event.qp)});
  }
  troubles_.erase(event.qp.serial);
  losses_.erase(event.qp.serial);
}

const QueuePair* Diagnosis::Find(const QpId& id) const {
  const QueuePair* const qp = fabric_.nic(id.host).FindQp(id.number);
  return qp != nullptr && qp->id().serial == id.serial ? qp : nullptr;
}

void Diagnosis::Forget(const QpId& qp) {
  troubles_.erase(qp.serial);
  if (const auto loss = losses_.find(qp.serial); loss != losses_.end()) loss->second.reset();
}

std::string Diagnosis::TroubleOf(const QpId& qp) const {
  const auto found = troubles_.find(qp.serial);
  return found != troubles_.end() ? found->second : "";
}

const QueuePair* Diagnosis::PeerOf(const QueuePair& qp) const {
  const std::optional<HostId> host = HostAt(qp.connection().route.destination);
  if (!host || *host >= fabric_.host_count()) return nullptr;
  return fabric_.nic(*host).FindQp(qp.connection().remote_qp);
}

const Diagnosis::Grave* Diagnosis::GraveOfPeer(const QueuePair& qp) const {
  const Connection& connection = qp.connection();
  for (const Grave& grave : std::views::reverse(graves_)) {
    if (grave.qp.number == connection.remote_qp &&
        grave.qp.host == HostAt(connection.route.destination)) {
      return &grave;
    }
  }
  return nullptr;
}

std::string Diagnosis::CauseOf(Time now, const QueuePair& qp, WorkStatus status) const {
  std::string own = TroubleOf(qp.id());
  if (!own.empty()) return own;
  switch (status) {
    case WorkStatus::kRetriesExceeded: return WhyNoAnswer(now, qp);
    case WorkStatus::kRnrRetriesExceeded:
      return absl::StrCat(WhyNoReceive(qp), " and rnr_retry is ", qp.connection().rnr_retry);
    case WorkStatus::kRemoteAccess:
    case WorkStatus::kRemoteInvalidRequest:
    case WorkStatus::kRemoteOperation: {
      const QueuePair* const peer = PeerOf(qp);
      const Grave* const grave = GraveOfPeer(qp);
      std::string theirs = peer != nullptr    ? TroubleOf(peer->id())
                           : grave != nullptr ? grave->trouble
                                              : "";
      if (theirs.empty()) theirs = kMemoryIsUnmapped;
      return absl::StrCat(ItsPeer(qp), " refused it: ", theirs);
    }
    case WorkStatus::kLocalProtection: return std::string(kMemoryIsUnmapped);
    default: return "";
  }
}

std::string Diagnosis::WhyNoPeer(Time now, const QueuePair& qp, HostId host) const {
  if (const Grave* const grave = GraveOfPeer(qp)) {
    return absl::StrCat(ItsPeer(qp), " was destroyed ", Readable(now - grave->at), " earlier",
                        grave->pid != 0 ? absl::StrCat(" by pid ", grave->pid) : "");
  }
  std::string text = absl::StrFormat("its dest_qp_num is %#x, but host %d has no such QP",
                                     qp.connection().remote_qp, host);
  for (HostId other = 0; other < fabric_.host_count(); ++other) {
    for (const QueuePair* candidate : fabric_.nic(other).ProgramsQps()) {
      if (candidate == &qp || PeerOf(*candidate) != &qp) continue;
      return text +
             absl::StrFormat("; QP %#x on host %d is connected to it", candidate->number(), other);
    }
  }
  return text;
}

std::string Diagnosis::MismatchWith(const QueuePair& qp, const QueuePair& peer) const {
  constexpr std::array kEarlyStates = {"RESET", "INIT"};
  const Connection& ours = qp.connection();
  const Connection& theirs = peer.connection();
  if (peer.state() < QpState::kReadyToReceive) {
    return absl::StrCat("is in the state ", kEarlyStates[static_cast<size_t>(peer.state())],
                        ", and receives only from RTR on");
  }
  if (peer.state() == QpState::kError)
    return "is in the error state" + Because(TroubleOf(peer.id()));
  if (theirs.service != ours.service) return "is of another type";
  if (theirs.route.destination != ours.route.source) {
    return absl::StrCat("has the dgid ", FormatAddress(theirs.route.destination),
                        ", but this QP's sgid_index gives ", FormatAddress(ours.route.source));
  }
  if (theirs.route.source != ours.route.destination) {
    return absl::StrCat("has an sgid_index that gives ", FormatAddress(theirs.route.source),
                        ", but this QP's dgid is ", FormatAddress(ours.route.destination));
  }
  if (theirs.remote_qp != qp.number()) {
    return absl::StrFormat("has the dest_qp_num %#x, so its answers go elsewhere",
                           theirs.remote_qp);
  }
  if (theirs.first_receive_psn != ours.first_send_psn) {
    return absl::StrFormat("has the rq_psn %#x, but this QP's sq_psn is %#x",
                           theirs.first_receive_psn, ours.first_send_psn);
  }
  return "";
}

std::string Diagnosis::ObstacleBetween(HostId one, HostId other) const {
  for (const HostId end : {one, other}) {
    if (!fabric_.nic(end).port_up()) return absl::StrCat("the link of host ", end, " is down");
    if (fabric_.nic(end).jammed())
      return absl::StrCat("host ", end, " pauses its link without end");
  }
  return "";
}

std::string Diagnosis::LossOf(const QpId& qp, Time since, const std::string& peer) const {
  const auto found = losses_.find(qp.serial);
  const std::optional<Loss> loss = found != losses_.end() ? found->second : std::nullopt;
  if (!loss || loss->at < since) return "";
  return absl::StrCat(loss->of_reply ? "the answers of " + peer : "its packets",
                      " were dropped, the last as ",
                      std::string(kDropReasonNames[static_cast<size_t>(loss->reason)]));
}

std::string Diagnosis::ObstacleOf(Time now, const QueuePair& qp) const {
  if (!IsReliable(qp.connection().service)) return "";
  const IpAddress& gid = qp.connection().route.destination;
  const std::optional<HostId> host = HostAt(gid);
  if (!host || *host >= fabric_.host_count()) {
    return absl::StrCat("its dgid is ", FormatAddress(gid), ", which no host has");
  }
  if (std::string outage = ObstacleBetween(qp.id().host, *host); !outage.empty()) return outage;
  const QueuePair* const peer = PeerOf(qp);
  if (peer == nullptr) return WhyNoPeer(now, qp, *host);
  if (const std::string mismatch = MismatchWith(qp, *peer); !mismatch.empty()) {
    return absl::StrCat(ItsPeer(qp), " ", mismatch);
  }
  if (peer->memory().gone())
    return absl::StrCat(ItsPeer(qp), " belongs to a process that has ended");
  const bool starved =
      qp.counters().rnr_naks_received > 0 && peer->receive_queue().Available() == 0;
  return starved ? WhyNoReceive(qp) : "";
}

std::string Diagnosis::WhyNoAnswer(Time now, const QueuePair& qp) const {
  const Time timeout = 4096ns * (int64_t{1} << qp.connection().timeout);
  std::string obstacle = ObstacleOf(now, qp);
  // A peer that outlived the last try went for the same reason, most likely.
  const Grave* const grave = PeerOf(qp) == nullptr ? GraveOfPeer(qp) : nullptr;
  const bool went_too_late = grave != nullptr && now - grave->at < timeout &&
                             qp.connection().retry_count > 0 &&
                             obstacle == WhyNoPeer(now, qp, grave->qp.host);
  if (!obstacle.empty() && obstacle != WhyNoReceive(qp) && !went_too_late) return obstacle;
  const std::string loss = LossOf(qp.id(), now - (2 * timeout), ItsPeer(qp));
  return loss.empty() ? NoAnswerWithin(timeout) : loss;
}

std::string Diagnosis::CauseOf(Time now, const event::RequestFailing& event) const {
  if (!event.cause.empty()) return std::string(event.cause);
  if (event.status == WorkStatus::kLocalProtection) {
    const std::string own = TroubleOf(event.qp);
    return own.empty() ? std::string(kMemoryIsUnmapped) : own;
  }
  if (!event.peer || *event.peer >= fabric_.host_count()) return "no host has its target's address";
  if (event.status == WorkStatus::kRetriesExceeded) return WhyNoAnswer(now, event);

  const Nic& nic = fabric_.nic(*event.peer);
  const std::string target =
      absl::StrCat("its target, ", NameOfQueue(nic.profile().identity.interface, event.target),
                   " on host ", *event.peer, ",");
  const Switchboard* const switchboard = nic.switchboard_if_any();
  const Switchboard::Listing* const listing =
      switchboard != nullptr ? switchboard->Find(event.target) : nullptr;
  if (listing == nullptr || listing->inbox == nullptr) return target + " doesn't exist";
  if (event.status == WorkStatus::kRnrRetriesExceeded) return target + " had no receive posted";
  return absl::StrCat(target, " refused it", Because(TroubleOf(listing->inbox->account().id())));
}

std::string Diagnosis::WhyNoAnswer(Time now, const event::RequestFailing& event) const {
  const Switchboard& own = *fabric_.nic(event.qp.host).switchboard_if_any();
  const Time timeout = own.Find(event.qp.number)->jfs->settings().timeout;
  std::string cause = ObstacleBetween(event.qp.host, event.peer.value_or(0));
  if (cause.empty()) cause = LossOf(event.qp, now - (2 * timeout), "its target");
  return cause.empty() ? NoAnswerWithin(timeout) : cause;
}

}  // namespace fauxnic
