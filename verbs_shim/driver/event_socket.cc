#include "verbs_shim/driver/event_socket.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <utility>

#include <rdma/ib_user_verbs.h>

#include "verbs_shim/driver/errors.h"

namespace fauxnic::driver {
namespace {

static_assert(sizeof(EventSocket::Record) == sizeof(ib_uverbs_async_event_desc));

// A program that never reads must not exhaust the fabric. This is several events for every object
// that it can have.
constexpr size_t kMaxHeldBack = 1 << 20;

// More than a socket holds, in case a program keeps refilling the one that it lent.
constexpr size_t kMaxUnread = 1 << 14;

}  // namespace

absl::StatusOr<std::shared_ptr<EventSocket>> EventSocket::Create(Reactor& reactor, Kind kind,
                                                                 UniqueFd& program_end) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return SystemError("create an event socket");
  }
  shutdown(ends[0], SHUT_RD);
  program_end.Reset(ends[1]);
  struct stat status{};
  fstat(ends[1], &status);
  return std::make_shared<EventSocket>(reactor, kind, UniqueFd(ends[0]), status.st_ino);
}

EventSocket::EventSocket(Reactor& reactor, Kind kind, UniqueFd socket, uint64_t program_inode)
    : record_size_(kind == Kind::kAsync ? sizeof(Record) : sizeof(ib_uverbs_comp_event_desc)),
      socket_(std::move(socket)),
      program_inode_(program_inode),
      watch_(std::make_unique<Reactor::Watch>(reactor, socket_.get(), 0,
                                              [this](uint32_t events) { OnReady(events); })) {}

bool EventSocket::Send(const Record& record) {
  if (abandoned() || backlog_.size() >= kMaxHeldBack) return false;
  backlog_.Push(record);
  if (!awaiting_room_) Flush();
  return true;
}

void EventSocket::Flush() {
  while (!backlog_.empty() &&
         send(socket_.get(), &backlog_.front(), record_size_, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0) {
    backlog_.DropFront();
    watch_->NoteOutput();
  }
  const bool full = !backlog_.empty();
  if (std::exchange(awaiting_room_, full) != full) watch_->Change(full ? uint32_t{EPOLLOUT} : 0);
}

void EventSocket::OnReady(uint32_t epoll_events) {
  if ((epoll_events & (EPOLLHUP | EPOLLERR)) == 0) {
    Flush();
    return;
  }
  watch_.reset();
  socket_.Reset();
  backlog_ = {};
}

uint32_t EventSocket::Revoke(uint64_t element, int program_end) {
  if (abandoned()) return 0;
  Fifo<Record> unread;
  Record record;
  while (unread.size() < kMaxUnread && recv(program_end, &record, record_size_, MSG_DONTWAIT) > 0) {
    unread.Push(record);
  }
  while (!backlog_.empty()) unread.Push(backlog_.Pop());

  uint32_t revoked = 0;
  while (!unread.empty()) {
    record = unread.Pop();
    if (record.element == element) {
      ++revoked;
    } else if (backlog_.size() < kMaxHeldBack + kMaxUnread) {
      backlog_.Push(record);
    }
  }
  Flush();
  return revoked;
}

}  // namespace fauxnic::driver
