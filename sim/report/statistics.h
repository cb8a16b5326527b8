#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "core/counters.h"
#include "core/observer.h"
#include "sim/report/latency_histogram.h"

namespace fauxnic {

// What one send queue did.
struct FlowRecord {
  QpId qp;
  std::string_view service;
  std::optional<HostId> destination = std::nullopt;  // Of its first request.
  uint64_t posted = 0;
  uint64_t payload_bytes = 0;     // Of the requests that succeeded,
  LatencyHistogram latency = {};  // and their times from post to completion.
  uint64_t wire_bytes = 0;
  Time first_post{};
  Time last_completion{};
  WorkStatus first_error = WorkStatus::kSuccess;
  QpCounters counters = {};  // Filled in when the queue pair is destroyed.
};

// Gathers what a result file says.
class Statistics final : public Observer {
 public:
  void On(Time now, const event::PacketSent& event) override;
  void On(Time now, const event::PacketDropped& event) override;
  void On(Time now, const event::PortPaused& event) override;
  void On(Time now, const event::QpCreated& event) override;
  void On(Time now, const event::QpDestroyed& event) override;
  void On(Time now, const event::SendPosted& event) override;
  void On(Time now, const event::SendCompleted& event) override;
  void On(Time now, const event::ReceiveCompleted& event) override;

  // In the order of creation.
  const std::deque<FlowRecord>& flows() const { return flows_; }
  uint64_t drops(DropReason reason) const { return drops_[static_cast<size_t>(reason)]; }
  uint64_t pauses() const { return pauses_; }

  // A hash of every completion and its time, and the time of the last.
  uint64_t digest() const { return digest_; }
  Time last_completion() const { return last_completion_; }

 private:
  FlowRecord& FlowOf(QpId qp);
  void Digest(Time now, QpId qp, WorkStatus status, uint64_t bytes);

  std::deque<FlowRecord> flows_;
  std::unordered_map<uint64_t, FlowRecord*> live_flows_;
  std::array<uint64_t, kDropReasonNames.size()> drops_{};
  uint64_t pauses_ = 0;
  uint64_t digest_ = 0;
  Time last_completion_{};
};

}  // namespace fauxnic
