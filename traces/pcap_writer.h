#pragma once

#include <chrono>
#include <memory>

#include <absl/status/statusor.h>

#include "core/observer.h"

struct pcap_dumper;

namespace fauxnic {

// Writes each packet as it leaves its NIC.
class PcapWriter final : public Observer {
 public:
  // Writes to a duplicate of `fd`. Timestamps are model time after `epoch`, which counts from 1970.
  static absl::StatusOr<std::unique_ptr<PcapWriter>> Create(int fd, std::chrono::nanoseconds epoch);
  ~PcapWriter() override;
  PcapWriter(const PcapWriter&) = delete;
  PcapWriter& operator=(const PcapWriter&) = delete;

  using Observer::On;
  void On(Time now, const event::PacketSent& event) override;

  // Reports any failure since the start.
  absl::Status Flush();

 private:
  PcapWriter(pcap_dumper* dumper, std::chrono::nanoseconds epoch)
      : dumper_(dumper), epoch_(epoch) {}

  pcap_dumper* dumper_;
  std::chrono::nanoseconds epoch_;
  int first_error_ = 0;
};

}  // namespace fauxnic
