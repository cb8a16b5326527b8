#include "nic_model/jetty/channel.h"

#include <utility>

#include "nic_model/jetty/inbox.h"
#include "nic_model/jetty/switchboard.h"
#include "nic_model/nic.h"

namespace fauxnic {
namespace {

Route RouteBetween(HostId host, const IpAddress& peer) {
  return {.source = peer.is_ipv4() ? Ipv4AddressOf(host) : Ipv6AddressOf(host),
          .destination = peer,
          .hop_limit = kDefaultHopLimit};
}

}  // namespace

Channel::Channel(Nic& nic, const IpAddress& peer)
    : nic_(nic),
      account_(nic, Account::Kind::kChannel, datagram::kNoQueue, "channel"),
      congestion_(nic.MakeCongestionAgent(nic.profile().mtu)),
      context_{
          .simulation = nic.simulation(),
          .settings = nic.profile().channel,
          .route = RouteBetween(nic.host(), peer),
          .mtu = nic.profile().mtu,
          .ack_every = congestion_ && congestion_->wants_every_ack() ? 1 : nic.profile().ack_every,
          .congestion = congestion_.get(),
          .ports = RandomStream(nic.simulation().seed, "spray",
                                uint64_t{nic.host()} << 32 | peer.ipv4())} {
  pace_.SetCongestion(congestion_.get());
}

datagram::Target* Channel::FindTarget(uint32_t number) {
  const Switchboard::Listing* const listing = nic_.switchboard().Find(number);
  return listing != nullptr && listing->inbox != nullptr ? &listing->inbox->target() : nullptr;
}

// The channel answers for a queue that isn't there.
Account& Channel::AccountAt(uint32_t number) {
  const Switchboard::Listing* const listing = nic_.switchboard().Find(number);
  return listing != nullptr && listing->inbox != nullptr ? listing->inbox->account() : account_;
}

void Channel::SendAnswer(PacketPtr answer, const datagram::Ticket& ticket) {
  Account& from = AccountAt(ticket.target);
  if (syndrome::IsReceiverNotReady(answer->syndrome)) {
    ++from.counters.rnr_naks_sent;
  } else if (!syndrome::IsAck(answer->syndrome)) {
    ++from.counters.naks_sent;
  } else if (OpcodeOf(*answer).kind == PacketKind::kAcknowledge) {
    ++from.counters.acks_sent;
  }
  if (congestion_) congestion_->Echo(*answer);
  SendUnpaced(std::move(answer), from);
}

void Channel::SendUnpaced(PacketPtr packet, Account& from) {
  answers_.qp = from.id();
  answers_.counters = &from.counters;
  nic_.transmitter().Enrol(answers_, nullptr, packet->route.traffic_class >> 5);
  nic_.transmitter().SendUnpaced(answers_, std::move(packet));
}

void Channel::NoteArrival(Packet& packet) {
  if (!congestion_ || !congestion_->OnArrival(nic_.simulation().now(), packet)) return;
  PacketPtr notice = context_.NewPacket({}, {}, packet.route.traffic_class >> 5);
  notice->opcode = kCongestionNoticeOpcode;
  notice->partition_key = kDefaultPartition;
  notice->destination_qp = datagram::kNoQueue;
  SendUnpaced(std::move(notice), AccountAt(packet.destination_qp));
}

void Channel::OnCongestionNotice() {
  ++account_.counters.cnps_received;
  if (congestion_) congestion_->control().OnCongestionNotice(nic_.simulation().now());
}

}  // namespace fauxnic
