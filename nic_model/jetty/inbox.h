#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string_view>
#include <utility>

#include "nic_model/dma_channel.h"
#include "nic_model/jetty/account.h"
#include "nic_model/jetty/enrolled.h"
#include "nic_model/receive_claims.h"
#include "transport/datagram/read_responses.h"
#include "transport/datagram/target.h"

namespace fauxnic {

class Jfr;

// The address of a JFR or a jetty, and what serves the packets that come to it.
class Inbox final : private datagram::TargetOwner, private QueueOwner {
 public:
  struct Parts {
    Account& account;
    const ProtectionDomain& domain;  // For reads, writes and atomics.
    Jfr& jfr;
    CompletionQueue& completions;
    std::function<void(std::string_view cause)> on_broken;
  };

  Inbox(Nic& nic, Parts parts);
  ~Inbox() override;
  Inbox(const Inbox&) = delete;
  Inbox& operator=(const Inbox&) = delete;

  // It accepts while it is open and its JFR is ready.
  void set_open(bool open) { open_ = open; }
  // Concludes what is executed, with its completions written. The receives of unfinished messages
  // are flushed, or else given back.
  void Stop(bool flushes);
  void FlushPosted();

  Account& account() { return parts_.account; }
  datagram::Target& target() { return target_; }

 private:
  using Responses = Enrolled<datagram::ReadResponses>;

  bool accepting() const override;
  bool Claim(ReceiveRequest& receive) override;
  void Complete(const ReceiveRequest& receive, const Arrival& arrival) override {
    receives_.Complete(receive, arrival);
  }
  void GiveBack(ReceiveRequest receive) override { receives_.queue().GiveBack(std::move(receive)); }
  void Respond(datagram::ChannelReceiver& receiver, const datagram::Ticket& ticket,
               const Segment& source) override;
  void OnTrouble(std::string_view cause) override;
  void OnMemoryFault() override { OnQueueBroken(kMemoryIsUnmapped); }
  void OnQueueBroken(std::string_view cause) override { parts_.on_broken(cause); }

  Nic& nic_;
  Parts parts_;
  bool open_ = false;
  DmaChannel memory_;
  ReceiveClaims receives_;
  datagram::Target target_;
  // By the peer and the priority.
  std::map<std::pair<IpAddress, uint8_t>, std::unique_ptr<Responses>> responses_;
};

}  // namespace fauxnic
