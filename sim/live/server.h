#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "nic_model/pacing/pacer.h"
#include "sim/fabric/config.h"
#include "sim/report/output_file.h"
#include "sim/report/report.h"
#include "verbs_shim/channel/protocol.h"
#include "verbs_shim/channel/unique_fd.h"

namespace fauxnic {

class ClockFile;

struct ServerOptions {
  Config config;
  std::vector<std::string> command_line;  // For the result.
  OutputFile pcap;
  OutputFile result;
  OutputFile frames;
  OutputFile junit;
  channel::Scrutiny scrutiny;
  bool virtual_clock = false;
};

// What a fabric shares with the keeper of its run.
struct ServerLinks {
  std::string collector = {};        // Where the model's events go, if anywhere.
  const ClockFile* clock = nullptr;  // Null for real time.
  void (*say)(std::string_view) = nullptr;
};

struct ServerSummary {
  uint64_t requests_executed = 0;  // Sends, writes, reads and atomics that reached their target.
  uint32_t processes_left = 0;     // That still had the device open.
  pid_t first_process_left = 0;
  uint32_t findings = 0;  // Without the notes.
  uint32_t missed_faults = 0;
};

// Is the fabric process: serves programs that connect to `listener`, until an Outcome arrives on
// `control` or its other end closes. Then it frees everything and writes the result.
absl::StatusOr<ServerSummary> Serve(const ServerOptions& options, UniqueFd listener, int control,
                                    const ServerLinks& links = {});

// The usual soft limit is too low for a process that serves many others.
void RaiseDescriptorLimit();

// It refers to `statistics`.
Report ReportOf(const ServerOptions& options, Outcome outcome, const Statistics& statistics);
absl::Status WriteResult(const ServerOptions& options, const Report& report);

}  // namespace fauxnic
