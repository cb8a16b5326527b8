#include "verbs_shim/recorder/ring.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "verbs_shim/channel/no_cancellation.h"
#include "verbs_shim/channel/socket.h"

namespace fauxnic::recorder {
namespace {

// Sealed, so that the collector's mapping can't be cut from under it.
UniqueFd MakeRingFile(size_t size) {
  // Going past the limit would raise SIGXFSZ.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size) {
    errno = EFBIG;
    return {};
  }
  UniqueFd file(memfd_create("fauxnic-recorder", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || ftruncate(file.get(), static_cast<off_t>(size)) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK) != 0) {
    return {};
  }
  return file;
}

}  // namespace

std::optional<Connection> Connection::Open(const char* address) {
  UniqueFd socket = channel::Connect(address);
  // A program that has closed a standard stream may still write to it.
  if (socket && socket.get() <= STDERR_FILENO) {
    socket.Reset(fcntl(socket.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  }
  ucred collector{};
  socklen_t size = sizeof(collector);
  struct stat status{};
  if (!socket || getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &collector, &size) != 0 ||
      fstat(socket.get(), &status) != 0) {
    return std::nullopt;
  }
  if (collector.uid == geteuid()) return Connection(socket.Release(), status.st_ino);
  errno = EACCES;
  return std::nullopt;
}

int Connection::fd() const {
  struct stat status{};
  return fstat(fd_, &status) == 0 && S_ISSOCK(status.st_mode) && status.st_ino == inode_ ? fd_ : -1;
}

std::unique_ptr<RingWriter> RingWriter::Open(const Connection& connection, size_t capacity) {
  const size_t size = kRingOffset + capacity;
  const UniqueFd file = MakeRingFile(size);
  if (!file) return nullptr;
  Mapping memory = MapShared(file.get(), 0, size, PROT_READ | PROT_WRITE);
  if (!memory || madvise(memory.get(), size, MADV_DONTFORK) != 0 ||
      !channel::SendMessage(connection.fd(), channel::BytesOf(Message()), {},
                            std::array{file.get()})) {
    return nullptr;
  }
  return std::unique_ptr<RingWriter>(new RingWriter(connection, std::move(memory), capacity));
}

void RingWriter::MarkFailed(uint64_t from, uint64_t to, size_t accepted, int error) {
  if (position_ - from > capacity_) return;  // They have been written over.
  for (size_t index = 0; from < to; from += HeadAt(from).size) {
    Head& head = HeadAt(from);
    if (head.kind == entry::All::kKindOf<entry::Padding>) continue;
    if (++index == accepted) head.more = 0;
    if (index > accepted) head.error = static_cast<uint16_t>(error);
  }
}

void RingWriter::MakeRoom(uint32_t size) {
  const auto lap_end = [this] { return (position_ | (capacity_ - 1)) + 1; };
  const uint64_t left = lap_end() - position_;
  const uint64_t padding = left < size ? left : 0;
  const uint64_t room_end = AwaitRoomUpTo(position_ + padding + size);
  if (padding > 0) {
    HeadAt(position_) = {static_cast<uint32_t>(padding), entry::All::kKindOf<entry::Padding>, 0, 0,
                         0};
    position_ += padding;
  }
  limit_ = std::min(room_end, lap_end());
}

// Returns where the room ends. A program is held up, rather than have its trace lack anything.
uint64_t RingWriter::AwaitRoomUpTo(uint64_t end) {
  const channel::NoCancellation uninterrupted;
  const int error_before = errno;
  uint64_t room_end = 0;
  for (bool told = false; !abandoned_; told = true) {
    room_end = header().consumed.load(std::memory_order_acquire) + capacity_;
    abandoned_ = header().closed.load() != 0;
    if (abandoned_ || room_end >= end) break;
    Publish();
    pollfd hang_up = {.fd = connection_.fd(), .events = 0, .revents = 0};
    const Message full = {.kind = Message::kRingIsFull};
    if (!told) send(hang_up.fd, &full, sizeof(full), MSG_DONTWAIT | MSG_NOSIGNAL);
    abandoned_ = hang_up.fd < 0 || poll(&hang_up, 1, 1) > 0;
  }
  errno = error_before;
  return abandoned_ ? UINT64_MAX : room_end;
}

}  // namespace fauxnic::recorder
