#include "transport/roce_codec.h"

#include <algorithm>
#include <cstring>

#include <isa-l/crc.h>

#include "core/status_macros.h"
#include "transport/datagram/header.h"
#include "transport/opcode.h"

namespace fauxnic {
namespace {

constexpr uint32_t kEthernetSize = 14;
constexpr uint32_t kIpv4Size = 20;
constexpr uint32_t kIpv6Size = 40;
constexpr uint32_t kUdpSize = 8;
constexpr uint32_t kBaseHeaderSize = 12;
constexpr uint32_t kIcrcSize = 4;
constexpr uint32_t kPreambleChecksumAndGap = 8 + 4 + 12;

constexpr uint16_t kEtherTypeIpv4 = 0x0800;
constexpr uint16_t kEtherTypeIpv6 = 0x86dd;
constexpr uint8_t kIpv4WithoutOptions = 0x45;
constexpr uint16_t kDontFragment = 0x4000;
constexpr uint8_t kUdpProtocol = 17;
constexpr uint16_t kRocePort = 4791;
constexpr uint8_t kBackwardCongestion = 0x40;

class Writer {
 public:
  explicit Writer(std::span<std::byte> out) : rest_(out) {}

  void Field(uint64_t value, size_t size) {
    for (size_t i = 0; i < size; ++i)
      rest_[size - 1 - i] = static_cast<std::byte>(value >> (8 * i));
    Take(size);
  }
  void Reserved(size_t size) { Take(size); }
  void Bytes(std::span<const uint8_t> bytes) {
    std::ranges::copy(std::as_bytes(bytes), Take(bytes.size()).begin());
  }
  std::span<std::byte> Take(size_t size) {
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }

 private:
  std::span<std::byte> rest_;
};

// Gives zeros past the end, so that a header can be read first and its length checked after.
class Reader {
 public:
  explicit Reader(std::span<const std::byte> in) : rest_(in) {}

  template <typename T>
  void Field(T& value, size_t size) {
    value = Next<T>(size);
  }
  template <typename T>
  T Next(size_t size = sizeof(T)) {
    uint64_t value = 0;
    for (const std::byte byte : Take(size)) value = value << 8 | static_cast<uint8_t>(byte);
    return static_cast<T>(value);
  }
  void Reserved(size_t size) { Take(size); }
  void Bytes(std::span<uint8_t> bytes) {
    for (uint8_t& byte : bytes) byte = Next<uint8_t>();
  }
  std::span<const std::byte> Take(size_t size) {
    size = std::min(size, rest_.size());
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }

 private:
  std::span<const std::byte> rest_;
};

struct Measurer {
  void Field(uint64_t /*value*/, uint32_t field_size) { size += field_size; }
  void Reserved(uint32_t field_size) { size += field_size; }
  uint32_t size = 0;
};

// docs/jetties.md gives these.
template <typename Visitor, typename MaybeConstPacket>
void VisitJettyHeaders(Visitor& visitor, MaybeConstPacket& packet) {
  const Opcode opcode = OpcodeOf(packet);
  visitor.Field(packet.syndrome, 1);  // Or a request's flags.
  visitor.Field(packet.source_qp, 3);
  if (opcode.is_response()) {
    visitor.Reserved(1);
    visitor.Field(packet.msn, 3);
    visitor.Field(packet.seen_bits, 8);
    if (opcode.kind == PacketKind::kAcknowledge) visitor.Field(packet.done_bits, 8);
    if (opcode.kind == PacketKind::kAtomicAcknowledge) visitor.Field(packet.atomic_value, 8);
    return;
  }
  visitor.Field(packet.queue_key, 4);
  if (opcode.kind != PacketKind::kSend) {
    visitor.Field(packet.remote_address, 8);
    visitor.Field(packet.remote_key, 4);
  }
  if (opcode.is_atomic()) {
    visitor.Field(packet.combining, 4);
    visitor.Field(packet.swap_or_add, 8);
    visitor.Field(packet.atomic_value, 8);
    return;
  }
  visitor.Field(packet.remote_length, 4);
  visitor.Field(packet.offset, 4);
  visitor.Field(packet.msn, 4);
  if (opcode.kind == PacketKind::kReadRequest) return;
  visitor.Field(packet.message_floor, 4);
  if (datagram::HasFlag(packet, datagram::request_flag::kImmediate)) {
    visitor.Field(packet.wide_immediate, 8);
  }
}

// The one description of the extended headers, for writing, reading and measuring.
template <typename Visitor, typename MaybeConstPacket>
void VisitExtendedHeaders(Visitor& visitor, MaybeConstPacket& packet) {
  if (IsOfJetties(ServiceOf(packet))) return VisitJettyHeaders(visitor, packet);
  const Opcode opcode = OpcodeOf(packet);
  if (ServiceOf(packet) == Service::kDatagram) {
    visitor.Field(packet.queue_key, 4);
    visitor.Field(packet.source_qp, 4);
  }
  if (ServiceOf(packet) == Service::kExtended && !opcode.is_response()) {
    visitor.Reserved(1);
    visitor.Field(packet.remote_srq, 3);
  }
  if (opcode.has_rdma_header() || opcode.is_atomic()) {
    visitor.Field(packet.remote_address, 8);
    visitor.Field(packet.remote_key, 4);
  }
  if (opcode.has_rdma_header()) visitor.Field(packet.remote_length, 4);
  if (opcode.is_atomic()) {
    visitor.Field(packet.swap_or_add, 8);
    visitor.Field(packet.atomic_value, 8);
  }
  if (opcode.has_ack_header()) {
    visitor.Field(packet.syndrome, 1);
    visitor.Field(packet.msn, 3);
  }
  if (opcode.kind == PacketKind::kAtomicAcknowledge) visitor.Field(packet.atomic_value, 8);
  if (opcode.immediate) visitor.Field(packet.immediate, 4);
  if (opcode.invalidate) visitor.Field(packet.remote_key, 4);
  if (opcode.kind == PacketKind::kCongestionNotice) visitor.Reserved(16);
}

uint32_t PaddingOf(const Packet& packet) { return -packet.payload_size & 3; }

uint32_t IpHeaderSize(const Packet& packet) {
  return packet.route.destination.is_ipv4() ? kIpv4Size : kIpv6Size;
}

[[gnu::noinline]] uint32_t MeasureExtendedHeaders(const Packet& packet) {
  Measurer extended;
  VisitExtendedHeaders(extended, packet);
  return extended.size;
}

// Only a jetty's headers depend on more than the opcode.
const auto kExtendedSizes = []() noexcept {
  std::array<uint8_t, 256> sizes{};
  for (Packet packet; uint8_t& size : sizes) {
    size = MeasureExtendedHeaders(packet);
    ++packet.opcode;
  }
  return sizes;
}();

uint32_t UdpLength(const Packet& packet) {
  const uint32_t extended = IsOfJetties(ServiceOf(packet)) ? MeasureExtendedHeaders(packet)
                                                           : kExtendedSizes[packet.opcode];
  return kUdpSize + kBaseHeaderSize + extended + packet.payload_size + PaddingOf(packet) +
         kIcrcSize;
}

uint32_t FrameSize(const Packet& packet) {
  const Telemetry* const telemetry = packet.telemetry();
  return kEthernetSize + IpHeaderSize(packet) + UdpLength(packet) +
         (telemetry != nullptr ? Telemetry::WireSize(telemetry->room) : 0);
}

uint16_t InternetChecksum(std::span<const std::byte> header) {
  Reader reader(header);
  uint32_t sum = 0;
  for (size_t i = 0; i < header.size(); i += 2) sum += reader.Next<uint16_t>();
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  return static_cast<uint16_t>(~sum);
}

// CRC-32 from the IP header on, with ones for the fields that routers may change, and for eight
// leading bytes that stand for InfiniBand's local route header.
std::array<std::byte, kIcrcSize> Icrc(std::span<const std::byte> datagram, uint32_t ip_size) {
  constexpr size_t kLeadSize = 8;
  const size_t header_size = ip_size + kUdpSize + kBaseHeaderSize;
  std::array<uint8_t, kLeadSize + kIpv6Size + kUdpSize + kBaseHeaderSize> masked{};
  masked.fill(0xff);
  uint8_t* const ip = &masked[kLeadSize];
  std::memcpy(ip, datagram.data(), header_size);
  if (ip_size == kIpv4Size) {
    ip[1] = ip[8] = ip[10] = ip[11] = 0xff;  // Type of service, time to live, checksum.
  } else {
    ip[0] |= 0x0f;  // Traffic class, flow label, hop limit.
    ip[1] = ip[2] = ip[3] = ip[7] = 0xff;
  }
  uint8_t* const udp = ip + ip_size;
  udp[6] = udp[7] = 0xff;    // Checksum.
  udp[kUdpSize + 4] = 0xff;  // Congestion bits.

  const std::span<const std::byte> rest = datagram.subspan(header_size);
  uint32_t crc = crc32_gzip_refl(0, masked.data(), kLeadSize + header_size);
  crc = crc32_gzip_refl(crc, reinterpret_cast<const uint8_t*>(rest.data()), rest.size());
  return {static_cast<std::byte>(crc), static_cast<std::byte>(crc >> 8),
          static_cast<std::byte>(crc >> 16), static_cast<std::byte>(crc >> 24)};
}

void WriteIpHeader(const Packet& packet, std::span<std::byte> header) {
  const Route& route = packet.route;
  Writer out(header);
  if (route.destination.is_ipv4()) {
    out.Field(kIpv4WithoutOptions, 1);
    out.Field(route.traffic_class, 1);
    out.Field(kIpv4Size + UdpLength(packet), 2);
    out.Field(packet.ip_id, 2);
    out.Field(kDontFragment, 2);
    out.Field(route.hop_limit, 1);
    out.Field(kUdpProtocol, 1);
    Writer checksum(out.Take(2));
    out.Field(route.source.ipv4(), 4);
    out.Field(route.destination.ipv4(), 4);
    checksum.Field(InternetChecksum(header), 2);
  } else {
    out.Field(6U << 28 | uint32_t{route.traffic_class} << 20 | (route.flow_label & 0xfffff), 4);
    out.Field(UdpLength(packet), 2);
    out.Field(kUdpProtocol, 1);
    out.Field(route.hop_limit, 1);
    out.Bytes(route.source.bytes);
    out.Bytes(route.destination.bytes);
  }
}

void WriteUdpAndBaseHeaders(const Packet& packet, Writer& out) {
  out.Field(packet.route.source_port, 2);
  out.Field(kRocePort, 2);
  out.Field(UdpLength(packet), 2);
  out.Field(0, 2);  // No checksum: the ICRC covers the datagram.

  out.Field(packet.opcode, 1);
  out.Field((packet.solicited ? 0x80 : 0) | (packet.migrated ? 0x40 : 0) | PaddingOf(packet) << 4,
            1);
  out.Field(packet.partition_key, 2);
  out.Field(packet.opcode == kCongestionNoticeOpcode ? kBackwardCongestion : 0, 1);
  out.Field(packet.destination_qp, 3);
  out.Field(packet.ack_request ? 0x80 : 0, 1);
  out.Field(packet.psn, 3);
}

// It follows the datagram, where switches can write without spoiling the ICRC, and where other
// readers take it for padding. docs/congestion.md gives the fields, which wrap or saturate.
void WriteTelemetry(const Telemetry& telemetry, Writer& out) {
  constexpr uint64_t kMaxField = 0xffff;
  out.Field(telemetry.room, 1);
  out.Field(telemetry.count, 1);
  for (const HopReport& hop : telemetry.reports()) {
    out.Field(hop.time / 1ns, 3);
    out.Field(hop.bytes_sent / 128, 3);
    out.Field(std::min(hop.queue_bytes / 128, kMaxField), 2);
  }
}

absl::Status Require(bool condition, const char* otherwise) {
  return condition ? absl::OkStatus() : absl::DataLossError(otherwise);
}

// The two below return the length of what follows the header.
absl::StatusOr<uint32_t> ReadIpv4Header(std::span<const std::byte> header, Packet& packet) {
  Reader in(header);
  const auto version_and_size = in.Next<uint8_t>();
  in.Field(packet.route.traffic_class, 1);
  const auto length = in.Next<uint16_t>();
  in.Field(packet.ip_id, 2);
  const auto fragment = in.Next<uint16_t>();
  in.Field(packet.route.hop_limit, 1);
  const auto protocol = in.Next<uint8_t>();
  in.Take(2);
  packet.route.source = IpAddress::FromIpv4(in.Next<uint32_t>());
  packet.route.destination = IpAddress::FromIpv4(in.Next<uint32_t>());
  FAUXNIC_RETURN_IF_ERROR(Require(InternetChecksum(header) == 0, "bad IPv4 checksum"));
  FAUXNIC_RETURN_IF_ERROR(Require(version_and_size == kIpv4WithoutOptions && length >= kIpv4Size &&
                                      (fragment & ~kDontFragment) == 0 && protocol == kUdpProtocol,
                                  "not a whole UDP datagram without IP options"));
  return length - kIpv4Size;
}

absl::StatusOr<uint32_t> ReadIpv6Header(std::span<const std::byte> header, Packet& packet) {
  Reader in(header);
  const auto first_word = in.Next<uint32_t>();
  packet.route.traffic_class = static_cast<uint8_t>(first_word >> 20);
  packet.route.flow_label = first_word & 0xfffff;
  const auto length = in.Next<uint16_t>();
  const auto next_header = in.Next<uint8_t>();
  in.Field(packet.route.hop_limit, 1);
  in.Bytes(packet.route.source.bytes);
  in.Bytes(packet.route.destination.bytes);
  FAUXNIC_RETURN_IF_ERROR(Require(
      first_word >> 28 == 6 && next_header == kUdpProtocol && !packet.route.destination.is_ipv4(),
      "not a UDP datagram over IPv6"));
  return length;
}

absl::Status ReadDatagram(std::span<const std::byte> datagram, Packet& packet) {
  Reader in(datagram);
  in.Field(packet.route.source_port, 2);
  FAUXNIC_RETURN_IF_ERROR(Require(in.Next<uint16_t>() == kRocePort, "not sent to UDP port 4791"));
  FAUXNIC_RETURN_IF_ERROR(Require(in.Next<uint16_t>() == datagram.size(), "bad UDP length"));
  in.Take(2);

  in.Field(packet.opcode, 1);
  const auto flags = in.Next<uint8_t>();
  packet.solicited = (flags & 0x80) != 0;
  packet.migrated = (flags & 0x40) != 0;
  const uint32_t padding = flags >> 4 & 3;
  in.Field(packet.partition_key, 2);
  in.Take(1);
  in.Field(packet.destination_qp, 3);
  packet.ack_request = (in.Next<uint8_t>() & 0x80) != 0;
  in.Field(packet.psn, 3);
  FAUXNIC_RETURN_IF_ERROR(Require(OpcodeOf(packet).kind != PacketKind::kUnknown, "unknown opcode"));
  VisitExtendedHeaders(in, packet);

  const size_t overhead = UdpLength(packet) + padding;
  FAUXNIC_RETURN_IF_ERROR(Require(datagram.size() >= overhead && datagram.size() % 4 == 0 &&
                                      datagram.size() - overhead <= kMaxPayload,
                                  "bad payload length"));
  packet.pool->SetPayload(packet, in.Take(datagram.size() - overhead));
  return absl::OkStatus();
}

}  // namespace

std::vector<std::byte> EncodeFrame(const Packet& packet, const MacAddresses& macs) {
  std::vector<std::byte> frame(FrameSize(packet));
  const uint32_t ip_size = IpHeaderSize(packet);
  Writer out(frame);
  out.Bytes(macs.destination);
  out.Bytes(macs.source);
  out.Field(ip_size == kIpv4Size ? kEtherTypeIpv4 : kEtherTypeIpv6, 2);
  WriteIpHeader(packet, out.Take(ip_size));
  WriteUdpAndBaseHeaders(packet, out);
  VisitExtendedHeaders(out, packet);
  std::ranges::copy(packet.bytes(), out.Take(packet.payload_size + PaddingOf(packet)).begin());

  const auto covered =
      std::span(frame).subspan(kEthernetSize, ip_size + UdpLength(packet) - kIcrcSize);
  std::ranges::copy(Icrc(covered, ip_size), out.Take(kIcrcSize).begin());
  if (const Telemetry* const telemetry = packet.telemetry()) WriteTelemetry(*telemetry, out);
  if (packet.damaged_bit != 0) {
    const size_t bit = (packet.damaged_bit - 1) % (frame.size() * 8);
    frame[bit / 8] ^= std::byte{0x80} >> (bit % 8);
  }
  return frame;
}

absl::StatusOr<DecodedFrame> DecodeFrame(std::span<const std::byte> frame, PacketPool& pool,
                                         IcrcPolicy icrc) {
  DecodedFrame decoded{.macs = {}, .packet = pool.New()};
  Packet& packet = *decoded.packet;
  Reader in(frame);
  in.Bytes(decoded.macs.destination);
  in.Bytes(decoded.macs.source);
  const auto ether_type = in.Next<uint16_t>();
  const bool ipv4 = ether_type == kEtherTypeIpv4;
  FAUXNIC_RETURN_IF_ERROR(Require(ipv4 || ether_type == kEtherTypeIpv6, "not IPv4 or IPv6"));

  const uint32_t ip_size = ipv4 ? kIpv4Size : kIpv6Size;
  const std::span<const std::byte> header = in.Take(ip_size);
  FAUXNIC_ASSIGN_OR_RETURN(const uint32_t length,
                           ipv4 ? ReadIpv4Header(header, packet) : ReadIpv6Header(header, packet));
  const std::span<const std::byte> datagram = in.Take(length);
  FAUXNIC_RETURN_IF_ERROR(Require(
      datagram.size() == length && length >= kUdpSize + kBaseHeaderSize + kIcrcSize, "truncated"));

  const auto covered = frame.subspan(kEthernetSize, ip_size + length - kIcrcSize);
  FAUXNIC_RETURN_IF_ERROR(
      Require(icrc == IcrcPolicy::kIgnore ||
                  std::ranges::equal(Icrc(covered, ip_size), datagram.last(kIcrcSize)),
              "bad ICRC"));
  FAUXNIC_RETURN_IF_ERROR(ReadDatagram(datagram, packet));
  packet.wire_size = WireSize(packet);
  return decoded;
}

// The smallest RoCEv2 frame, with its checksum, is two bytes short of Ethernet's minimum.
uint32_t WireSize(const Packet& packet) {
  return std::max(FrameSize(packet), 60U) + kPreambleChecksumAndGap;
}

std::array<std::byte, kRouteHeaderSize> EncodeRouteHeader(const Packet& packet) {
  std::array<std::byte, kRouteHeaderSize> header{};
  WriteIpHeader(packet, std::span(header).last(IpHeaderSize(packet)));
  return header;
}

}  // namespace fauxnic
