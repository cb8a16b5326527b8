#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "core/counters.h"
#include "core/observer.h"
#include "sim/report/histogram.h"
#include "sim/report/jetty_ledger.h"
#include "sim/report/latency_histogram.h"
#include "sim/report/latency_ledger.h"
#include "sim/report/pacing_meter.h"
#include "sim/report/pause_clock.h"

namespace fauxnic {

// Bytes, and those of them that came between the warm-up and the end.
struct Volume {
  uint64_t total = 0;
  uint64_t measured = 0;
};

// What one send queue did. The responses to its reads count as its own.
struct alignas(64) FlowRecord {
  Volume wire;
  Volume delivered;                 // Payload that its receiver accepted.
  uint32_t taking = 0;              // The call of TakeDeliveries that is to give its latest,
  uint32_t place = 0;               // and where.
  FlowRecord* requester = nullptr;  // Whom its queue pair answers.
  Footprint* footprint = nullptr;   // Its queue pair's, while that lasts.
  bool connectionless = false;  // Then a JettyLedger follows its messages, and `ledger` only sums.
  QpId qp;
  PacingMeter pacing;  // Of what its queue pair sent, after the warm-up.
  LatencyLedger ledger;

  std::string_view service;
  std::optional<HostId> destination;  // Of its first request.
  uint16_t source_port = 0;           // The same. It decides the path.
  std::optional<Rate> limit;          // The latest that its queue pair had.
  uint64_t posted = 0;
  uint64_t succeeded = 0;
  uint64_t succeeded_bytes = 0;
  LatencyHistogram latency;  // From post to completion, after the warm-up.
  Time first_post{};
  Time last_success{};
  WorkStatus first_error = WorkStatus::kSuccess;
  QpCounters counters;  // Filled in when the queue pair is destroyed.
};

// Payload that one flow delivered in some interval. A long run holds many, so it is small.
struct Delivery {
  uint32_t serial = 0;
  float bytes = 0;
};

// Gathers what a result file says. It must watch from before the first queue pair.
class Statistics final : public Observer {
 public:
  struct Totals {
    uint64_t data_packets = 0;  // These three are of the queue pairs that have been destroyed.
    uint64_t retransmits = 0;
    uint64_t cnps = 0;
    uint64_t bytes_delivered = 0;
    uint64_t ecn_marks = 0;
    uint64_t pfc_pauses = 0;
    uint64_t context_misses = 0;
    uint64_t translation_misses = 0;
    uint64_t page_faults = 0;
    uint64_t drops = 0;
    std::array<uint64_t, kDropReasonNames.size()> drops_by_reason{};
  };

  explicit Statistics(Time warmup = {}, Time end = kNever) : warmup_(warmup), end_(end) {}

  void On(Time now, const event::PacketSent& event) override;
  void On(Time now, const event::PacketReceived& event) override;
  void On(Time /*now*/, const event::RequestPacketLeaving& event) override { jetties_.On(event); }
  void On(Time /*now*/, const event::RequestAnswered& event) override { jetties_.On(event); }
  void On(Time /*now*/, const event::QpReset& event) override { jetties_.OnReset(event.qp); }
  void On(Time now, const event::PacketDropped& event) override;
  void On(Time now, const event::PacketMarked& event) override;
  void On(Time now, const event::PauseSent& event) override;
  void On(Time now, const event::CacheMissed& event) override;
  void On(Time now, const event::PageFault& event) override;
  void On(Time now, const event::QpCreated& event) override;
  void On(Time now, const event::QpLimited& event) override;
  void On(Time now, const event::QpDestroyed& event) override;
  void On(Time now, const event::SendPosted& event) override;
  void On(Time now, const event::SendCompleted& event) override;
  void On(Time now, const event::ReceiveCompleted& event) override;
  using Observer::On;

  // By a queue pair's serial number.
  uint32_t flow_count() const { return flow_count_; }
  const FlowRecord& flow(uint32_t serial) const { return RecordOf(serial); }

  const Totals& totals() const { return totals_; }
  Time last_arrival() const { return last_arrival_; }
  const PauseClock& pause_clock() const { return pause_clock_; }
  // Of all messages after the warm-up, in picoseconds.
  const Histogram& latencies() const { return latencies_; }
  const Spacing& spacing() const { return spacing_; }

  // Since the last call, for each flow that has moved. Those that haven't cost nothing.
  std::vector<Delivery> TakeDeliveries();

  // A hash of every completion and its time, and the time of the last.
  uint64_t digest() const { return digest_; }
  Time last_completion() const { return last_completion_; }

 private:
  static constexpr uint32_t kBlockSize = 64;

  struct Untaken {
    uint32_t serial = 0;
    uint64_t bytes = 0;
  };

  FlowRecord& RecordOf(uint32_t serial) const {
    return (*blocks_[(serial - 1) / kBlockSize])[(serial - 1) % kBlockSize];
  }
  FlowRecord& FlowOf(QpId qp) { return RecordOf(qp.serial); }
  void Add(Time time, uint64_t bytes, Volume& volume) const;
  void NoteUntaken(FlowRecord& flow, uint32_t bytes);
  void Charge(Time now, const event::SendCompleted& event, bool counts);
  void Digest(Time now, QpId qp, WorkStatus status, uint64_t bytes);

  Time warmup_;
  Time end_;
  // Records never move, and this index is small enough to stay in the cache.
  std::vector<std::unique_ptr<std::array<FlowRecord, kBlockSize>>> blocks_;
  uint32_t flow_count_ = 0;
  uint32_t next_taking_ = 1;
  std::vector<Untaken> untaken_;
  Totals totals_;
  JettyLedger jetties_;
  PauseClock pause_clock_;
  Histogram latencies_;
  Spacing spacing_;
  uint64_t digest_ = 0;
  Time last_arrival_{};
  Time last_completion_{};
};

}  // namespace fauxnic
