#pragma once

#include <memory>

#include "nic_model/contexts.h"
#include "nic_model/jetty/account.h"
#include "nic_model/pacing/pace.h"
#include "nic_model/pacing/paced_flow.h"
#include "transport/datagram/channel_receiver.h"
#include "transport/datagram/channel_sender.h"

namespace fauxnic {

// A NIC's end of the reliable transport to one host. All its jetties share it, and with it one
// window and one congestion control.
class Channel final : private datagram::ChannelOwner {
 public:
  Channel(Nic& nic, const IpAddress& peer);

  const IpAddress& peer() const { return context_.route.destination; }
  const QpId& id() const { return account_.id(); }
  Contexts ContextsWith(const QpId& queue) const { return {queue.serial, id().serial}; }
  datagram::ChannelSender& sender() { return sender_; }
  datagram::ChannelReceiver& receiver() { return receiver_; }
  // Null without congestion control.
  Pace* pace() { return congestion_ ? &pace_ : nullptr; }

  // Only notices tell a responder how its responses fare. Held to any other rate, they would
  // lengthen the reader's round trips, and two ends could slow each other without end.
  Pace* pace_of_responses() {
    return congestion_ && congestion_->control().signals().notice_interval ? &pace_ : nullptr;
  }

  // Gives the peer the signals that congestion control would want here.
  void NoteArrival(Packet& packet);
  void OnCongestionNotice();

 private:
  datagram::Target* FindTarget(uint32_t number) override;
  void SendAnswer(PacketPtr answer, const datagram::Ticket& ticket) override;
  Account& AccountAt(uint32_t number);
  void SendUnpaced(PacketPtr packet, Account& from);

  Nic& nic_;
  Account account_;
  std::unique_ptr<CongestionAgent> congestion_;
  Pace pace_;
  datagram::ChannelContext context_;
  datagram::ChannelSender sender_{context_};
  datagram::ChannelReceiver receiver_{context_, *this};
  PacedFlow answers_;  // It only tells the transmitter whose an answer is.
};

}  // namespace fauxnic
