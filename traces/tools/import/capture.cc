#include "traces/tools/import/capture.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <optional>
#include <utility>

#include <absl/strings/str_cat.h>
#include <pcap/pcap.h>

#include "traces/record.h"
#include "traces/tools/wording.h"
#include "transport/opcode.h"

namespace fauxnic::trace {
namespace {

using Bytes = std::span<const std::byte>;

constexpr size_t kAddressesSize = 12;
constexpr size_t kEthernetSize = kAddressesSize + 2;
constexpr uint16_t kIpv4 = 0x0800;
constexpr uint16_t kIpv6 = 0x86dd;

// Gives zeros past the end.
uint32_t NumberAt(Bytes bytes, size_t offset, size_t size) {
  uint32_t value = 0;
  for (size_t i = offset; i < offset + size; ++i) {
    value = value << 8 | (i < bytes.size() ? static_cast<uint8_t>(bytes[i]) : 0);
  }
  return value;
}

struct LinkLayer {
  size_t size;
  std::optional<size_t> ether_type_at;
};

std::optional<LinkLayer> LinkLayerOf(int type) {
  switch (type) {
    case DLT_EN10MB: return LinkLayer{kEthernetSize, kAddressesSize};
    case DLT_LINUX_SLL: return LinkLayer{16, 14};
    case DLT_LINUX_SLL2: return LinkLayer{20, 0};
    case DLT_RAW:
    case DLT_IPV4:
    case DLT_IPV6: return LinkLayer{0, std::nullopt};
    default: return std::nullopt;
  }
}

// Where the IP header starts, if the frame is a UDP datagram to RoCEv2's port.
std::optional<size_t> FindRoce(Bytes frame, const LinkLayer& link) {
  constexpr std::array<uint32_t, 3> kVlanTags = {0x8100, 0x88a8, 0x9100};
  constexpr uint32_t kUdp = 17;
  constexpr uint32_t kRocePort = 4791;
  size_t start = link.size;
  if (link.ether_type_at) {
    uint32_t type = NumberAt(frame, *link.ether_type_at, 2);
    for (; std::ranges::count(kVlanTags, type) > 0; start += 4)
      type = NumberAt(frame, start + 2, 2);
    if (type != kIpv4 && type != kIpv6) return std::nullopt;
  }
  const uint32_t first_byte = NumberAt(frame, start, 1);
  const bool is_ipv4 = first_byte >> 4 == 4;
  const size_t udp = start + (is_ipv4 ? (first_byte & 0xf) * 4 : 40);
  const bool is_roce = NumberAt(frame, start + (is_ipv4 ? 9 : 6), 1) == kUdp &&
                       NumberAt(frame, udp + 2, 2) == kRocePort;
  return is_roce ? std::optional(start) : std::nullopt;
}

}  // namespace

Capture::Capture(pcap* handle, std::string name, IcrcPolicy icrc)
    : handle_(handle, pcap_close), name_(std::move(name)), icrc_(icrc) {}

absl::StatusOr<std::unique_ptr<Capture>> Capture::Open(const File& file, IcrcPolicy icrc) {
  const int fd = fcntl(file.fd(), F_DUPFD_CLOEXEC, 0);
  FILE* const stream = fd < 0 || lseek(fd, 0, SEEK_SET) < 0 ? nullptr : fdopen(fd, "r");
  if (stream == nullptr) {
    return absl::DataLossError(
        absl::StrCat("cannot read ", file.name(), ": ", std::strerror(errno)));
  }
  std::array<char, PCAP_ERRBUF_SIZE> complaint{};
  pcap* const handle = pcap_fopen_offline_with_tstamp_precision(stream, PCAP_TSTAMP_PRECISION_NANO,
                                                                complaint.data());
  if (handle == nullptr) {
    std::fclose(stream);
    return absl::InvalidArgumentError(
        absl::StrCat(file.name(), ": not a pcap or pcapng file (", complaint.data(),
                     "); a compressed one must be decompressed first"));
  }
  // NOLINTNEXTLINE(clang-analyzer-unix.Stream): libpcap has taken the stream.
  std::unique_ptr<Capture> capture(new Capture(handle, file.name(), icrc));
  if (const int type = pcap_datalink(handle); !LinkLayerOf(type)) {
    return absl::InvalidArgumentError(absl::StrCat(file.name(), ": its link type is ",
                                                   pcap_datalink_val_to_description_or_dlt(type),
                                                   ", and not Ethernet, Linux cooked or raw IP"));
  }
  return capture;
}

absl::StatusOr<PacketPtr> Capture::Next() {
  while (true) {
    pcap_pkthdr* header = nullptr;
    const u_char* data = nullptr;
    const int result = pcap_next_ex(handle_.get(), &header, &data);
    ++frames_;
    if (result != 1) {
      ends_within_a_frame_ = result == PCAP_ERROR;
      if (!ends_within_a_frame_ || std::feof(pcap_file(handle_.get())) != 0) return PacketPtr();
      return absl::InvalidArgumentError(
          absl::StrCat(name_, ": frame ", frames_, ": ", pcap_geterr(handle_.get())));
    }
    PacketPtr packet = Decode(std::as_bytes(std::span(data, header->caplen)), header->len);
    if (!packet) continue;
    // In a nanosecond capture, tv_usec holds nanoseconds. The seconds wrap as a pcap file's do.
    SetClock(packet->route.source, std::chrono::seconds(static_cast<uint32_t>(header->ts.tv_sec)) +
                                       Stamp(header->ts.tv_usec));
    ++packets_;
    if (now_ < kLongestTrace - 1s) return packet;
    return absl::InvalidArgumentError(
        absl::StrCat(name_, ": frame ", frames_, ": the capture lasts longer than a trace may"));
  }
}

PacketPtr Capture::Decode(Bytes captured, size_t length) {
  constexpr size_t kLargestDatagram = 1 << 16;
  constexpr size_t kIcrcSize = 4;
  const std::optional<size_t> start =
      FindRoce(captured, LinkLayerOf(pcap_datalink(handle_.get())).value_or(LinkLayer()));
  if (!start) {
    ++other_frames_;
    return nullptr;
  }

  // The codec takes plain Ethernet.
  const Bytes datagram = captured.subspan(*start);
  const bool is_ipv4 = NumberAt(datagram, 0, 1) >> 4 == 4;
  const size_t size = is_ipv4 ? NumberAt(datagram, 2, 2) : 40 + NumberAt(datagram, 4, 2);
  const uint16_t ether_type = is_ipv4 ? kIpv4 : kIpv6;
  frame_.assign(kAddressesSize, std::byte{});
  frame_.insert(frame_.end(),
                {static_cast<std::byte>(ether_type >> 8), static_cast<std::byte>(ether_type)});
  frame_.insert(frame_.end(), datagram.begin(), datagram.end());
  cut_ = datagram.size() < size && captured.size() < length;
  if (cut_) frame_.resize(kEthernetSize + std::min(size, kLargestDatagram));

  absl::StatusOr<DecodedFrame> decoded =
      DecodeFrame(frame_, pool_, cut_ ? IcrcPolicy::kIgnore : icrc_);
  const size_t payload = decoded.ok() ? (decoded->packet->payload_size + 3U) & ~3U : 0;
  const bool has_headers = !cut_ || datagram.size() + payload + kIcrcSize >= size;
  const bool of_jetties = decoded.ok() && IsOfJetties(ServiceOf(*decoded->packet));
  if (decoded.ok() && has_headers && !of_jetties) return std::move(decoded->packet);
  std::string cause(cut_ ? "the snap length cut its headers" : decoded.status().message());
  if (of_jetties) cause = "the jetties' transport can't be imported, only recorded";
  ++refusals_.try_emplace(cause, Refusals{frames_, 0}).first->second.count;
  return nullptr;
}

// A capture that was joined from several taps may have a clock for each sender.
void Capture::SetClock(const IpAddress& source, Stamp stamp) {
  constexpr Stamp kMostDisorder = 1s;
  constexpr Stamp kLongestSilence = 24 * 3600s;
  if (origins_.empty()) first_origin_ = stamp;
  Stamp& origin = origins_.try_emplace(source, first_origin_).first->second;
  const auto now = std::chrono::duration_cast<Stamp>(now_);
  const Stamp step = stamp - origin - now;
  if (step < -kMostDisorder || step > kLongestSilence) {
    origin = stamp - now;
    ++clock_jumps_;
  } else if (step > 0s) {
    now_ += step;
  }
}

std::vector<std::string> Capture::Warnings() const {
  std::vector<std::string> warnings;
  warnings.reserve(refusals_.size());
  for (const auto& [cause, refusals] : refusals_) {
    warnings.push_back(absl::StrCat(name_, ": frame ", refusals.first_frame, ": ", cause, "; ",
                                    Counted(refusals.count, "packet"), " left out",
                                    cause == "bad ICRC" ? " (--ignore-icrc would keep them)" : ""));
  }
  if (clock_jumps_ > 0) {
    warnings.push_back(
        absl::StrCat(name_, ": closed up ", Counted(clock_jumps_, "jump"), " in its timestamps"));
  }
  if (ends_within_a_frame_) {
    warnings.push_back(absl::StrCat(name_, ": the capture is cut short within frame ", frames_));
  }
  return warnings;
}

}  // namespace fauxnic::trace
