#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <unordered_map>

#include "verbs_shim/channel/unique_fd.h"
#include "verbs_shim/driver/cm/id.h"
#include "verbs_shim/driver/reactor.h"

namespace fauxnic::driver {

// An open rdma_cm device file: its IDs, their multicast groups and their unread events.
//
// The program holds the reading end of a pipe, which has a byte in it while there are events. So
// poll works, and the channel ends with the last copy of that descriptor, however that goes.
class EventChannel {
 public:
  struct Event {
    CmId* about;
    rdma_ucm_event_resp content;
    std::unique_ptr<CmId> requested;  // Made by a connection request. Dropping it rejects that.
  };

  EventChannel(Reactor& reactor, CmHost& host, UniqueFd pipe, std::function<void()> on_closed);

  CmHost& host() { return host_; }

  bool Uses(uint32_t handle) const { return ids_.contains(handle) || HasMembership(handle); }

  void Add(uint32_t handle, std::unique_ptr<CmId> id);
  CmId* Find(uint32_t handle) const;
  // These take the ID's groups and unread events along.
  void Destroy(CmId& id);
  void Move(CmId& id, EventChannel& target);

  // Switches need no telling, so a membership is only a handle and the event that announces it.
  void Join(CmId& id, Quota::Share share, const rdma_ucm_event_resp& announcement);
  bool HasMembership(uint32_t handle) const { return memberships_.contains(handle); }
  // Returns how many of its events the program has read.
  uint32_t Leave(uint32_t handle);

  void Push(Event event);
  std::optional<Event> Pop();

  // Empties the pipe into `sink` if no event is left, through a borrowed copy of the program's end.
  void Settle(int program_end, int sink);

 private:
  struct Membership {
    CmId* member;
    Quota::Share share;
  };

  std::deque<Event> TakeEventsOf(CmId& id);

  CmHost& host_;
  UniqueFd pipe_;
  Reactor::Watch watch_;
  bool readable_ = false;
  std::unordered_map<uint32_t, std::unique_ptr<CmId>> ids_;
  std::unordered_map<uint32_t, Membership> memberships_;
  std::deque<Event> events_;
};

}  // namespace fauxnic::driver
