// The libc calls through which a program can look for the netdev.

#include <ifaddrs.h>
#include <net/if.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "verbs_shim/channel/netdev.h"
#include "verbs_shim/hook/next_symbol.h"
#include "verbs_shim/preload/environment.h"
#include "verbs_shim/preload/netdev_calls.h"
#include "verbs_shim/preload/netdev_netlink.h"

namespace {

namespace netdev = fauxnic::channel::netdev;

auto RealSend() { return FAUXNIC_NEXT(send); }
auto RealSendTo() { return FAUXNIC_NEXT(sendto); }
auto RealSendMessage() { return FAUXNIC_NEXT(sendmsg); }
auto RealReceive() { return FAUXNIC_NEXT(recv); }
auto RealReceiveFrom() { return FAUXNIC_NEXT(recvfrom); }
auto RealReceiveMessage() { return FAUXNIC_NEXT(recvmsg); }

// Signal handlers use these, and must not be the ones to call dlsym.
__attribute__((constructor)) void ResolveEarly() {
  RealSend();
  RealSendTo();
  RealSendMessage();
  RealReceive();
  RealReceiveFrom();
  RealReceiveMessage();
}

// Netlink's users keep a message in one piece.
iovec OnlyPieceOf(const msghdr* message) {
  const bool single = message != nullptr && message->msg_iovlen == 1 && message->msg_iov != nullptr;
  return single ? message->msg_iov[0] : iovec{};
}

}  // namespace

// The names and signatures below are libc's.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,google-build-using-namespace)
using namespace fauxnic::shim;

extern "C" {

[[noreturn]] void __chk_fail();

int getifaddrs(ifaddrs** list) noexcept {
  const int result = FAUXNIC_NEXT(getifaddrs)(list);
  const auto host = CurrentHost();
  if (result != 0 || !host) return result;
  ifaddrs* const machines = *list;
  *list = PrependNetdev(*host, machines);
  if (*list != nullptr) return 0;
  freeifaddrs(machines);
  errno = ENOMEM;
  return -1;
}

void freeifaddrs(ifaddrs* list) noexcept { FAUXNIC_NEXT(freeifaddrs)(RemoveNetdev(list)); }

unsigned if_nametoindex(const char* name) noexcept {
  if (std::strcmp(name, netdev::kName) == 0 && CurrentHost()) return netdev::kIndex;
  return FAUXNIC_NEXT(if_nametoindex)(name);
}

char* if_indextoname(unsigned index, char name[IF_NAMESIZE]) noexcept {
  if (index != netdev::kIndex || !CurrentHost()) return FAUXNIC_NEXT(if_indextoname)(index, name);
  return std::strncpy(name, netdev::kName, IF_NAMESIZE);
}

// if_freenameindex frees each name, and the list.
struct if_nameindex* if_nameindex() noexcept {
  using Entry = struct if_nameindex;
  Entry* const machines = FAUXNIC_NEXT(if_nameindex)();
  if (machines == nullptr || !CurrentHost()) return machines;
  size_t count = 0;
  while (machines[count].if_name != nullptr) ++count;
  auto* const all = static_cast<Entry*>(std::calloc(count + 2, sizeof(Entry)));
  if (all == nullptr) return machines;
  all[0] = {.if_index = netdev::kIndex, .if_name = strdup(netdev::kName)};
  std::copy_n(machines, count, all + 1);
  std::free(machines);
  return all;
}

ssize_t send(int fd, const void* data, size_t size, int flags) {
  if (AnswerNetlinkRequest(fd, data, size)) return static_cast<ssize_t>(size);
  return RealSend()(fd, data, size, flags);
}

ssize_t sendto(int fd, const void* data, size_t size, int flags, const sockaddr* address,
               socklen_t address_size) {
  if (AnswerNetlinkRequest(fd, data, size)) return static_cast<ssize_t>(size);
  return RealSendTo()(fd, data, size, flags, address, address_size);
}

ssize_t sendmsg(int fd, const msghdr* message, int flags) {
  const auto [data, size] = OnlyPieceOf(message);
  if (AnswerNetlinkRequest(fd, data, size)) return static_cast<ssize_t>(size);
  return RealSendMessage()(fd, message, flags);
}

ssize_t recv(int fd, void* buffer, size_t size, int flags) {
  const ssize_t length = RealReceive()(fd, buffer, size, flags);
  UnwrapNetlinkAnswer(fd, buffer, size, length);
  return length;
}

ssize_t recvfrom(int fd, void* buffer, size_t size, int flags, sockaddr* address,
                 socklen_t* address_size) {
  const ssize_t length = RealReceiveFrom()(fd, buffer, size, flags, address, address_size);
  UnwrapNetlinkAnswer(fd, buffer, size, length);
  return length;
}

ssize_t recvmsg(int fd, msghdr* message, int flags) {
  const ssize_t length = RealReceiveMessage()(fd, message, flags);
  if (length <= 0) return length;
  const auto [buffer, size] = OnlyPieceOf(message);
  UnwrapNetlinkAnswer(fd, buffer, size, length);
  return length;
}

ssize_t __recv_chk(int fd, void* buffer, size_t size, size_t capacity, int flags) {
  if (size > capacity) __chk_fail();
  return recv(fd, buffer, size, flags);
}

ssize_t __recvfrom_chk(int fd, void* buffer, size_t size, size_t capacity, int flags,
                       sockaddr* address, socklen_t* address_size) {
  if (size > capacity) __chk_fail();
  return recvfrom(fd, buffer, size, flags, address, address_size);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name,google-build-using-namespace)
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
