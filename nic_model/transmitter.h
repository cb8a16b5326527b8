#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/event_queue.h"
#include "core/fifo.h"
#include "core/port.h"
#include "core/simulation.h"
#include "nic_model/cache.h"
#include "nic_model/dma_engine.h"
#include "nic_model/pacing/pacer.h"
#include "nic_model/pipeline.h"
#include "nic_model/profile.h"

namespace fauxnic {

// The pacer and the pipeline behind it. Packets are pulled from the flows that it picks,
// wait in the transmit buffer for their payloads, and leave in that order.
class Transmitter final : private Alarm<Transmitter> {
 public:
  Transmitter(Simulation& simulation, const Profile& profile, const PacingPolicies& policies,
              Cache& contexts, DmaEngine& dma, Port& port);

  Pacer& pacer() { return pacer_; }
  const Pacer& pacer() const { return pacer_; }

  // Comes first, and again only after Withdraw.
  void Enrol(PacedFlow& paced, Flow* flow, uint8_t priority);

  // The flow may have packets.
  void Wake(PacedFlow& flow) {
    if (flow.flow != nullptr && !flow.scheduled) Schedule(flow);
  }

  // Either may be null. It is also for when the pace itself has changed.
  void Repace(PacedFlow& flow, Pace* pace, Group* group);
  absl::Status SetShare(Group& group, const Share& share);

  // Forgets the flow, and discards those of its packets that have not left.
  void Withdraw(PacedFlow& flow);

  // For acknowledgements, which go ahead of the transmit buffer and outlive their queue pair.
  void SendUnpaced(const PacedFlow& source, PacketPtr packet);

  void SetPaused(Priorities priorities, bool paused);
  Priorities paused() const { return paused_; }

  // An acknowledgement is coming; see prefetch.h.
  void AnticipateUnpaced(int round) const;

 private:
  friend Alarm;
  static constexpr bool kAnticipated = true;

  struct Staged {
    PacketPtr packet;
    PacedFlow* flow = nullptr;
    QpId qp;
    Time pulled_at{};  // Once the decision to do so was made.
    Time held{};       // Before then, by a rate or a window and not by a full buffer.
    Time pipeline{};
    Time misses{};
    Time ready_at{};  // The rest of the wait is PCIe's.
    std::optional<event::Pacing> pacing = {};
  };

  // Each priority has its own way to the port, so that pausing one never holds up another.
  struct Lane {
    uint8_t priority = 0;
    uint64_t staged_bytes = 0;
    Time resumed_at{};
    Fifo<Staged> staged = {};
    Fifo<Staged> unpaced = {};
  };

  bool sending() const { return port_free_at_ > simulation_.now(); }
  Lane& LaneOf(const PacedFlow& flow);
  void Schedule(PacedFlow& flow);
  void OnExpiry();
  void Anticipate(uintptr_t argument, int round) override;
  void Fill(Lane& lane);
  bool Pull(Lane& lane, const Pacer::Decision& decision, bool first);
  void SendNext();
  void SendStaged(Lane& lane);
  void Send(const Lane& lane, Staged& staged);
  std::array<Stage, 8> StagesOf(const Lane& lane, const Staged& staged) const;
  void DiscardStaged(Lane& lane, const PacedFlow& flow);
  Time NextWork() const;

  Simulation& simulation_;
  std::vector<Lane> lanes_;  // Only those in use, the highest first.
  Time port_busy_since_{};
  Time port_free_at_{};
  Priorities paused_ = 0;
  uint16_t next_ip_id_ = 0;
  const PacedFlow* latest_ = nullptr;  // Likely to be pulled from next.
  const Profile& profile_;
  Pacer pacer_;
  Pipeline pipeline_;
  DmaEngine& dma_;
  Port& port_;
  Rate port_rate_;
};

}  // namespace fauxnic
