#pragma once

#include <cstdint>
#include <memory>

#include "core/event_queue.h"
#include "core/fifo.h"
#include "core/port.h"
#include "core/simulation.h"
#include "nic_model/dma_engine.h"
#include "nic_model/profile.h"
#include "nic_model/scheduler.h"

namespace fauxnic {

// The pacer and the pipeline behind it. Packets are pulled from the flows that the scheduler picks,
// wait in the transmit buffer for their payloads, and leave in that order.
class Transmitter {
 public:
  Transmitter(Simulation& simulation, const Profile::Timing& timing, DmaEngine& dma, Port& port,
              std::unique_ptr<Scheduler> scheduler);

  // The flow may have packets.
  void Wake(PacedFlow& flow);

  // Forgets the flow, and discards those of its packets that have not left.
  void Withdraw(PacedFlow& flow);

  // For acknowledgements, which go ahead of the transmit buffer and outlive their queue pair.
  void SendUnpaced(const PacedFlow& source, PacketPtr packet);

  void SetPaused(bool paused);

 private:
  struct Staged {
    PacketPtr packet;
    Time ready_at{};
    QpId qp;
    PacedFlow* flow = nullptr;
  };

  void Pump();
  void Stage();
  void SendStaged();
  void Send(Staged& staged);
  void DiscardStaged(const PacedFlow& flow);
  Time NextSendTime() const;

  Simulation& simulation_;
  const Profile::Timing& timing_;
  DmaEngine& dma_;
  Port& port_;
  std::unique_ptr<Scheduler> scheduler_;

  Fifo<Staged> staged_;
  Fifo<Staged> unpaced_;
  uint64_t staged_bytes_ = 0;
  Time pipeline_free_at_{};
  Time port_free_at_{};
  uint16_t next_ip_id_ = 0;
  bool paused_ = false;
  Timer pump_;
};

}  // namespace fauxnic
