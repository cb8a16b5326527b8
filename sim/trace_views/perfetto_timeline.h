#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_set>

#include <absl/status/status.h>

#include "sim/report/output_file.h"
#include "sim/trace_views/request_life.h"

namespace fauxnic {

// Writes Chrome's Trace Event Format. A queue pair is a process there. A queue's requests overlap
// without nesting, so their stages are asynchronous events, which Perfetto puts on a track by name.
class PerfettoTimeline {
 public:
  explicit PerfettoTimeline(const OutputFile& file);

  void Add(const QueueIdentity& queue, const RequestLife& life);
  absl::Status Finish();

 private:
  struct Track {
    uint64_t process;
    std::string_view name;
  };

  void AddSlice(const Track& track, Time start, Time end, const std::string& arguments);
  void AddEvent(const Track& track, char phase, Time time, const std::string& arguments);
  void Append(const std::string& event);

  TextWriter out_;
  std::unordered_set<uint64_t> named_;
  uint64_t last_id_ = 0;
  bool empty_ = true;
};

}  // namespace fauxnic
