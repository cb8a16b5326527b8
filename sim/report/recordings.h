#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include <absl/status/status.h>

#include "core/simulation.h"
#include "sim/report/csv.h"
#include "sim/report/output_file.h"

namespace fauxnic {

class PcapWriter;

// The files that any kind of run writes as it goes.
class Recordings {
 public:
  Recordings();
  ~Recordings();

  // For those of the files that are wanted, which must outlive this. A capture's times count from
  // `epoch`.
  absl::Status Start(Simulation& simulation, const OutputFile& pcap, std::chrono::nanoseconds epoch,
                     const OutputFile& frames);

  // Returns the first error so far.
  absl::Status Flush();

 private:
  const OutputFile* pcap_file_ = nullptr;
  std::unique_ptr<PcapWriter> pcap_;
  std::optional<FrameTable> frames_;
};

}  // namespace fauxnic
