#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <absl/status/statusor.h>

#include "core/address.h"
#include "core/packet.h"

// RoCEv2 frames: Ethernet, IPv4 or IPv6, UDP, the InfiniBand headers, payload and ICRC. As in a
// capture, a frame has no Ethernet checksum.
namespace fauxnic {

struct MacAddresses {
  MacAddress destination{};
  MacAddress source{};
};

struct DecodedFrame {
  MacAddresses macs;
  PacketPtr packet;
};

// A payload that is only a length comes out as zeros. A damaged packet comes out damaged.
std::vector<std::byte> EncodeFrame(const Packet& packet, const MacAddresses& macs);

enum class IcrcPolicy : uint8_t { kCheck, kIgnore };

// Checks the lengths, the IPv4 checksum and the ICRC.
absl::StatusOr<DecodedFrame> DecodeFrame(std::span<const std::byte> frame, PacketPool& pool,
                                         IcrcPolicy icrc = IcrcPolicy::kCheck);

// What the packet occupies on an Ethernet link, with preamble, checksum and gap.
uint32_t WireSize(const Packet& packet);

// What precedes a datagram in its receive buffer: the IPv6 header, or 20 zeros and the IPv4 one.
inline constexpr uint32_t kRouteHeaderSize = 40;
std::array<std::byte, kRouteHeaderSize> EncodeRouteHeader(const Packet& packet);

}  // namespace fauxnic
