#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "core/packet.h"
#include "traces/line_source.h"
#include "transport/roce_codec.h"

struct pcap;

namespace fauxnic::trace {

// Goes through the RoCEv2 packets of a pcap or pcapng file.
class Capture {
 public:
  static absl::StatusOr<std::unique_ptr<Capture>> Open(const File& file, IcrcPolicy icrc);

  // Gives null at the end. A payload that the snap length cut is filled out with zeros.
  absl::StatusOr<PacketPtr> Next();

  // Of the last packet, from that of the first. It never goes back.
  Time now() const { return now_; }
  bool last_was_cut() const { return cut_; }

  uint64_t packets() const { return packets_; }
  uint64_t other_frames() const { return other_frames_; }
  // What was left out, and what was mended.
  std::vector<std::string> Warnings() const;

 private:
  using Stamp = std::chrono::nanoseconds;

  Capture(pcap* handle, std::string name, IcrcPolicy icrc);

  PacketPtr Decode(std::span<const std::byte> captured, size_t length);
  void SetClock(const IpAddress& source, Stamp stamp);

  std::unique_ptr<pcap, void (*)(pcap*)> handle_;
  std::string name_;
  IcrcPolicy icrc_;
  PacketPool pool_;
  std::vector<std::byte> frame_;
  bool cut_ = false;

  Time now_{};
  Stamp first_origin_{};
  std::map<IpAddress, Stamp> origins_;  // Each sender's stamp for time 0.

  uint64_t frames_ = 0;
  uint64_t packets_ = 0;
  uint64_t other_frames_ = 0;
  uint64_t clock_jumps_ = 0;
  struct Refusals {
    uint64_t first_frame;
    uint64_t count;
  };
  std::map<std::string, Refusals> refusals_;  // By their cause.
  bool ends_within_a_frame_ = false;
};

}  // namespace fauxnic::trace
