#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <unordered_map>

#include "core/observer.h"
#include "nic_model/queue_pair.h"
#include "sim/fabric/fabric.h"

namespace fauxnic {

// Remembers what has gone wrong for each queue pair, and works out from that and from the state of
// its peer why a request has failed. It must watch from before the first queue pair.
class Diagnosis {
 public:
  explicit Diagnosis(const Fabric& fabric) : fabric_(fabric) {}

  void Note(const event::QpCreated& event) { losses_.try_emplace(event.qp.serial); }
  void Note(const event::Trouble& event) { troubles_[event.qp.serial] = event.cause; }
  void Note(Time now, const event::PacketDropped& event);
  // Null for a jetty.
  const QueuePair* Find(const QpId& id) const;
  void Note(Time now, const event::QpDestroyed& event);
  void Forget(const QpId& qp);

  // Empty if nothing is known.
  std::string TroubleOf(const QpId& qp) const;
  std::string CauseOf(Time now, const QueuePair& qp, WorkStatus status) const;
  std::string CauseOf(Time now, const event::RequestFailing& event) const;
  // Why a request that is outstanding gets nowhere; empty if nothing seems wrong.
  std::string ObstacleOf(Time now, const QueuePair& qp) const;

 private:
  struct Loss {
    Time at;
    DropReason reason;
    bool of_reply;
  };
  struct Grave {
    QpId qp;
    Time at;
    uint64_t pid;
    std::string trouble;
  };

  const QueuePair* PeerOf(const QueuePair& qp) const;
  const Grave* GraveOfPeer(const QueuePair& qp) const;
  std::string WhyNoAnswer(Time now, const QueuePair& qp) const;
  std::string WhyNoAnswer(Time now, const event::RequestFailing& event) const;
  std::string ObstacleBetween(HostId one, HostId other) const;
  // Empty unless a packet has been dropped since then.
  std::string LossOf(const QpId& qp, Time since, const std::string& peer) const;
  std::string WhyNoPeer(Time now, const QueuePair& qp, HostId host) const;
  std::string MismatchWith(const QueuePair& qp, const QueuePair& peer) const;

  const Fabric& fabric_;
  std::unordered_map<uint32_t, std::string> troubles_;  // These two are by serial number.
  // Has the queues that exist and no others, though packets can outlive their senders.
  std::unordered_map<uint32_t, std::optional<Loss>> losses_;
  std::deque<Grave> graves_;  // Only the latest.
};

}  // namespace fauxnic
