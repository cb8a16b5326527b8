// The calls through which the RDMA libraries would reach the kernel. Where a call can be tried
// first, it is: a device file is a memfd that takes no write, so ours are among the failures and
// all others cost nothing.

#include <linux/netlink.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>

#include <rdma/rdma_user_ioctl_cmds.h>

#include "verbs_shim/hook/next_symbol.h"
#include "verbs_shim/preload/cm_file.h"
#include "verbs_shim/preload/device_file.h"
#include "verbs_shim/preload/environment.h"
#include "verbs_shim/preload/netdev_calls.h"
#include "verbs_shim/preload/netdev_netlink.h"
#include "verbs_shim/preload/provider.h"
#include "verbs_shim/preload/virtual_files.h"

namespace {

bool IsDeviceFile(int fd) {
  return fauxnic::shim::VirtualKindOf(fd) == fauxnic::channel::NodeKind::kDevice;
}

template <typename T>
T Outcome(int error, T success) {
  return fauxnic::shim::Result(error) == 0 ? success : -1;
}

auto RealRead() { return FAUXNIC_NEXT(read); }
auto RealWrite() { return FAUXNIC_NEXT(write); }

// Signal handlers use these two, and must not be the ones to call dlsym.
__attribute__((constructor)) void ResolveEarly() {
  RealRead();
  RealWrite();
}

}  // namespace

// The names and signatures below are libc's and libibverbs'.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,cert-dcl50-cpp)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

[[noreturn]] void __chk_fail();

int ioctl(int fd, unsigned long request, ...) noexcept {
  va_list arguments;
  va_start(arguments, request);
  void* const argument = va_arg(arguments, void*);
  va_end(arguments);
  if (const std::optional<int> result = fauxnic::shim::NetdevIoctl(fd, request, argument)) {
    return *result;
  }
  if (request != RDMA_VERBS_IOCTL || !IsDeviceFile(fd)) {
    return FAUXNIC_NEXT(ioctl)(fd, request, argument);
  }
  return Outcome(fauxnic::shim::DeviceIoctl(fd, *static_cast<ib_uverbs_ioctl_hdr*>(argument)), 0);
}

ssize_t write(int fd, const void* data, size_t size) {
  const ssize_t written = RealWrite()(fd, data, size);
  if (written >= 0) return written;
  const std::span command(static_cast<const std::byte*>(data), size);
  if (errno == EBADF && fauxnic::shim::IsCmFile(fd)) {
    return Outcome(fauxnic::shim::CmWrite(fd, command), static_cast<ssize_t>(size));
  }
  if ((errno != EPERM && errno != EINVAL) || !IsDeviceFile(fd)) return written;
  return Outcome(fauxnic::shim::DeviceWrite(fd, command), static_cast<ssize_t>(size));
}

ssize_t read(int fd, void* buffer, size_t size) {
  const ssize_t length = RealRead()(fd, buffer, size);
  fauxnic::shim::UnwrapNetlinkAnswer(fd, buffer, size, length);
  if (length != 0) return length;
  return fauxnic::shim::OnEndOfFile(fd, {static_cast<std::byte*>(buffer), size});
}

ssize_t __read_chk(int fd, void* buffer, size_t size, size_t capacity) {
  if (size > capacity) __chk_fail();
  return read(fd, buffer, size);
}

// Without netlink, the library finds devices through sysfs, where it sees only ours.
int socket(int domain, int type, int protocol) noexcept {
  if (domain == AF_NETLINK && protocol == NETLINK_RDMA && fauxnic::shim::HasFabric()) {
    return Outcome(EPROTONOSUPPORT, 0);
  }
  return FAUXNIC_NEXT(socket)(domain, type, protocol);
}

// Every provider calls this from ibv_open_device, even if the library was loaded by dlopen.
void verbs_set_ops(void* library_context, const void* table) {
  fauxnic::shim::OnSetOperations(library_context, table);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,cert-dcl50-cpp)
