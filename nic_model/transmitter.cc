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

Transmitter::Transmitter(Simulation& simulation, const Profile& profile, Cache& contexts,
                         DmaEngine& dma, Port& port)
    : Alarm(simulation.events, true),
      simulation_(simulation),
      profile_(profile),
      cycle_(profile.cycle()),
      contexts_(contexts),
      dma_(dma),
      port_(port),
      port_rate_(port.rate()) {}

void Transmitter::Enrol(PacedFlow& paced, Flow* flow, uint8_t priority) {
  paced.flow = flow;
  paced.priority = priority;
  const auto place = std::ranges::lower_bound(lanes_, priority, std::greater(), &Lane::priority);
  if (place == lanes_.end() || place->priority != priority) {
    lanes_.insert(place,
                  {.priority = priority, .scheduler = std::make_unique<RoundRobinScheduler>()});
  }
}

Transmitter::Lane& Transmitter::LaneOf(const PacedFlow& flow) {
  auto lane = lanes_.begin();
  while (lane->priority != flow.priority) ++lane;
  return *lane;
}

void Transmitter::Schedule(PacedFlow& flow) {
  Lane& lane = LaneOf(flow);
  flow.scheduled = true;
  lane.scheduler->Add(simulation_.now(), flow);
  if (lane.staged_bytes < profile_.transmit.buffer) SetNoLaterThan(flow.eligible_at);
}

void Transmitter::Withdraw(PacedFlow& flow) {
  if (std::exchange(flow.flow, nullptr) == nullptr) return;
  if (latest_ == &flow) latest_ = nullptr;
  Lane& lane = LaneOf(flow);
  if (std::exchange(flow.scheduled, false)) lane.scheduler->Remove(flow);
  DiscardStaged(lane, flow);
  SetNoLaterThan(NextWork());
}

void Transmitter::DiscardStaged(Lane& lane, const PacedFlow& flow) {
  dma_.SettleLoads();
  lane.staged.EraseIf([&](const Staged& staged) {
    if (staged.flow == &flow) lane.staged_bytes -= staged.packet->wire_size;
    return staged.flow == &flow;
  });
}

// Its queue pair's context is still on the chip, from the request.
void Transmitter::SendUnpaced(const PacedFlow& source, PacketPtr packet) {
  const Time now = simulation_.now();
  const Profile::Transmit& costs = profile_.transmit;
  packet->wire_size = WireSize(*packet);
  Count(*packet, *source.counters);
  const Time ready_at =
      pipeline_.ServeFirst(now, costs.packet_cycles * cycle_) + (costs.latency_cycles * cycle_);
  Staged staged = {.packet = std::move(packet),
                   .qp = source.qp,
                   .pulled_at = now,
                   .pipeline = ready_at - now,
                   .ready_at = ready_at};
  Lane& lane = LaneOf(source);
  if (ready_at == now && !sending() && paused_ == 0 && lanes_.size() == 1 && lane.unpaced.empty()) {
    Send(lane, staged);
    return;
  }
  lane.unpaced.Push(std::move(staged));
  SetNoLaterThan(NextWork());
}

void Transmitter::SetPaused(Priorities priorities, bool paused) {
  for (Lane& lane : lanes_) {
    if ((priorities & paused_ & Only(lane.priority)) != 0) lane.resumed_at = simulation_.now();
  }
  paused_ = paused ? paused_ | priorities : paused_ & ~priorities;
  SetNoLaterThan(NextWork());
}

Time Transmitter::NextWork() const {
  Time ready = kNever;
  Time pick = kNever;
  for (const Lane& lane : lanes_) {
    if (lane.staged_bytes < profile_.transmit.buffer) {
      pick = std::min(pick, lane.scheduler->next_pick());
    }
    if ((paused_ & Only(lane.priority)) != 0) continue;
    if (!lane.unpaced.empty()) ready = std::min(ready, lane.unpaced.front().ready_at);
    if (!lane.staged.empty()) ready = std::min(ready, lane.staged.front().ready_at);
  }
  return std::min(pick, std::max(ready, port_free_at_));
}

void Transmitter::Anticipate(uintptr_t /*argument*/, int round) {
  if (round == 0) {
    Prefetch(this);
    Prefetch(lanes_.data());
  } else if (round == 1) {
    Prefetch(latest_);
    Prefetch(&port_, 192);
    Prefetch(&contexts_);
    Prefetch(&dma_.tally());
    const Lane& lane = lanes_.front();
    Prefetch(lane.scheduler.get(), 64);
    if (!lane.staged.empty()) Prefetch(lane.staged.front().packet.get());
    if (!lane.unpaced.empty()) Prefetch(&lane.unpaced.front());
  } else if (latest_ != nullptr) {
    latest_->footprint.Prefetch();
  }
}

void Transmitter::AnticipateUnpaced(int round) const {
  if (round == 1) {
    Prefetch(lanes_.data());
  } else if (!lanes_.empty()) {
    Prefetch(lanes_.front().unpaced.next_slot());
  }
}

void Transmitter::OnExpiry() {
  if (!sending()) SendNext();
  for (Lane& lane : lanes_) Fill(lane);
  Set(NextWork());
}

void Transmitter::Fill(Lane& lane) {
  const Time now = simulation_.now();
  while (lane.staged_bytes < profile_.transmit.buffer) {
    PacedFlow* const flow = lane.scheduler->Pick(now);
    if (flow == nullptr) return;
    flow->scheduled = false;
    latest_ = flow;
    const uint64_t turn_ends = lane.staged_bytes + (flow->keeps_turn ? profile_.transmit.turn : 0);
    bool pulled = Pull(lane, *flow);
    while (pulled && lane.staged_bytes < turn_ends && flow->eligible_at <= now) {
      pulled = Pull(lane, *flow);
    }
    if (pulled && !std::exchange(flow->scheduled, true)) lane.scheduler->Add(now, *flow);
  }
}

bool Transmitter::Pull(Lane& lane, PacedFlow& flow) {
  const Time now = simulation_.now();
  dma_.StartTally();
  PacketPtr packet = flow.flow->NextPacket();
  if (!packet) return false;
  packet->wire_size = WireSize(*packet);
  packet->markable = true;
  if (const std::optional<Rate> rate = flow.flow->rate_limit()) {
    flow.eligible_at = now + rate->TimeFor(packet->wire_size);
  }

  const Profile::Transmit& costs = profile_.transmit;
  const Opcode opcode = OpcodeOf(*packet);
  const Time context = contexts_.Fetch(flow.qp.serial);
  const uint32_t first_cycles = opcode.is_response() ? costs.read_cycles : costs.request_cycles;
  const uint32_t cycles = costs.packet_cycles + (opcode.first ? first_cycles : 0) +
                          (context > Time::zero() ? profile_.context_fill_cycles : 0);
  const Time pipeline =
      pipeline_.Serve(now, cycles * cycle_) + (costs.latency_cycles * cycle_) - now;
  const Time misses = context + dma_.tally().misses;

  lane.staged_bytes += packet->wire_size;
  lane.staged.Push({.packet = std::move(packet),
                    .flow = &flow,
                    .qp = flow.qp,
                    .pulled_at = now,
                    .pipeline = pipeline,
                    .misses = misses,
                    .ready_at = now + pipeline + misses + dma_.tally().bus});
  return true;
}

void Transmitter::SendNext() {
  const auto is_ready = [now = simulation_.now()](const Fifo<Staged>& line) {
    return !line.empty() && line.front().ready_at <= now;
  };
  for (Lane& lane : lanes_) {
    if ((paused_ & Only(lane.priority)) != 0) continue;
    if (is_ready(lane.unpaced)) {
      Staged staged = lane.unpaced.Pop();
      Send(lane, staged);
      return;
    }
    if (is_ready(lane.staged)) {
      SendStaged(lane);
      return;
    }
  }
}

void Transmitter::SendStaged(Lane& lane) {
  Staged staged = lane.staged.Pop();
  const Packet& packet = *staged.packet;
  lane.staged_bytes -= packet.wire_size;
  if (packet.loading == Loading::kPending) dma_.SettleLoads();
  if (packet.loading == Loading::kFaulted) {
    DiscardStaged(lane, *staged.flow);
    staged.flow->flow->OnLoadFault(packet);
    return;
  }
  Count(packet, *staged.flow->counters);
  staged.flow->flow->OnDeparture(packet);
  Send(lane, staged);
}

// In a stream a packet's waits overlap those of earlier packets, and only their end shows. So the
// longest, which is the bottleneck, is put last. None counts while the port was busy anyway.
std::array<Stage, 8> Transmitter::StagesOf(const Lane& lane, const Staged& staged) const {
  const Time now = simulation_.now();
  const Time bus = staged.ready_at - staged.pulled_at - staged.pipeline - staged.misses;
  Delay slowest = bus > staged.misses ? Delay::kPcie : Delay::kCacheMisses;
  if (staged.pipeline >= std::max(bus, staged.misses)) slowest = Delay::kNic;
  Time passed = staged.pulled_at;
  const auto unless_slowest = [&](Delay cause, Time wait) {
    if (cause != slowest) passed += wait;
    return Stage{cause, std::min(passed, port_busy_since_)};
  };
  return {Stage{staged.flow != nullptr ? Delay::kPacer : Delay::kQueues, staged.pulled_at},
          unless_slowest(Delay::kCacheMisses, staged.misses),
          unless_slowest(Delay::kPcie, bus),
          unless_slowest(Delay::kNic, staged.pipeline),
          Stage{slowest, std::min(staged.ready_at, port_busy_since_)},
          Stage{Delay::kQueues, lane.resumed_at},
          Stage{Delay::kPacer, now},
          Stage{Delay::kWire, now + port_rate_.TimeFor(staged.packet->wire_size)}};
}

void Transmitter::Send(const Lane& lane, Staged& staged) {
  const Time now = simulation_.now();
  Packet& packet = *staged.packet;
  packet.ip_id = next_ip_id_++;
  packet.priority = lane.priority;
  packet.sender = staged.qp.serial;
  packet.departed_at = now;

  if (now > port_free_at_) port_busy_since_ = now;
  const std::array stages = StagesOf(lane, staged);
  simulation_.Emit(event::PacketSent{.qp = staged.qp, .packet = packet, .stages = stages});
  port_free_at_ = port_.Send(std::move(staged.packet));
}

}  // namespace fauxnic
