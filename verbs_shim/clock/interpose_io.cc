// Descriptors: waiting for them, finding them empty, and telling another process something.

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <optional>

#include "verbs_shim/clock/kernel.h"
#include "verbs_shim/clock/page.h"
#include "verbs_shim/clock/thread_time.h"
#include "verbs_shim/clock/timeout.h"
#include "verbs_shim/clock/traps.h"
#include "verbs_shim/hook/next_symbol.h"

namespace fauxnic::clock {
namespace {

void FindNothing(intptr_t source) {
  ThreadTime* const thread = ThreadTime::OfCaller();
  if (thread != nullptr) thread->FindNothing(reinterpret_cast<const void*>(source));
}

ssize_t NoteIfInVain(int fd, ssize_t length) {
  if (length < 0 && errno == EAGAIN) FindNothing(fd);
  return length;
}

ssize_t Receive(int fd, auto transfer) { return NoteIfInVain(fd, Unprobed(transfer)); }

// What it says may be the time, which must not be in its reader's future.
ssize_t Tell(int fd, auto transfer) {
  ThreadTime* const thread = ThreadTime::OfCaller();
  if (thread == nullptr) return transfer();
  thread->Settle();
  const ssize_t length = Unprobed(transfer);
  if (length >= 0) thread->NoteProgress();
  return NoteIfInVain(fd, length);
}

std::optional<timespec> SpanOf(int milliseconds) {
  if (milliseconds < 0) return std::nullopt;
  return TimespecOf(int64_t{milliseconds} * 1'000'000);
}

// `call` takes a span and a mask, and returns how many descriptors are ready.
int AwaitDescriptors(const timespec* span, const sigset_t* mask, auto call) {
  if (Page() == nullptr || (span != nullptr && !IsValid(span))) return call(span, mask);
  const sigset_t blocked = WithoutOurSignals(mask != nullptr ? *mask : sigset_t{});
  if (mask != nullptr) mask = &blocked;
  if (span == nullptr || span->tv_sec > 0 || span->tv_nsec > 0) {
    return WaitUntil(span != nullptr ? Deadline::After(*span) : Deadline(),
                     [&](const Timeout& timeout) { return call(timeout.span(), mask); });
  }
  // A probe of the fabric's may interrupt even this.
  int ready = 0;
  do {
    ready = call(span, mask);
  } while (ready < 0 && errno == EINTR && mask == nullptr);
  if (ready == 0) FindNothing(-1);
  return ready;
}

// Signal handlers use these, and must not be the ones to call dlsym.
auto RealRead() { return FAUXNIC_NEXT(read); }
auto RealWrite() { return FAUXNIC_NEXT(write); }
auto RealSend() { return FAUXNIC_NEXT(send); }

__attribute__((constructor)) void ResolveEarly() {
  RealRead();
  RealWrite();
  RealSend();
}

}  // namespace
}  // namespace fauxnic::clock

// The names and signatures below are libc's.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,cert-dcl50-cpp)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,google-build-using-namespace)
using namespace fauxnic::clock;
#pragma GCC visibility push(default)
extern "C" {

[[noreturn]] void __chk_fail();

int ppoll(pollfd* fds, nfds_t count, const timespec* span, const sigset_t* mask) {
  return AwaitDescriptors(span, mask, [&](const timespec* real, const sigset_t* blocked) {
    return FAUXNIC_NEXT(ppoll)(fds, count, real, blocked);
  });
}

int poll(pollfd* fds, nfds_t count, int milliseconds) {
  const std::optional<timespec> span = SpanOf(milliseconds);
  return ppoll(fds, count, span ? &*span : nullptr, nullptr);
}

int __ppoll_chk(pollfd* fds, nfds_t count, const timespec* span, const sigset_t* mask,
                size_t room) {
  if (count > room / sizeof(pollfd)) __chk_fail();
  return ppoll(fds, count, span, mask);
}

int __poll_chk(pollfd* fds, nfds_t count, int milliseconds, size_t room) {
  if (count > room / sizeof(pollfd)) __chk_fail();
  return poll(fds, count, milliseconds);
}

int pselect(int count, fd_set* readable, fd_set* writable, fd_set* failed, const timespec* span,
            const sigset_t* mask) {
  return AwaitDescriptors(span, mask, [&](const timespec* real, const sigset_t* blocked) {
    return FAUXNIC_NEXT(pselect)(count, readable, writable, failed, real, blocked);
  });
}

int select(int count, fd_set* readable, fd_set* writable, fd_set* failed, timeval* left) {
  if (Page() == nullptr || (left != nullptr && (left->tv_sec < 0 || left->tv_usec < 0))) {
    return FAUXNIC_NEXT(select)(count, readable, writable, failed, left);
  }
  if (left == nullptr) return pselect(count, readable, writable, failed, nullptr, nullptr);
  timespec span = {left->tv_sec + (left->tv_usec / 1'000'000), left->tv_usec % 1'000'000 * 1000};
  const Deadline deadline = Deadline::After(span);
  const int ready = pselect(count, readable, writable, failed, &span, nullptr);
  span = deadline.Left();
  TIMESPEC_TO_TIMEVAL(left, &span);
  return ready;
}

// An epoll descriptor can itself be polled, and ppoll takes a span by address.
int epoll_pwait2(int fd, epoll_event* events, int room, const timespec* span,
                 const sigset_t* mask) {
  return AwaitDescriptors(span, mask, [&](const timespec* real, const sigset_t* blocked) {
    for (pollfd whole = {.fd = fd, .events = POLLIN, .revents = 0};;) {
      if (const int ready = FAUXNIC_NEXT(epoll_pwait)(fd, events, room, 0, blocked)) return ready;
      if (const int ready = FAUXNIC_NEXT(ppoll)(&whole, 1, real, blocked); ready <= 0) return ready;
    }
  });
}

int epoll_pwait(int fd, epoll_event* events, int room, int milliseconds, const sigset_t* mask) {
  const std::optional<timespec> span = SpanOf(milliseconds);
  return epoll_pwait2(fd, events, room, span ? &*span : nullptr, mask);
}

int epoll_wait(int fd, epoll_event* events, int room, int milliseconds) {
  return epoll_pwait(fd, events, room, milliseconds, nullptr);
}

ssize_t read(int fd, void* buffer, size_t size) {
  return Receive(fd, [&] { return RealRead()(fd, buffer, size); });
}

ssize_t recv(int fd, void* buffer, size_t size, int flags) {
  return Receive(fd, [&] { return FAUXNIC_NEXT(recv)(fd, buffer, size, flags); });
}

ssize_t recvfrom(int fd, void* buffer, size_t size, int flags, sockaddr* address,
                 socklen_t* length) {
  return Receive(fd,
                 [&] { return FAUXNIC_NEXT(recvfrom)(fd, buffer, size, flags, address, length); });
}

ssize_t recvmsg(int fd, msghdr* message, int flags) {
  return Receive(fd, [&] { return FAUXNIC_NEXT(recvmsg)(fd, message, flags); });
}

ssize_t __read_chk(int fd, void* buffer, size_t size, size_t room) {
  if (size > room) __chk_fail();
  return read(fd, buffer, size);
}

ssize_t __recv_chk(int fd, void* buffer, size_t size, size_t room, int flags) {
  if (size > room) __chk_fail();
  return recv(fd, buffer, size, flags);
}

ssize_t write(int fd, const void* data, size_t size) {
  return Tell(fd, [&] { return RealWrite()(fd, data, size); });
}

ssize_t writev(int fd, const iovec* pieces, int count) {
  return Tell(fd, [&] { return FAUXNIC_NEXT(writev)(fd, pieces, count); });
}

ssize_t send(int fd, const void* data, size_t size, int flags) {
  return Tell(fd, [&] { return RealSend()(fd, data, size, flags); });
}

ssize_t sendto(int fd, const void* data, size_t size, int flags, const sockaddr* address,
               socklen_t length) {
  return Tell(fd, [&] { return FAUXNIC_NEXT(sendto)(fd, data, size, flags, address, length); });
}

ssize_t sendmsg(int fd, const msghdr* message, int flags) {
  return Tell(fd, [&] { return FAUXNIC_NEXT(sendmsg)(fd, message, flags); });
}

// Nagle's algorithm would hold data back in real time, while its reader seemed to have none coming.
int socket(int domain, int type, int protocol) noexcept {
  const int fd = FAUXNIC_NEXT(socket)(domain, type, protocol);
  const int on = 1;
  if (fd >= 0 && (domain == AF_INET || domain == AF_INET6) && RunningPage() != nullptr) {
    Kernel(SYS_setsockopt, fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  }
  return fd;
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name,google-build-using-namespace)
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,cert-dcl50-cpp)
