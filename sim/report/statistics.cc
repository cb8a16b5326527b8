#include "sim/report/statistics.h"

#include <algorithm>
#include <utility>

#include "core/random.h"
#include "transport/opcode.h"
#include "transport/syndrome.h"

namespace fauxnic {

void Statistics::Add(Time time, uint64_t bytes, Volume& volume) const {
  volume.total += bytes;
  if (time >= warmup_ && time <= end_) volume.measured += bytes;
}

void Statistics::On(Time now, const event::PacketSent& event) {
  const Packet& packet = event.packet;
  const Opcode opcode = OpcodeOf(packet);
  if (opcode.kind == PacketKind::kCongestionNotice) return;
  FlowRecord& flow = FlowOf(event.qp);
  if ((opcode.kind != PacketKind::kAcknowledge || event.pacing) && now >= warmup_) {
    flow.pacing.OnDeparture(now, event, spacing_);
  }
  if (!opcode.is_response()) {
    if (flow.wire.total == 0) {
      flow.destination = HostAt(packet.route.destination);
      flow.source_port = packet.route.source_port;
    }
    Add(now, packet.wire_size, flow.wire);
  }
  if (IsOfJetties(ServiceOf(packet))) {
    if (opcode.kind == PacketKind::kReadResponse && packet.asker != 0) {
      Add(now, packet.wire_size, RecordOf(packet.asker).wire);
    }
    jetties_.On(event);
  } else if (!opcode.is_response()) {
    if (packet.resent) {
      flow.ledger.OnRequestResent(packet.psn, event.stages.back().until);
    } else {
      flow.ledger.OnRequestSent(opcode, packet.psn, event.stages);
      flow.ledger.AddNextTo(*flow.footprint);
    }
  } else if (flow.requester != nullptr && syndrome::IsAck(packet.syndrome)) {
    if (opcode.kind == PacketKind::kReadResponse) Add(now, packet.wire_size, flow.requester->wire);
    flow.requester->ledger.OnResponseSent(opcode, packet.psn, event.stages);
  }
}

void Statistics::On(Time /*now*/, const event::PacketReceived& event) {
  const Opcode opcode = kOpcodesOfServices[event.opcode];
  FlowRecord* flow = &FlowOf(event.qp);
  if (flow->connectionless) {
    jetties_.On(event);
    if (!opcode.is_response() && event.sender != 0) flow = &RecordOf(event.sender);
  } else if (opcode.is_response()) {
    if (syndrome::IsAck(event.syndrome)) {
      flow->ledger.OnResponseReceived(opcode, event.psn, event.stages);
    }
  } else {
    if (event.sender == 0) return;
    flow = flow->requester = &RecordOf(event.sender);
    if (opcode.last) flow->ledger.OnRequestReceived(event.psn, event.stages);
  }
  Add(event.stages.back().until, event.bytes_stored, flow->delivered);
  if (event.bytes_stored > 0) NoteUntaken(*flow, event.bytes_stored);
  last_arrival_ = event.stages.back().until;
  totals_.bytes_delivered += event.bytes_stored;
}

void Statistics::On(Time /*now*/, const event::PacketDropped& event) {
  ++totals_.drops;
  ++totals_.drops_by_reason[static_cast<size_t>(event.reason)];
}

void Statistics::On(Time /*now*/, const event::PacketMarked& /*event*/) { ++totals_.ecn_marks; }

void Statistics::On(Time now, const event::PauseSent& event) {
  if (event.paused) ++totals_.pfc_pauses;
  pause_clock_.Note(now, event);
}

void Statistics::On(Time /*now*/, const event::CacheMissed& event) {
  ++(event.kind == CacheKind::kContexts ? totals_.context_misses : totals_.translation_misses);
}

void Statistics::On(Time /*now*/, const event::PageFault& /*event*/) { ++totals_.page_faults; }

void Statistics::On(Time /*now*/, const event::QpCreated& event) {
  if (flow_count_ % kBlockSize == 0) {
    blocks_.push_back(std::make_unique<std::array<FlowRecord, kBlockSize>>());
  }
  FlowRecord& flow = RecordOf(++flow_count_);
  flow.qp = event.qp;
  flow.service = event.service;
  flow.connectionless = event.connectionless;
  if (flow.connectionless) jetties_.OnCreated(event.qp);
  flow.footprint = &event.as_requester;
  event.as_requester.AddRange(&flow, flow.ledger.end_of_checkpoints());
  event.as_responder.AddRange(&flow, &flow.qp);
}

void Statistics::On(Time /*now*/, const event::QpLimited& event) {
  FlowOf(event.qp).limit = event.limit;
}

void Statistics::On(Time /*now*/, const event::QpDestroyed& event) {
  FlowRecord& flow = FlowOf(event.qp);
  flow.counters = event.counters;
  totals_.data_packets += event.counters.data_packets_sent;
  totals_.retransmits += event.counters.retransmits;
  totals_.cnps += event.counters.cnps_sent;
  if (flow.connectionless) jetties_.OnDestroyed(event.qp);
  flow.ledger.Close();
  flow.pacing.Close(spacing_);
}

void Statistics::On(Time /*now*/, const event::SendPosted& event) {
  FlowRecord& flow = FlowOf(event.qp);
  if (flow.posted++ == 0) flow.first_post = event.posted_at;
  if (flow.connectionless) {
    jetties_.On(event);
  } else {
    flow.ledger.OnPosted(event.posted_at, event.ahead, event.local, event.stages);
  }
}

void Statistics::Charge(Time now, const event::SendCompleted& event, bool counts) {
  FlowRecord& flow = FlowOf(event.qp);
  if (!flow.connectionless) return flow.ledger.OnCompleted(now, event.visible_at, counts);
  if (LatencyCharges charges; jetties_.On(now, event, charges) && counts) flow.ledger.Add(charges);
}

void Statistics::On(Time now, const event::SendCompleted& event) {
  FlowRecord& flow = FlowOf(event.qp);
  if (event.visible_at > end_) return Charge(now, event, false);
  Digest(event.visible_at, event.qp, event.status, event.bytes);
  const bool measured = event.status == WorkStatus::kSuccess && event.visible_at >= warmup_;
  Charge(now, event, measured);
  if (measured) {
    flow.latency.Add(event.visible_at - event.posted_at);
    latencies_.Add((event.visible_at - event.posted_at).count());
  }
  if (event.status == WorkStatus::kSuccess) {
    ++flow.succeeded;
    flow.succeeded_bytes += event.bytes;
    flow.last_success = std::max(flow.last_success, event.visible_at);
  } else if (flow.first_error == WorkStatus::kSuccess) {
    flow.first_error = event.status;
  }
}

void Statistics::On(Time now, const event::ReceiveCompleted& event) {
  Digest(now, event.qp, event.status, event.bytes);
}

// They are kept apart from the records, which a taking would have to fetch from all over memory.
void Statistics::NoteUntaken(FlowRecord& flow, uint32_t bytes) {
  if (std::exchange(flow.taking, next_taking_) != next_taking_) {
    flow.place = static_cast<uint32_t>(untaken_.size());
    untaken_.emplace_back().serial = flow.qp.serial;
  }
  untaken_[flow.place].bytes += bytes;
}

std::vector<Delivery> Statistics::TakeDeliveries() {
  std::vector<Delivery> deliveries;
  deliveries.reserve(untaken_.size());
  for (const auto [serial, bytes] : untaken_)
    deliveries.push_back({serial, static_cast<float>(bytes)});
  untaken_.clear();
  ++next_taking_;
  return deliveries;
}

void Statistics::Digest(Time now, QpId qp, WorkStatus status, uint64_t bytes) {
  for (const uint64_t value :
       {static_cast<uint64_t>(now.count()), uint64_t{qp.host} << 32 | qp.number,
        static_cast<uint64_t>(status), bytes}) {
    digest_ = Mix(digest_, value);
  }
  last_completion_ = std::max(last_completion_, now);
}

}  // namespace fauxnic
