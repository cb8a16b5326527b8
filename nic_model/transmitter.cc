#include "nic_model/transmitter.h"

#include <algorithm>
#include <utility>

#include "transport/opcode.h"
#include "transport/roce_codec.h"

namespace fauxnic {
namespace {

void Count(const Packet& packet, QpCounters& counters) {
  ++counters.packets_sent;
  counters.wire_bytes_sent += packet.wire_size;
  if (OpcodeOf(packet).kind != PacketKind::kAcknowledge) ++counters.data_packets_sent;
}

}  // namespace

Transmitter::Transmitter(Simulation& simulation, const Profile::Timing& timing, DmaEngine& dma,
                         Port& port, std::unique_ptr<Scheduler> scheduler)
    : simulation_(simulation),
      timing_(timing),
      dma_(dma),
      port_(port),
      scheduler_(std::move(scheduler)),
      pump_(simulation.events, [this] { Pump(); }) {}

void Transmitter::Wake(PacedFlow& flow) {
  if (flow.flow == nullptr || std::exchange(flow.scheduled, true)) return;
  scheduler_->Add(simulation_.now(), flow);
  pump_.SetNoLaterThan(flow.eligible_at);
}

void Transmitter::Withdraw(PacedFlow& flow) {
  if (std::exchange(flow.scheduled, false)) scheduler_->Remove(flow);
  DiscardStaged(flow);
  flow.flow = nullptr;
  if (scheduler_->next_pick() != kNever || !staged_.empty()) pump_.Set(simulation_.now());
}

void Transmitter::DiscardStaged(const PacedFlow& flow) {
  dma_.SettleLoads();
  staged_.EraseIf([&](const Staged& staged) {
    if (staged.flow == &flow) staged_bytes_ -= staged.packet->wire_size;
    return staged.flow == &flow;
  });
}

void Transmitter::SendUnpaced(const PacedFlow& source, PacketPtr packet) {
  packet->wire_size = WireSize(*packet);
  Count(*packet, *source.counters);
  unpaced_.Push({.packet = std::move(packet),
                 .ready_at = simulation_.now() + timing_.transmit,
                 .qp = source.qp});
  pump_.SetNoLaterThan(NextSendTime());
}

void Transmitter::SetPaused(bool paused) {
  paused_ = paused;
  pump_.SetNoLaterThan(NextSendTime());
}

Time Transmitter::NextSendTime() const {
  if (paused_) return kNever;
  const auto ready = [](const Fifo<Staged>& line) {
    return line.empty() ? kNever : line.front().ready_at;
  };
  return std::max(port_free_at_, std::min(ready(unpaced_), ready(staged_)));
}

void Transmitter::Pump() {
  const Time now = simulation_.now();
  if (NextSendTime() <= now) {
    if (!unpaced_.empty() && unpaced_.front().ready_at <= now) {
      Send(unpaced_.front());
      unpaced_.DropFront();
    } else {
      SendStaged();
    }
  }
  Stage();
  const bool has_room = staged_bytes_ < timing_.transmit_buffer;
  pump_.Set(std::min(NextSendTime(), has_room ? scheduler_->next_pick() : kNever));
}

void Transmitter::Stage() {
  const Time now = simulation_.now();
  while (staged_bytes_ < timing_.transmit_buffer) {
    PacedFlow* const flow = scheduler_->Pick(now);
    if (flow == nullptr) return;
    flow->scheduled = false;
    PacketPtr packet = flow->flow->NextPacket();
    if (!packet) continue;

    packet->wire_size = WireSize(*packet);
    if (const std::optional<Rate> rate = flow->flow->rate_limit()) {
      flow->eligible_at = now + rate->TimeFor(packet->wire_size);
    }
    if (!std::exchange(flow->scheduled, true)) scheduler_->Add(now, *flow);

    pipeline_free_at_ = std::max(pipeline_free_at_, now) + timing_.packet_interval;
    const Time ready_at = std::max(pipeline_free_at_, packet->loaded_at) + timing_.transmit;
    staged_bytes_ += packet->wire_size;
    staged_.Push({.packet = std::move(packet), .ready_at = ready_at, .qp = flow->qp, .flow = flow});
  }
}

void Transmitter::SendStaged() {
  Staged staged = staged_.Pop();
  const Packet& packet = *staged.packet;
  staged_bytes_ -= packet.wire_size;
  if (packet.loading == Loading::kPending) dma_.SettleLoads();
  if (packet.loading == Loading::kFaulted) {
    DiscardStaged(*staged.flow);
    staged.flow->flow->OnLoadFault(packet);
    return;
  }
  Count(packet, *staged.flow->counters);
  staged.flow->flow->OnDeparture(packet);
  Send(staged);
}

void Transmitter::Send(Staged& staged) {
  staged.packet->ip_id = next_ip_id_++;
  simulation_.Emit(event::PacketSent{.qp = staged.qp, .packet = *staged.packet});
  port_free_at_ = port_.Send(std::move(staged.packet));
}

}  // namespace fauxnic
