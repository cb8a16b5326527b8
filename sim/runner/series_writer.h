#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <absl/status/status.h>

#include "sim/fabric/fabric.h"
#include "sim/report/output_file.h"
#include "sim/report/statistics.h"
#include "sim/runner/replays.h"
#include "sim/runner/traffic.h"

namespace fauxnic {

// The table of `--series`. It is called between events, so it changes none.
class SeriesWriter {
 public:
  SeriesWriter(const OutputFile& file, const Scenario& scenario, const Fabric& fabric,
               const Traffic& traffic, const Replays& replays, const Statistics& statistics);

  // The next instant to stop at, given that nothing happens before `next_event`.
  Time NextSample(Time next_event);
  // Adds the rows for the interval that ends now, if one does or if it is the `last`.
  void Sample(Time now, bool last);

  absl::Status Flush() { return out_.Flush(); }

 private:
  struct WatchedFlow {
    std::string name;
    uint32_t serial = 0;
    std::function<bool()> ended;
    uint64_t delivered = 0;
    uint64_t wire = 0;
    bool was_moving = false;
  };

  void WatchNewFlows();
  void SampleFlows(Time now, Time span);
  void SampleQueues(Time now);
  void AddRow(Time now, const char* metric, const std::string& subject, double value);

  TextWriter out_;
  const Scenario& scenario_;
  const Fabric& fabric_;
  const Traffic& traffic_;
  const Replays& replays_;
  const Statistics& statistics_;
  Time sampled_at_{};
  Time due_at_{};
  bool all_quiet_ = true;  // No flow moved in the last interval.
  size_t flows_seen_ = 0;
  uint32_t serials_seen_ = 0;
  std::vector<WatchedFlow> flows_;
  std::vector<bool> was_queued_;
};

}  // namespace fauxnic
