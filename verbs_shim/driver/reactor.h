#pragma once

#include <sys/epoll.h>

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <unordered_map>
#include <utility>

#include "verbs_shim/channel/unique_fd.h"

namespace fauxnic::driver {

// Waiting and dispatching are apart, so that the model can catch up with the clock between them.
class Reactor {
 public:
  using Handler = std::function<void(uint32_t epoll_events)>;

  // Watches a descriptor, which must outlive it. Without a handler it only ends a Wait.
  class Watch {
   public:
    Watch(Reactor& reactor, int fd, uint32_t events, Handler handler);
    ~Watch();
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;

    void Change(uint32_t events) { Control(EPOLL_CTL_MOD, events); }
    // While it is paused, not even a hang-up is reported.
    void Pause() { Control(EPOLL_CTL_DEL, 0); }
    void Resume(uint32_t events) { Control(EPOLL_CTL_ADD, events); }

    // A program may be woken by what was just written to the descriptor.
    void NoteOutput() { reactor_.has_output_ = true; }

   private:
    void Control(int operation, uint32_t events);

    Reactor& reactor_;
    int fd_;
    uint64_t id_;
  };

  Reactor() : epoll_(epoll_create1(EPOLL_CLOEXEC)) {}

  void Wait() { Collect(-1); }
  void Poll() { Collect(0); }

  // Runs the handlers of what the last Wait or Poll found. One may destroy any watch, even its own.
  // Returns whether there were any.
  bool Dispatch();

  bool TakeOutput() { return std::exchange(has_output_, false); }

 private:
  void Collect(int timeout_ms);

  UniqueFd epoll_;
  std::unordered_map<uint64_t, std::shared_ptr<Handler>> handlers_;
  uint64_t next_id_ = 0;
  std::array<epoll_event, 512> ready_{};
  int ready_count_ = 0;
  bool has_output_ = false;
};

}  // namespace fauxnic::driver
