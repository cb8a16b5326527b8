#include "core/address.h"

#include <algorithm>
#include <cstring>

namespace fauxnic {
namespace {

using Prefix = std::array<uint8_t, 12>;

constexpr Prefix kIpv4Prefix = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr Prefix kIpv6Prefix = {0xfd, 'f', 'a', 'u', 'x'};
constexpr uint32_t kLoopbackNetwork = 0x7f000000;
constexpr uint32_t kHostMask = 0x00ffffff;

IpAddress Join(const Prefix& prefix, uint32_t suffix) {
  IpAddress address;
  std::ranges::copy(prefix, address.bytes.begin());
  for (size_t i = 0; i < 4; ++i) address.bytes[15 - i] = static_cast<uint8_t>(suffix >> (8 * i));
  return address;
}

bool HasPrefix(const IpAddress& address, const Prefix& prefix) {
  return std::memcmp(prefix.data(), address.bytes.data(), prefix.size()) == 0;
}

}  // namespace

IpAddress IpAddress::FromIpv4(uint32_t address) { return Join(kIpv4Prefix, address); }

bool IpAddress::is_ipv4() const { return HasPrefix(*this, kIpv4Prefix); }

bool IpAddress::is_multicast() const {
  return is_ipv4() ? bytes[12] >> 4 == 0xe : bytes[0] == 0xff;
}

uint32_t IpAddress::ipv4() const {
  return uint32_t{bytes[12]} << 24 | uint32_t{bytes[13]} << 16 | uint32_t{bytes[14]} << 8 |
         bytes[15];
}

IpAddress Ipv4AddressOf(HostId host) { return Join(kIpv4Prefix, kLoopbackNetwork + host + 1); }

IpAddress Ipv6AddressOf(HostId host) { return Join(kIpv6Prefix, host + 1); }

MacAddress MacAddressOf(HostId host) {
  const auto& low = Ipv6AddressOf(host).bytes;
  return {0x02, 0, 0, low[13], low[14], low[15]};
}

// Groups are mapped as in RFC 1112 and RFC 2464.
MacAddress MacAddressFor(const IpAddress& address) {
  if (const std::optional<HostId> host = HostAt(address)) return MacAddressOf(*host);
  if (!address.is_multicast()) return {0xff, 0xff, 0xff, 0xff, 0xff, 0xff};
  const auto& low = address.bytes;
  if (!address.is_ipv4()) return {0x33, 0x33, low[12], low[13], low[14], low[15]};
  return {0x01, 0x00, 0x5e, static_cast<uint8_t>(low[13] & 0x7f), low[14], low[15]};
}

std::optional<HostId> HostAt(const IpAddress& address) {
  const uint32_t network = address.ipv4() & ~kHostMask;
  const uint32_t number = address.ipv4() & kHostMask;
  const bool ours = address.is_ipv4() ? network == kLoopbackNetwork
                                      : network == 0 && HasPrefix(address, kIpv6Prefix);
  if (!ours || number == 0) return std::nullopt;
  return number - 1;
}

}  // namespace fauxnic
