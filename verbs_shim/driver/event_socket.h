#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include <absl/status/statusor.h>

#include "core/fifo.h"
#include "nic_model/async_event.h"
#include "verbs_shim/channel/unique_fd.h"
#include "verbs_shim/driver/reactor.h"

namespace fauxnic::driver {

// Stands for one of the kernel's event files. libibverbs reads the records from the other end,
// which works with poll and O_NONBLOCK, and reaches its end when the fabric dies.
class EventSocket {
 public:
  // A completion event is the first 8 bytes of this.
  struct Record {
    uint64_t element = 0;
    uint32_t type = 0;
    uint32_t reserved = 0;
  };
  enum class Kind : uint8_t { kCompletion, kAsync };

  // `program_end` receives the descriptor to hand over.
  static absl::StatusOr<std::shared_ptr<EventSocket>> Create(Reactor& reactor, Kind kind,
                                                             UniqueFd& program_end);
  EventSocket(Reactor& reactor, Kind kind, UniqueFd socket, uint64_t program_inode);

  // Returns false if the event had to be dropped.
  bool Send(const Record& record);

  // Takes back the unread events of one element, through a borrowed copy of the program's end.
  // Returns how many there were.
  uint32_t Revoke(uint64_t element, int program_end);

  bool abandoned() const { return !watch_; }
  uint64_t program_inode() const { return program_inode_; }

 private:
  void Flush();
  void OnReady(uint32_t epoll_events);

  size_t record_size_;
  UniqueFd socket_;
  uint64_t program_inode_;
  std::unique_ptr<Reactor::Watch> watch_;
  Fifo<Record> backlog_;  // What the socket has no room for.
  bool awaiting_room_ = false;
};

// Sends one object's events, and keeps the count that its destruction must wait for.
class EventSource {
 public:
  EventSource(std::shared_ptr<EventSocket> socket, uint64_t element)
      : socket_(std::move(socket)), element_(element) {}

  void Raise(uint32_t type = 0) {
    if (socket_ && socket_->Send({.element = element_, .type = type})) ++raised_;
  }

  AsyncEventHandler Handler() {
    return [this](AsyncEvent event) { Raise(static_cast<uint32_t>(event)); };
  }

  const EventSocket* socket() const { return socket_.get(); }

  // Returns how many events the program has read.
  uint32_t Finish(int program_end) {
    return raised_ == 0 ? 0 : raised_ - socket_->Revoke(element_, program_end);
  }

 private:
  std::shared_ptr<EventSocket> socket_;
  uint64_t element_;
  uint32_t raised_ = 0;
};

}  // namespace fauxnic::driver
