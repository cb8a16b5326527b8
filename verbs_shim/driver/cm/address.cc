#include "verbs_shim/driver/cm/address.h"

#include <ifaddrs.h>

#include <bit>
#include <cstring>
#include <memory>

namespace fauxnic::driver {
namespace {

std::optional<SocketAddress> Parse(sa_family_t family, const void* raw) {
  if (family == AF_INET) {
    sockaddr_in ipv4{};
    std::memcpy(&ipv4, raw, sizeof(ipv4));
    return SocketAddress{IpAddress::FromIpv4(ntohl(ipv4.sin_addr.s_addr)), ntohs(ipv4.sin_port)};
  }
  if (family != AF_INET6) return std::nullopt;
  sockaddr_in6 ipv6{};
  std::memcpy(&ipv6, raw, sizeof(ipv6));
  return SocketAddress{std::bit_cast<IpAddress>(ipv6.sin6_addr), ntohs(ipv6.sin6_port)};
}

bool IsTheMachines(const IpAddress& address) {
  if (address == std::bit_cast<IpAddress>(in6addr_loopback)) return true;
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return false;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> all(first, freeifaddrs);
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr) continue;
    const std::optional<SocketAddress> own = Parse(entry->ifa_addr->sa_family, entry->ifa_addr);
    if (own && own->ip == address) return true;
  }
  return false;
}

}  // namespace

std::optional<SocketAddress> SocketAddress::From(const sockaddr_in6& raw) {
  return Parse(raw.sin6_family, &raw);
}

sockaddr_in6 SocketAddress::raw() const {
  sockaddr_in6 result{};
  if (is_ipv4()) {
    const sockaddr_in ipv4 = {.sin_family = AF_INET,
                              .sin_port = htons(port),
                              .sin_addr = {htonl(ip.ipv4())},
                              .sin_zero = {}};
    std::memcpy(&result, &ipv4, sizeof(ipv4));
  } else {
    result.sin6_family = AF_INET6;
    result.sin6_port = htons(port);
    result.sin6_addr = std::bit_cast<in6_addr>(ip);
  }
  return result;
}

std::optional<HostId> HostBehind(const IpAddress& address) {
  if (const std::optional<HostId> host = HostAt(address)) return host;
  return IsTheMachines(address) ? std::optional<HostId>(0) : std::nullopt;
}

IpAddress AddressOf(HostId host, bool ipv4) {
  return ipv4 ? Ipv4AddressOf(host) : Ipv6AddressOf(host);
}

}  // namespace fauxnic::driver
