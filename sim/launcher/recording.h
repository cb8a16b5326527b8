#pragma once

#include <sys/types.h>

#include <future>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "sim/record/trace_output.h"
#include "sim/report/output_file.h"
#include "verbs_shim/channel/clock_page.h"
#include "verbs_shim/channel/unique_fd.h"

namespace fauxnic {

struct WantedTrace {
  OutputFile file;  // Or none.
  RecordingOptions options;
  trace::Header header;
};

// A process can have only one collector.
absl::Status CheckNotBeingRecorded();

// A run's collector, in a thread of the keeper. It does nothing if no trace is wanted.
class Recording {
 public:
  // Programs can connect as soon as this returns.
  static absl::StatusOr<Recording> Prepare(const WantedTrace& wanted);

  // Where the recorder finds it, or nothing.
  const std::string& address() const { return address_; }

  // This comes after the last fork, which a thread wouldn't survive. `clock` is null for real time.
  void Start(pid_t fabric, const channel::ClockPage* clock);

  // Waits until the trace is written, and tells the user of anything that it lacks.
  absl::Status Finish();

 private:
  struct Result {
    absl::Status status;
    std::vector<std::string> warnings;
  };

  explicit Recording(const WantedTrace& wanted) : wanted_(wanted) {}

  const WantedTrace& wanted_;
  std::string address_;
  UniqueFd listener_;
  UniqueFd stop_;
  std::future<Result> result_;
};

}  // namespace fauxnic
