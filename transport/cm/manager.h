#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <unordered_map>
#include <utility>

#include "core/delay_line.h"
#include "core/random.h"
#include "core/simulation.h"
#include "transport/cm/association.h"
#include "transport/cm/message.h"

namespace fauxnic::cm {

// One host's connection manager. It gives each datagram to its association, and answers those that
// have none. It must outlive its associations.
class Manager {
 public:
  struct Identity {
    uint64_t guid = 0;
    uint8_t ack_delay = 0;
  };
  using Sender = std::function<void(const Route&, const Datagram&)>;
  // Gets each new request or lookup. Dropping the association rejects it.
  using Listener = std::function<void(std::unique_ptr<Association>, const Message&)>;

  Manager(Simulation& simulation, const Identity& identity, Sender send, Listener listener);

  // `back` leads to its sender.
  void OnDatagram(const Route& back, const Datagram& datagram);

 private:
  friend class Association;

  // An asker's address, and its ID for the association.
  using Origin = std::pair<std::array<uint8_t, 16>, uint32_t>;
  // A device's GUID, and a queue pair's number.
  using RemoteQp = std::pair<uint64_t, uint32_t>;

  void OnOpening(const Route& back, const Message& message);
  Association* Find(const Route& back, const Message& message) const;
  void AnswerStray(const Route& back, const Message& stray, Message answer);
  void Send(const Route& route, const Message& message) { send_(route, Encode(message)); }

  uint32_t Enrol(Association& association);
  void Remember(const Origin& origin, Time until);

  void ClaimRemoteQp(Association& association);
  void ReleaseRemoteQp(const Association& association);
  bool RejectIfStale(const Route& back, const Message& message);

  EventQueue& events_;
  Identity identity_;
  Sender send_;
  Listener listener_;
  RandomStream random_;
  std::unordered_map<uint32_t, Association*> by_id_;
  // Those that the other end opened. Null for one that has ended, while its timewait lasts.
  std::map<Origin, Association*> by_origin_;
  std::map<RemoteQp, Association*> by_remote_qp_;
  DelayLine<Origin> timewait_;
};

}  // namespace fauxnic::cm
