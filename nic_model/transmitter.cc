#include "nic_model/transmitter.h"

#include <algorithm>
#include <utility>

#include "core/status_macros.h"
#include "nic_model/pacing/pace.h"
#include "transport/opcode.h"
#include "transport/roce_codec.h"

namespace fauxnic {
namespace {

void Count(const Packet& packet, QpCounters& counters) {
  ++counters.packets_sent;
  counters.wire_bytes_sent += packet.wire_size;
  const PacketKind kind = OpcodeOf(packet).kind;
  if (kind == PacketKind::kCongestionNotice) {
    ++counters.cnps_sent;
  } else if (kind != PacketKind::kAcknowledge) {
    ++counters.data_packets_sent;
  }
}

}  // namespace

Transmitter::Transmitter(Simulation& simulation, const Profile& profile,
                         const PacingPolicies& policies, Cache& contexts, DmaEngine& dma,
                         Port& port)
    : Alarm(simulation.events),
      simulation_(simulation),
      profile_(profile),
      pacer_(policies, profile, port.rate(), simulation.events.prefetches()),
      pipeline_(profile, profile.transmit.packet_cycles, profile.transmit.latency_cycles, contexts),
      dma_(dma),
      port_(port),
      port_rate_(port.rate()) {}

void Transmitter::Enrol(PacedFlow& paced, Flow* flow, uint8_t priority) {
  paced.flow = flow;
  paced.priority = priority;
  const auto place = std::ranges::lower_bound(lanes_, priority, std::greater(), &Lane::priority);
  if (place == lanes_.end() || place->priority != priority) {
    lanes_.insert(place, {.priority = priority});
  }
}

Transmitter::Lane& Transmitter::LaneOf(const PacedFlow& flow) {
  auto lane = lanes_.begin();
  while (lane->priority != flow.priority) ++lane;
  return *lane;
}

void Transmitter::Schedule(PacedFlow& flow) {
  if (!flow.in_message) flow.waiting_since = simulation_.now();
  pacer_.Wake(simulation_.now(), flow);
  if (LaneOf(flow).staged_bytes < profile_.transmit.buffer) {
    SetNoLaterThan(pacer_.next_pick(flow.priority));
  }
}

void Transmitter::Repace(PacedFlow& flow, Pace* pace, Group* group) {
  const bool was_scheduled = flow.scheduled;
  pacer_.Remove(flow);
  flow.pace = pace;
  flow.group = group;
  flow.rate.reset();
  if (was_scheduled) Schedule(flow);
}

absl::Status Transmitter::SetShare(Group& group, const Share& share) {
  FAUXNIC_RETURN_IF_ERROR(Pacer::Check(share));
  group.SetShare(simulation_.now(), share);
  SetNoLaterThan(NextWork());
  return absl::OkStatus();
}

void Transmitter::Withdraw(PacedFlow& flow) {
  if (std::exchange(flow.flow, nullptr) == nullptr) return;
  if (latest_ == &flow) latest_ = nullptr;
  pacer_.Remove(flow);
  DiscardStaged(LaneOf(flow), flow);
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
  packet->wire_size = WireSize(*packet);
  Count(*packet, *source.counters);
  const Time ready_at = pipeline_.PassFirst(now);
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
      pick = std::min(pick, pacer_.next_pick(lane.priority));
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
    Prefetch(&port_, 192);
    const Lane& lane = lanes_.front();
    pacer_.Anticipate(lane.priority, round);
    if (lane.unpaced.empty()) {
      if (latest_ != nullptr) Prefetch(latest_);
      Prefetch(&pipeline_.contexts());
      Prefetch(&dma_.tally());
    }
    if (!lane.staged.empty()) Prefetch(&lane.staged.front());
    if (!lane.unpaced.empty()) Prefetch(&lane.unpaced.front());
  } else {
    const Lane& lane = lanes_.front();
    pacer_.Anticipate(lane.priority, round);
    if (!lane.unpaced.empty()) {
      Prefetch(lane.unpaced.front().packet.get());
    } else if (latest_ != nullptr) {
      if (!lane.staged.empty()) Prefetch(lane.staged.front().packet.get());
      simulation_.events.prefetches().Add(latest_->footprint);
    }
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
  do {
    if (!sending()) SendNext();
    for (Lane& lane : lanes_) Fill(lane);
  } while (SetOrSkipTo(NextWork()));
}

void Transmitter::Fill(Lane& lane) {
  const Time now = simulation_.now();
  while (lane.staged_bytes < profile_.transmit.buffer) {
    const Pacer::Decision decision = pacer_.Pick(lane.priority, now);
    PacedFlow* const flow = decision.flow;
    if (flow == nullptr) return;
    latest_ = flow;
    const uint64_t turn_ends = lane.staged_bytes + (flow->keeps_turn ? profile_.transmit.turn : 0);
    bool pulled = Pull(lane, decision, true);
    while (pulled && lane.staged_bytes < turn_ends &&
           (flow->pace == nullptr || flow->pace->due() <= now)) {
      pulled = Pull(lane, decision, false);
    }
    if (pulled && !flow->scheduled) pacer_.Add(now, *flow);
  }
}

bool Transmitter::Pull(Lane& lane, const Pacer::Decision& decision, bool first) {
  const Time now = simulation_.now();
  PacedFlow& flow = *decision.flow;
  dma_.StartTally();
  PacketPtr packet = flow.flow->NextPacket();
  if (!packet) return false;
  packet->markable = true;
  if (flow.pace != nullptr && flow.pace->congestion() != nullptr) {
    flow.pace->congestion()->Prepare(*packet);
  }
  const uint32_t size = packet->wire_size = WireSize(*packet);

  const Profile::Transmit& costs = profile_.transmit;
  const Opcode opcode = OpcodeOf(*packet);
  const uint32_t first_cycles = opcode.is_response() ? costs.read_cycles : costs.request_cycles;
  const Time decided_at = first ? pacer_.Spend(now, decision) : lane.staged.back().pulled_at;
  const auto [out_at, context_miss] =
      pipeline_.Pass(decided_at, flow.contexts, opcode.first ? first_cycles : 0);
  const Time misses = context_miss + dma_.tally().misses;

  lane.staged_bytes += size;
  const bool held_back =
      (flow.pace != nullptr || flow.group != nullptr) && lane.staged_bytes < costs.buffer;
  const Time waited = now - std::exchange(flow.waiting_since, now);
  flow.in_message = !opcode.last;
  // In place, since a copy would wait for these stores to reach the cache.
  Staged& staged = lane.staged.Extend();
  staged.packet = std::move(packet);
  staged.flow = &flow;
  staged.qp = flow.qp;
  staged.pulled_at = decided_at;
  staged.held = held_back ? waited : Time::zero();
  staged.pipeline = out_at - decided_at;
  staged.misses = misses;
  staged.ready_at = out_at + misses + dma_.tally().bus;
  pacer_.Charge(now, flow, size, staged.pacing);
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
// longest, which is the bottleneck, is put last, and the pacer's after even that if it held the
// flow back. None counts while the port was busy anyway.
std::array<Stage, 8> Transmitter::StagesOf(const Lane& lane, const Staged& staged) const {
  const Time now = simulation_.now();
  const Time bus = staged.ready_at - staged.pulled_at - staged.pipeline - staged.misses;
  Delay slowest = bus > staged.misses ? Delay::kPcie : Delay::kCacheMisses;
  if (staged.pipeline >= std::max(bus, staged.misses)) slowest = Delay::kNic;
  const Time start = staged.pulled_at - staged.held;
  Time passed = start;
  const auto unless_slowest = [&](Delay cause, Time wait) {
    if (cause != slowest) passed += wait;
    return Stage{cause, std::min(passed, port_busy_since_)};
  };
  return {Stage{staged.flow != nullptr ? Delay::kPacer : Delay::kQueues, start},
          unless_slowest(Delay::kCacheMisses, staged.misses),
          unless_slowest(Delay::kPcie, bus),
          unless_slowest(Delay::kNic, staged.pipeline),
          Stage{slowest, std::min(staged.ready_at - staged.held, port_busy_since_)},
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
  simulation_.Emit(event::PacketSent{
      .qp = staged.qp, .packet = packet, .stages = stages, .pacing = staged.pacing});
  port_free_at_ = port_.Send(std::move(staged.packet));
}

}  // namespace fauxnic
