#include "sim/report/statistics.h"

#include "core/random.h"
#include "transport/opcode.h"

namespace fauxnic {
namespace {

uint64_t KeyOf(QpId qp) { return uint64_t{qp.host} << 32 | qp.number; }

}  // namespace

FlowRecord& Statistics::FlowOf(QpId qp) { return *live_flows_.at(KeyOf(qp)); }

void Statistics::On(Time /*now*/, const event::PacketSent& event) {
  if (OpcodeOf(event.packet).is_response()) return;
  FlowRecord& flow = FlowOf(event.qp);
  if (flow.wire_bytes == 0) flow.destination = HostAt(event.packet.route.destination);
  flow.wire_bytes += event.packet.wire_size;
}

void Statistics::On(Time /*now*/, const event::PacketDropped& event) {
  ++drops_[static_cast<size_t>(event.reason)];
}

void Statistics::On(Time /*now*/, const event::PortPaused& /*event*/) { ++pauses_; }

void Statistics::On(Time /*now*/, const event::QpCreated& event) {
  flows_.push_back({.qp = event.qp, .service = event.service});
  live_flows_[KeyOf(event.qp)] = &flows_.back();
}

void Statistics::On(Time /*now*/, const event::QpDestroyed& event) {
  FlowOf(event.qp).counters = event.counters;
  live_flows_.erase(KeyOf(event.qp));
}

void Statistics::On(Time /*now*/, const event::SendPosted& event) {
  FlowRecord& flow = FlowOf(event.qp);
  if (flow.posted++ == 0) flow.first_post = event.posted_at;
}

void Statistics::On(Time now, const event::SendCompleted& event) {
  Digest(now, event.qp, event.status, event.bytes);
  FlowRecord& flow = FlowOf(event.qp);
  if (event.status != WorkStatus::kSuccess) {
    if (flow.first_error == WorkStatus::kSuccess) flow.first_error = event.status;
    return;
  }
  flow.payload_bytes += event.bytes;
  flow.latency.Add(now - event.posted_at);
  flow.last_completion = now;
}

void Statistics::On(Time now, const event::ReceiveCompleted& event) {
  Digest(now, event.qp, event.status, event.bytes);
}

void Statistics::Digest(Time now, QpId qp, WorkStatus status, uint64_t bytes) {
  for (const uint64_t value :
       {static_cast<uint64_t>(now.count()), KeyOf(qp), static_cast<uint64_t>(status), bytes}) {
    digest_ = Mix(digest_, value);
  }
  last_completion_ = now;
}

}  // namespace fauxnic
