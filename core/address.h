#pragma once

#include <array>
#include <bit>
#include <compare>
#include <cstdint>
#include <optional>

namespace fauxnic {

using HostId = uint32_t;
using MacAddress = std::array<uint8_t, 6>;

// An IPv6 address or an IPv4-mapped one, which is also what a RoCEv2 GID is.
struct IpAddress {
  static IpAddress FromIpv4(uint32_t address);

  bool is_ipv4() const;
  bool is_multicast() const;
  uint32_t ipv4() const;
  auto operator<=>(const IpAddress&) const = default;
  // The default one calls memcmp, several times for each packet.
  bool operator==(const IpAddress& other) const {
    using Halves = std::array<uint64_t, 2>;
    const auto ours = std::bit_cast<Halves>(bytes);
    const auto theirs = std::bit_cast<Halves>(other.bytes);
    return ((ours[0] ^ theirs[0]) | (ours[1] ^ theirs[1])) == 0;
  }

  std::array<uint8_t, 16> bytes{};
};

// Host N is 127.0.0.1 + N, so that a program's TCP side channel can use the same string.
IpAddress Ipv4AddressOf(HostId host);
// Host N is fd66:6175:7800::1 + N.
IpAddress Ipv6AddressOf(HostId host);
// Host N is 02:00:00:00:00:01 + N.
MacAddress MacAddressOf(HostId host);
// Where frames for `address` go: to its host, to its multicast group, or else to everyone.
MacAddress MacAddressFor(const IpAddress& address);

// The host that `address` would belong to, whether or not the fabric has that many.
std::optional<HostId> HostAt(const IpAddress& address);

}  // namespace fauxnic
