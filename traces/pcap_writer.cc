#include "traces/pcap_writer.h"

#include <fcntl.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include <pcap/pcap.h>

#include "transport/roce_codec.h"

namespace fauxnic {

absl::StatusOr<std::unique_ptr<PcapWriter>> PcapWriter::Create(int fd,
                                                               std::chrono::nanoseconds epoch) {
  constexpr int kSnapshotLength = 65535;
  const int own_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
  FILE* const file = own_fd < 0 ? nullptr : fdopen(own_fd, "w");
  if (file == nullptr) {
    return absl::ResourceExhaustedError(std::string("cannot start a capture: ") +
                                        std::strerror(errno));
  }
  const std::unique_ptr<pcap_t, decltype(&pcap_close)> format(
      pcap_open_dead_with_tstamp_precision(DLT_EN10MB, kSnapshotLength, PCAP_TSTAMP_PRECISION_NANO),
      pcap_close);
  // NOLINTNEXTLINE(clang-analyzer-unix.Stream): libpcap takes the stream.
  pcap_dumper* const dumper = pcap_dump_fopen(format.get(), file);
  if (dumper == nullptr) return absl::DataLossError(pcap_geterr(format.get()));
  return std::unique_ptr<PcapWriter>(new PcapWriter(dumper, epoch));
}

PcapWriter::~PcapWriter() { pcap_dump_close(dumper_); }

void PcapWriter::On(Time now, const event::PacketSent& event) {
  if (first_error_ != 0) return;
  const std::vector<std::byte> frame =
      EncodeFrame(event.packet, {.destination = MacAddressFor(event.packet.route.destination),
                                 .source = MacAddressOf(event.qp.host)});

  // In a nanosecond capture, tv_usec holds nanoseconds.
  const auto stamp = epoch_ + std::chrono::floor<std::chrono::nanoseconds>(now);
  const auto size = static_cast<uint32_t>(frame.size());
  const pcap_pkthdr header = {
      .ts = {.tv_sec = stamp / 1s, .tv_usec = (stamp % 1s).count()}, .caplen = size, .len = size};
  pcap_dump(reinterpret_cast<u_char*>(dumper_), &header,
            reinterpret_cast<const u_char*>(frame.data()));
  if (std::ferror(pcap_dump_file(dumper_)) != 0) first_error_ = errno;
}

absl::Status PcapWriter::Flush() {
  if (first_error_ == 0 && pcap_dump_flush(dumper_) != 0) first_error_ = errno;
  return first_error_ == 0 ? absl::OkStatus() : absl::DataLossError(std::strerror(first_error_));
}

}  // namespace fauxnic
