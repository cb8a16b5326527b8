#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string_view>

#include "nic_model/async_event.h"
#include "nic_model/dma_channel.h"
#include "nic_model/jetty/account.h"
#include "nic_model/jetty/state.h"
#include "nic_model/pacing/group.h"
#include "nic_model/pacing/pace.h"
#include "nic_model/send_queue.h"
#include "transport/datagram/initiator.h"

namespace fauxnic {

template <typename Base>
class Enrolled;

struct JfsSettings : InitiatorSettings {
  uint8_t priority = 0;  // Below kPriorityCount. It can't change.
  // With markers, as in URMA, an error leaves the requests that were never begun for the host to
  // take back. Without, it flushes them too, and those that are posted later.
  bool marks = true;
  bool suspends_on_error = false;  // For one that isn't local.
};

// A send queue whose every request names its own target. It starts ready.
class Jfs : private datagram::InitiatorOwner, private QueueOwner {
 public:
  // All of it must outlive the JFS.
  struct Parts {
    uint32_t number;  // A free one of the Switchboard.
    std::string_view service;
    const ProtectionDomain& domain;
    SendRing& ring;
    CompletionQueue& completions;
    AsyncEventHandler on_event;  // It gets kQpFatal.
  };

  // Some of a JFS's requests, which the pacer and the observers take for a flow of their own. It
  // adds nothing to the NIC's state. What it still has when it is destroyed is flushed.
  class Tributary {
   public:
    Tributary(Jfs& jfs, uint8_t priority);
    ~Tributary();
    Tributary(const Tributary&) = delete;
    Tributary& operator=(const Tributary&) = delete;

    // Null means no limit, and no group. A limit takes the place of congestion control's rate.
    void SetLimit(RateTable::Reference entry);
    void JoinGroup(std::shared_ptr<Group> group);

    // Its requests have the serial number as their `tributary`.
    const QpId& id() const { return account_.id(); }
    const QpCounters& counters() const { return account_.counters; }

   private:
    friend Jfs;
    using Stream = Enrolled<datagram::Stream>;

    Tributary(Jfs& jfs, Account::Kind kind, const Parts& parts, uint8_t priority);

    datagram::Stream& StreamTo(const IpAddress& address);
    void Repace();
    void Cancel();

    Jfs& jfs_;
    Account account_;
    uint8_t priority_;
    Pace pace_;
    std::shared_ptr<Group> group_;
    std::map<IpAddress, std::unique_ptr<Stream>> streams_;
  };

  Jfs(Nic& nic, const Parts& parts, const JfsSettings& settings);
  // Its tributaries must have gone.
  ~Jfs() override;
  Jfs(const Jfs&) = delete;
  Jfs& operator=(const Jfs&) = delete;

  // The caller has checked that the move is legal. A reset forgets requests without a completion.
  void Modify(JettyState state);
  // The device fails it, with an event. False if it is in no state to fail.
  bool Break(std::string_view cause);

  // `posted_at` is when the host began to post, which is no later than now.
  void RingDoorbell(uint64_t produced, Time posted_at);
  // After a marker, the host has taken back all that was never begun.
  void DiscardUnbegun();

  const QpId& id() const { return own_.id(); }
  uint32_t number() const { return id().number; }
  JettyState state() const { return state_; }
  // The retries, the timeout and the limits may change at any time.
  JfsSettings& settings() { return settings_; }
  const JfsSettings& settings() const { return settings_; }
  const QpCounters& counters() const { return own_.counters(); }
  uint64_t outstanding() const { return queue_.outstanding(); }
  AddressSpace& memory() const { return parts_.domain.memory; }

 protected:
  Account& account() { return own_.account_; }
  // Comes before the send queue's own completions.
  virtual void OnStateChange() {}

 private:
  void StopAll();
  Tributary* TributaryOf(const SendRequest& request);

  const SendRequest* Peek() override;
  void Take(PostedRequest& taken) override { queue_.TakeOldest(taken); }
  datagram::Stream* StreamFor(const SendRequest& request) override;
  void BeforeLanding(const PostedRequest& read) override {
    queue_.ring().BeforeLanding(read.position, read.request);
  }
  void OnFailing(const PostedRequest& posted, WorkStatus status, std::string_view cause) override;
  void Complete(const PostedRequest& posted, WorkStatus status, Failure failure) override {
    queue_.Complete(posted, status, failure);
  }
  void OnIdle() override;
  void OnMemoryFault() override { Break(kMemoryIsUnmapped); }
  void OnQueueBroken(std::string_view cause) override { Break(cause); }
  void OnRequestsFetched() override { initiator_.Advance(); }
  Time PageIn(const SendRequest& request) override { return memory_.PresentAt(request); }

  Nic& nic_;
  Parts parts_;
  JfsSettings settings_;
  JettyState state_ = JettyState::kReady;
  bool owes_marker_ = false;
  std::map<uint32_t, Tributary*> tributaries_;  // By serial number.
  Tributary own_;
  SendQueue queue_;
  DmaChannel memory_;
  datagram::Initiator initiator_;
};

}  // namespace fauxnic
