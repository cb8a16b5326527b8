#include "verbs_shim/preload/netdev_calls.h"

#include <net/if_arp.h>
#include <netinet/in.h>
#include <netpacket/packet.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <new>

#include "verbs_shim/channel/netdev.h"
#include "verbs_shim/hook/next_symbol.h"
#include "verbs_shim/preload/environment.h"

namespace fauxnic::shim {
namespace {

namespace netdev = channel::netdev;

constexpr uint32_t kIpv4Mask = ~uint32_t{0} << (32 - kIpv4PrefixLength);

sockaddr Ipv4(uint32_t address) {
  return std::bit_cast<sockaddr>(sockaddr_in{
      .sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(address)}, .sin_zero = {}});
}

sockaddr_in6 Ipv6(const IpAddress& address) {
  sockaddr_in6 result{};
  result.sin6_family = AF_INET6;
  result.sin6_addr = std::bit_cast<in6_addr>(address);
  return result;
}

sockaddr_ll Ethernet(const MacAddress& address) {
  sockaddr_ll result{};
  result.sll_family = AF_PACKET;
  result.sll_ifindex = netdev::kIndex;
  result.sll_hatype = ARPHRD_ETHER;
  result.sll_halen = address.size();
  std::ranges::copy(address, result.sll_addr);
  return result;
}

IpAddress Ipv6Mask() {
  IpAddress mask;
  std::fill_n(mask.bytes.begin(), kIpv6PrefixLength / 8, 0xff);
  return mask;
}

// The netdev's entries for getifaddrs, with all that they point to.
struct Entries {
  Entries(HostId host, ifaddrs* rest)
      : machines(rest),
        mac(Ethernet(MacAddressOf(host))),
        ipv4(Ipv4(Ipv4AddressOf(host).ipv4())),
        ipv4_broadcast(Ipv4(Ipv4AddressOf(host).ipv4() | ~kIpv4Mask)),
        ipv6(Ipv6(Ipv6AddressOf(host))) {
    list = {Entry(&list[1], &mac, nullptr, &mac_broadcast),
            Entry(&list[2], &ipv4, &ipv4_mask, &ipv4_broadcast),
            Entry(rest, &ipv6, &ipv6_mask, nullptr)};
  }

  static ifaddrs Entry(ifaddrs* next, void* address, void* mask, void* broadcast) {
    return {.ifa_next = next,
            .ifa_name = const_cast<char*>(netdev::kName),  // This pointer marks the entry as ours.
            .ifa_flags = kNetdevFlags,
            .ifa_addr = static_cast<sockaddr*>(address),
            .ifa_netmask = static_cast<sockaddr*>(mask),
            .ifa_ifu = {.ifu_broadaddr = static_cast<sockaddr*>(broadcast)},
            .ifa_data = nullptr};
  }

  std::array<ifaddrs, 3> list{};
  ifaddrs* machines;
  sockaddr_ll mac;
  sockaddr_ll mac_broadcast = Ethernet({0xff, 0xff, 0xff, 0xff, 0xff, 0xff});
  sockaddr ipv4;
  sockaddr ipv4_mask = Ipv4(kIpv4Mask);
  sockaddr ipv4_broadcast;
  sockaddr_in6 ipv6;
  sockaddr_in6 ipv6_mask = Ipv6(Ipv6Mask());
};

void Name(ifreq& interface) { std::strncpy(interface.ifr_name, netdev::kName, IFNAMSIZ); }

int ListInterfaces(HostId host, int fd, ifconf& list) {
  constexpr int kEntrySize = sizeof(ifreq);
  const bool measuring = list.ifc_req == nullptr;
  if (!measuring && list.ifc_len < kEntrySize) return FAUXNIC_NEXT(ioctl)(fd, SIOCGIFCONF, &list);
  ifconf rest = list;
  if (!measuring) {
    ++rest.ifc_req;
    rest.ifc_len -= kEntrySize;
  }
  if (FAUXNIC_NEXT(ioctl)(fd, SIOCGIFCONF, &rest) != 0) return -1;
  list.ifc_len = rest.ifc_len + kEntrySize;
  if (!measuring) {
    *list.ifc_req = {};
    Name(*list.ifc_req);
    list.ifc_req->ifr_addr = Ipv4(Ipv4AddressOf(host).ipv4());
  }
  return 0;
}

std::optional<int> Describe(HostId host, unsigned long request, ifreq& interface) {
  const uint32_t address = Ipv4AddressOf(host).ipv4();
  switch (request) {
    case SIOCGIFINDEX: interface.ifr_ifindex = netdev::kIndex; break;
    case SIOCGIFFLAGS: interface.ifr_flags = static_cast<int16_t>(kNetdevFlags); break;
    case SIOCGIFADDR:
    case SIOCGIFDSTADDR: interface.ifr_addr = Ipv4(address); break;
    case SIOCGIFNETMASK: interface.ifr_netmask = Ipv4(kIpv4Mask); break;
    case SIOCGIFBRDADDR: interface.ifr_broadaddr = Ipv4(address | ~kIpv4Mask); break;
    case SIOCGIFMTU: interface.ifr_mtu = netdev::kMtu; break;
    case SIOCGIFMETRIC: interface.ifr_metric = 0; break;
    case SIOCGIFTXQLEN: interface.ifr_qlen = kNetdevQueueLength; break;
    case SIOCGIFHWADDR:
      interface.ifr_hwaddr = {.sa_family = ARPHRD_ETHER, .sa_data = {}};
      std::ranges::copy(MacAddressOf(host), interface.ifr_hwaddr.sa_data);
      break;
    default: return std::nullopt;
  }
  return 0;
}

}  // namespace

ifaddrs* PrependNetdev(HostId host, ifaddrs* machines) {
  void* const memory = std::malloc(sizeof(Entries));
  return memory == nullptr ? nullptr : (new (memory) Entries(host, machines))->list.data();
}

ifaddrs* RemoveNetdev(ifaddrs* list) {
  if (list == nullptr || list->ifa_name != netdev::kName) return list;
  ifaddrs* const machines = reinterpret_cast<Entries*>(list)->machines;
  std::free(list);
  return machines;
}

std::optional<int> NetdevIoctl(int fd, unsigned long request, void* argument) {
  // All the requests in this range but SIOCGIFCONF take an `ifreq`.
  if (request < SIOCGIFNAME || request > SIOCGIFTXQLEN || argument == nullptr) return std::nullopt;
  const std::optional<HostId> host = CurrentHost();
  if (!host) return std::nullopt;
  if (request == SIOCGIFCONF) return ListInterfaces(*host, fd, *static_cast<ifconf*>(argument));

  ifreq& interface = *static_cast<ifreq*>(argument);
  if (request == SIOCGIFNAME) {
    if (interface.ifr_ifindex != netdev::kIndex) return std::nullopt;
    Name(interface);
    return 0;
  }
  if (std::strncmp(interface.ifr_name, netdev::kName, IFNAMSIZ) != 0) return std::nullopt;
  return Describe(*host, request, interface);
}

}  // namespace fauxnic::shim
