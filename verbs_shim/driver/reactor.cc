#include "verbs_shim/driver/reactor.h"

#include <utility>

namespace fauxnic::driver {

Reactor::Watch::Watch(Reactor& reactor, int fd, uint32_t events, Handler handler)
    : reactor_(reactor), fd_(fd), id_(reactor.next_id_++) {
  if (handler) reactor.handlers_.emplace(id_, std::make_shared<Handler>(std::move(handler)));
  Control(EPOLL_CTL_ADD, events);
}

Reactor::Watch::~Watch() {
  Control(EPOLL_CTL_DEL, 0);
  reactor_.handlers_.erase(id_);
}

void Reactor::Watch::Control(int operation, uint32_t events) {
  epoll_event event{.events = events, .data = {.u64 = id_}};
  epoll_ctl(reactor_.epoll_.get(), operation, fd_, &event);
}

void Reactor::Collect(int timeout_ms) {
  ready_count_ =
      epoll_wait(epoll_.get(), ready_.data(), static_cast<int>(ready_.size()), timeout_ms);
}

bool Reactor::Dispatch() {
  bool ran = false;
  const int count = std::exchange(ready_count_, 0);
  for (int i = 0; i < count; ++i) {
    const uint64_t id = ready_[i].data.u64;
    const auto found = handlers_.find(id);
    if (found == handlers_.end()) continue;
    const std::shared_ptr<Handler> handler = found->second;
    (*handler)(ready_[i].events);
    ran = true;
  }
  return ran;
}

}  // namespace fauxnic::driver
