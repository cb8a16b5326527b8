#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include <absl/status/status.h>

#include "core/decisions.h"
#include "core/delay_line.h"
#include "core/observer.h"
#include "core/random.h"
#include "nic_model/abi/verbs.h"
#include "sim/fabric/fabric.h"
#include "sim/faults/outages.h"
#include "sim/report/report.h"

namespace fauxnic {

// Makes a fabric's faults happen. The model consults it only about the kinds that it has.
class Injector final : private Decisions, private WorkDecisions, private Observer {
 public:
  // Starts with those of the configuration.
  explicit Injector(Fabric& fabric);
  ~Injector() override;
  Injector(const Injector&) = delete;
  Injector& operator=(const Injector&) = delete;

  // Its times count from now.
  absl::Status Add(const Fault& fault);
  // Ends those of one kind, or all.
  void Clear(std::optional<Fault::Kind> kind);

  // An errno value, or 0. A poll is asked about only if it has something to give.
  int FateOfCall(HostId host, abi::Verb verb, uint32_t qp);
  // The limit that a process would pass by having this much locked, if there is one.
  std::optional<uint64_t> LimitPassedBy(HostId host, uint64_t locked_bytes);
  // Those that FateOfCall might yet fail.
  abi::VerbSet WatchedVerbs() const;

  std::vector<FaultTally> Tallies() const;

 private:
  struct Armed {
    Fault fault;
    RandomStream random;
    Time from;
    uint64_t occasions = 0;
    uint64_t chosen = 0;
    uint64_t fired = 0;  // An outage may be chosen, and find nothing to strike.
    bool cleared = false;

    bool spent() const { return cleared || chosen >= fault.count.value_or(UINT64_MAX); }
  };
  // Of an outage.
  struct Turn {
    Armed* armed = nullptr;
    HostRange hosts;
    std::optional<uint32_t> qp;
    bool begins = true;
  };
  struct Occasion {
    HostId host = 0;
    uint32_t qp = 0;
    Fault::Traffic opcode = Fault::Traffic::kAny;
    std::optional<HostId> to = std::nullopt;
  };

  PacketFate FateOf(Time now, const Packet& packet) override;
  Doom FateOfSend(const QpId& qp, Operation operation) override;
  Doom FateOfReceive(const QpId& qp) override;
  void On(Time now, const event::PacketSent& event) override;
  using Observer::On;

  bool Chooses(Armed& armed, const Occasion& occasion);
  template <typename Predicate>
  const Fault* FirstToFire(const Occasion& occasion, Predicate applies);
  void Strike(Armed& armed, const Occasion& occasion, PacketFate& fate);
  void Take(const Turn& turn);
  bool Crash(const Turn& turn);

  Fabric& fabric_;
  Simulation& simulation_;
  std::deque<Armed> all_;
  std::vector<Armed*> live_;
  Outages outages_;
  DelayLine<Turn> turns_;
  bool sees_packets_ = false;
  QpId sender_;                                  // Of the packet that is leaving a NIC.
  std::unordered_map<HostId, Time> held_until_;  // What a delay holds, the rest can't overtake.
};

}  // namespace fauxnic
