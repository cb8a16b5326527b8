#include "core/address_text.h"

#include <arpa/inet.h>

#include <array>

namespace fauxnic {

std::string FormatAddress(const IpAddress& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  const bool ipv4 = address.is_ipv4();
  return inet_ntop(ipv4 ? AF_INET : AF_INET6, &address.bytes[ipv4 ? 12 : 0], text.data(),
                   text.size());
}

std::optional<IpAddress> ParseAddress(const std::string& text) {
  if (in_addr ipv4{}; inet_pton(AF_INET, text.c_str(), &ipv4) == 1) {
    return IpAddress::FromIpv4(ntohl(ipv4.s_addr));
  }
  if (IpAddress ipv6; inet_pton(AF_INET6, text.c_str(), ipv6.bytes.data()) == 1) return ipv6;
  return std::nullopt;
}

}  // namespace fauxnic
