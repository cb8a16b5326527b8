#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "nic_model/async_event.h"
#include "nic_model/completion_queue.h"
#include "nic_model/jetty/state.h"
#include "nic_model/receive_queue.h"
#include "transport/datagram/settings.h"

namespace fauxnic {

class Account;
class Inbox;

// A receive queue that any host can send to, and that jetties can share. It starts ready.
class Jfr {
 public:
  // All of it must outlive the JFR.
  struct Address {
    uint32_t number;  // A free one of the Switchboard.
    std::string_view service;
    CompletionQueue& completions;
    AsyncEventHandler on_event;  // It gets kQpFatal.
  };

  Jfr(Nic& nic, ReceiveQueue& receives, TargetSettings settings, const Address& address);
  // This one is reached only through its jetties, and has no context of its own.
  Jfr(Nic& nic, ReceiveQueue& receives, TargetSettings settings);
  // Its jetties must have gone.
  ~Jfr();
  Jfr(const Jfr&) = delete;
  Jfr& operator=(const Jfr&) = delete;

  // The caller has checked that the move is legal. An error flushes the receives that are taken,
  // and with an address those that are posted. A reset forgets them all.
  void Modify(JettyState state);
  // The device fails it, with an event. False if it is in no state to fail.
  bool Break(std::string_view cause);
  // Needed only in the error state.
  void RingDoorbell();

  JettyState state() const { return state_; }
  ReceiveQueue& receives() { return receives_; }
  // They hold for its jetties too, and may change at any time.
  TargetSettings& settings() { return settings_; }
  // Null without an address.
  const Account* account() const { return account_.get(); }

 private:
  friend Inbox;

  Nic& nic_;
  ReceiveQueue& receives_;
  TargetSettings settings_;
  AsyncEventHandler on_event_;
  JettyState state_ = JettyState::kReady;
  std::vector<Inbox*> inboxes_;  // Its own, and its jetties'.
  std::unique_ptr<Account> account_;
  std::unique_ptr<Inbox> inbox_;
};

}  // namespace fauxnic
