#pragma once

#include <ifaddrs.h>
#include <net/if.h>

#include <cstdint>
#include <optional>

#include "core/address.h"

// The netdev, as libc's calls show it. It comes before the machine's interfaces, so that a program
// which takes the first that isn't a loopback gets its host's address. None of this asks the
// fabric.
namespace fauxnic::shim {

inline constexpr unsigned kLowerUp = 1 << 16;  // <net/if.h> lacks IFF_LOWER_UP.
inline constexpr unsigned kNetdevFlags =
    IFF_UP | IFF_BROADCAST | IFF_RUNNING | IFF_MULTICAST | kLowerUp;
inline constexpr uint32_t kNetdevQueueLength = 1000;
inline constexpr uint8_t kIpv4PrefixLength = 8;
inline constexpr uint8_t kIpv6PrefixLength = 64;

// Puts the netdev's entries in front of a list from getifaddrs. Null if there is no memory.
ifaddrs* PrependNetdev(HostId host, ifaddrs* machines);
// Frees those entries, if the list starts with them, and returns the rest.
ifaddrs* RemoveNetdev(ifaddrs* list);

// What ioctl should return, if the request is about the netdev or lists the interfaces.
std::optional<int> NetdevIoctl(int fd, unsigned long request, void* argument);

}  // namespace fauxnic::shim
