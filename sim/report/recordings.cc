#include "sim/report/recordings.h"

#include "core/status_macros.h"
#include "traces/pcap_writer.h"

namespace fauxnic {

Recordings::Recordings() = default;
Recordings::~Recordings() = default;

absl::Status Recordings::Start(Simulation& simulation, const OutputFile& pcap,
                               std::chrono::nanoseconds epoch, const OutputFile& frames) {
  if (pcap) {
    pcap_file_ = &pcap;
    FAUXNIC_ASSIGN_OR_RETURN(pcap_, PcapWriter::Create(pcap.fd(), epoch));
    simulation.observers.push_back(pcap_.get());
  }
  if (frames) simulation.observers.push_back(&frames_.emplace(frames));
  return absl::OkStatus();
}

absl::Status Recordings::Flush() {
  absl::Status status = frames_ ? frames_->Flush() : absl::OkStatus();
  if (const absl::Status captured = pcap_ ? pcap_->Flush() : absl::OkStatus(); !captured.ok()) {
    status.Update(pcap_file_->WriteError(std::string(captured.message())));
  }
  return status;
}

}  // namespace fauxnic
