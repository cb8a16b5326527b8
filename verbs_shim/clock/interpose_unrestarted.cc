// Waits that need nothing from the clock, but that a probe would end with EINTR: signal(7) lists
// them as never restarted, those of sockets if they have a timeout.

#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "verbs_shim/clock/thread_time.h"
#include "verbs_shim/hook/next_symbol.h"

// The names and signatures below are libc's.
// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
using fauxnic::clock::Unprobed;
#pragma GCC visibility push(default)
extern "C" {

int pause() { return Unprobed(FAUXNIC_NEXT(pause)); }

ssize_t msgrcv(int queue, void* message, size_t size, long type, int flags) {
  return Unprobed([&] { return FAUXNIC_NEXT(msgrcv)(queue, message, size, type, flags); });
}

int msgsnd(int queue, const void* message, size_t size, int flags) {
  return Unprobed([&] { return FAUXNIC_NEXT(msgsnd)(queue, message, size, flags); });
}

int semop(int set, sembuf* operations, size_t count) noexcept {
  return Unprobed([&] { return FAUXNIC_NEXT(semop)(set, operations, count); });
}

int semtimedop(int set, sembuf* operations, size_t count, const timespec* span) noexcept {
  return Unprobed([&] { return FAUXNIC_NEXT(semtimedop)(set, operations, count, span); });
}

int accept(int fd, sockaddr* address, socklen_t* length) {
  return Unprobed([&] { return FAUXNIC_NEXT(accept)(fd, address, length); });
}

int accept4(int fd, sockaddr* address, socklen_t* length, int flags) {
  return Unprobed([&] { return FAUXNIC_NEXT(accept4)(fd, address, length, flags); });
}

int connect(int fd, const sockaddr* address, socklen_t length) {
  return Unprobed([&] { return FAUXNIC_NEXT(connect)(fd, address, length); });
}

ssize_t readv(int fd, const iovec* pieces, int count) {
  return Unprobed([&] { return FAUXNIC_NEXT(readv)(fd, pieces, count); });
}

int recvmmsg(int fd, mmsghdr* messages, unsigned count, int flags, timespec* span) {
  return Unprobed([&] { return FAUXNIC_NEXT(recvmmsg)(fd, messages, count, flags, span); });
}

int sendmmsg(int fd, mmsghdr* messages, unsigned count, int flags) {
  return Unprobed([&] { return FAUXNIC_NEXT(sendmmsg)(fd, messages, count, flags); });
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
