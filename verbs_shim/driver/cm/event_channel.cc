#include "verbs_shim/driver/cm/event_channel.h"

#include <fcntl.h>

#include <utility>

namespace fauxnic::driver {

EventChannel::EventChannel(Reactor& reactor, CmHost& host, UniqueFd pipe,
                           std::function<void()> on_closed)
    : host_(host),
      pipe_(std::move(pipe)),
      watch_(reactor, pipe_.get(), 0,
             [closed = std::move(on_closed)](uint32_t /*events*/) { closed(); }) {}

void EventChannel::Add(uint32_t handle, std::unique_ptr<CmId> id) {
  id->registration.events = this;
  id->registration.handle = handle;
  ids_.emplace(handle, std::move(id));
}

CmId* EventChannel::Find(uint32_t handle) const {
  const auto found = ids_.find(handle);
  return found != ids_.end() ? found->second.get() : nullptr;
}

void EventChannel::Destroy(CmId& id) {
  TakeEventsOf(id);
  for (const uint32_t group : id.registration.memberships) memberships_.erase(group);
  ids_.erase(uint32_t{id.registration.handle});
}

void EventChannel::Move(CmId& id, EventChannel& target) {
  const uint32_t handle = id.registration.handle;
  target.Add(handle, std::move(ids_.extract(handle).mapped()));
  for (Event& event : TakeEventsOf(id)) target.Push(std::move(event));
  for (const uint32_t group : id.registration.memberships) {
    target.memberships_.insert(memberships_.extract(group));
  }
}

void EventChannel::Join(CmId& id, Quota::Share share, const rdma_ucm_event_resp& announcement) {
  memberships_[announcement.id] = {.member = &id, .share = std::move(share)};
  id.registration.memberships.insert(announcement.id);
  Push({.about = &id, .content = announcement, .requested = nullptr});
}

uint32_t EventChannel::Leave(uint32_t handle) {
  CmId::Registration& member = memberships_.extract(handle).mapped().member->registration;
  member.memberships.erase(handle);
  const size_t unread =
      std::erase_if(events_, [&](const Event& event) { return event.content.id == handle; });
  member.events_unread -= unread;
  return 1 - unread;
}

std::deque<EventChannel::Event> EventChannel::TakeEventsOf(CmId& id) {
  std::deque<Event> taken;
  if (std::exchange(id.registration.events_unread, 0) == 0) return taken;
  for (Event& event : std::exchange(events_, {})) {
    (event.about == &id ? taken : events_).push_back(std::move(event));
  }
  return taken;
}

void EventChannel::Push(Event event) {
  ++event.about->registration.events_unread;
  events_.push_back(std::move(event));
  if (!readable_) readable_ = write(pipe_.get(), "", 1) == 1;
  watch_.NoteOutput();
}

std::optional<EventChannel::Event> EventChannel::Pop() {
  if (events_.empty()) return std::nullopt;
  Event event = std::move(events_.front());
  events_.pop_front();
  --event.about->registration.events_unread;
  ++event.about->registration.events_read;
  return event;
}

// Unlike read, splice can be told not to wait, whatever the program has done to its end.
void EventChannel::Settle(int program_end, int sink) {
  if (!events_.empty() || !std::exchange(readable_, false)) return;
  splice(program_end, nullptr, sink, nullptr, 1, SPLICE_F_NONBLOCK);
}

}  // namespace fauxnic::driver
