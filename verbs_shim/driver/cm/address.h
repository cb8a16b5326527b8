#pragma once

#include <netinet/in.h>

#include <cstdint>
#include <optional>

#include "core/address.h"

namespace fauxnic::driver {

struct SocketAddress {
  static SocketAddress Any(bool ipv4) {
    return {.ip = ipv4 ? IpAddress::FromIpv4(0) : IpAddress()};
  }
  // Commands hold either family in the room of the larger. Gives nothing for any other.
  static std::optional<SocketAddress> From(const sockaddr_in6& raw);

  sockaddr_in6 raw() const;
  bool is_ipv4() const { return ip.is_ipv4(); }
  bool is_any() const { return ip == Any(is_ipv4()).ip; }
  bool is_multicast() const { return ip.is_multicast(); }

  IpAddress ip;
  uint16_t port = 0;
};

// Where the packets for an address go.
struct Target {
  IpAddress gid;
  bool answers;  // Not so a host that the fabric lacks.
};

// The host that an address leads to, whether or not the fabric has that many. The machine's own
// addresses lead to host 0.
std::optional<HostId> HostBehind(const IpAddress& address);

IpAddress AddressOf(HostId host, bool ipv4);

}  // namespace fauxnic::driver
