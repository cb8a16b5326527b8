#include "nic_model/jetty/switchboard.h"

#include <algorithm>
#include <utility>

#include "nic_model/jetty/channel.h"
#include "nic_model/jetty/inbox.h"
#include "nic_model/jetty/jfr.h"
#include "nic_model/jetty/jfs.h"
#include "nic_model/nic.h"
#include "transport/datagram/stream.h"

namespace fauxnic {
namespace {

DropReason ReasonFor(uint8_t code) {
  if (syndrome::IsReceiverNotReady(code)) return DropReason::kNoReceive;
  if (code == syndrome::kSequenceError) return DropReason::kOutOfSequence;
  if (code == syndrome::kNoSuchQueue) return DropReason::kUnknownQp;
  return code == syndrome::kWrongQueueToken ? DropReason::kWrongQueueKey : DropReason::kRefused;
}

}  // namespace

// Hosts start at different numbers, so that a program that swaps two is found out.
Switchboard::Switchboard(Nic& nic) : nic_(nic), latest_number_(nic.host() << 4) {}

Switchboard::~Switchboard() = default;

std::optional<uint32_t> Switchboard::FreeNumber(uint32_t first, uint32_t last) {
  for (uint32_t tries = 0; tries <= last - first; ++tries) {
    const bool within = latest_number_ >= first && latest_number_ < last;
    latest_number_ = within ? latest_number_ + 1 : first;
    if (!listings_.contains(latest_number_)) return latest_number_;
  }
  return std::nullopt;
}

const Switchboard::Listing* Switchboard::Find(uint32_t number) const {
  const auto found = listings_.find(number);
  return found != listings_.end() ? &found->second : nullptr;
}

Inbox* Switchboard::InboxAt(uint32_t number) const {
  const Listing* const listing = Find(number);
  return listing != nullptr ? listing->inbox : nullptr;
}

bool Switchboard::Break(std::optional<uint32_t> number, std::string_view cause) {
  bool struck = false;
  for (const auto& [own, listing] : listings_) {
    if (number.value_or(own) != own) continue;
    if (listing.jfs != nullptr) struck = listing.jfs->Break(cause) || struck;
    if (listing.jfr != nullptr) struck = listing.jfr->Break(cause) || struck;
  }
  return struck;
}

std::vector<const QpCounters*> Switchboard::counters() const {
  std::vector<const QpCounters*> all;
  all.reserve(accounts_.size());
  for (const auto& [serial, account] : accounts_) all.push_back(&account->counters);
  return all;
}

void Switchboard::Open(const Account& account) {
  accounts_.emplace(account.id().serial, &account);
  if (account.kind() != Account::Kind::kTributary) nic_.AddContext();
}

void Switchboard::Close(const Account& account) {
  accounts_.erase(account.id().serial);
  if (account.kind() != Account::Kind::kTributary) --nic_.totals_.contexts;
  nic_.Retire(account.counters, true);
}

// All the addresses of one host lead to one channel.
Channel& Switchboard::ChannelTo(const IpAddress& address) {
  if (recent_ != nullptr && recent_->peer() == address) return *recent_;
  const std::optional<HostId> host = HostAt(address);
  const IpAddress peer = host ? Ipv4AddressOf(*host) : address;
  std::unique_ptr<Channel>& channel = channels_[peer];
  if (!channel) channel = std::make_unique<Channel>(nic_, peer);
  return *(recent_ = channel.get());
}

Time Switchboard::OnPacket(PacketPtr packet) {
  const Time now = nic_.simulation().now();
  Channel& channel = ChannelTo(packet->route.source);
  if (packet->opcode == kCongestionNoticeOpcode) {
    channel.OnCongestionNotice();
    return now;
  }
  channel.NoteArrival(*packet);
  if (OpcodeOf(*packet).is_response()) return OnAnswer(channel, std::move(packet));
  if (ServiceOf(*packet) == Service::kUnreliableJetty) return OnRequest(channel, std::move(packet));

  // One packet can let through many that waited for it.
  Time done_at = now;
  channel.receiver().Admit(std::move(packet));
  while (PacketPtr ready = channel.receiver().TakeReady()) {
    done_at = std::max(done_at, OnRequest(channel, std::move(ready)));
  }
  return done_at;
}

// It counts for the queue whose packet it names, though it may answer others' too.
Time Switchboard::OnAnswer(Channel& channel, PacketPtr answer) {
  const datagram::Parcel* const named = channel.sender().FindByPsn(answer->psn);
  const Listing* const listing = Find(answer->destination_qp);
  const bool listed = named != nullptr && listing != nullptr && listing->jfs != nullptr;
  if (named != nullptr) ++named->stream->counters().packets_received;
  return nic_.Process(
      std::move(answer), named != nullptr ? named->stream->qp() : channel.id(),
      channel.ContextsWith(listed ? listing->jfs->id() : channel.id()),
      [&](PacketPtr taken, Time at) { channel.sender().OnAnswer(std::move(taken), at); });
}

Time Switchboard::OnRequest(Channel& channel, PacketPtr request) {
  Inbox* const inbox = InboxAt(request->destination_qp);
  const QpId id = inbox != nullptr ? inbox->account().id() : channel.id();
  return nic_.Process(std::move(request), id, channel.ContextsWith(id),
                      [&](PacketPtr taken, Time at) {
                        if (ServiceOf(*taken) == Service::kReliableJetty) {
                          return channel.receiver().Execute(std::move(taken), at);
                        }
                        const Packet header = *taken;
                        const uint8_t code = channel.receiver().Deliver(std::move(taken), at);
                        if (!syndrome::IsAck(code)) nic_.Drop(header, ReasonFor(code));
                      });
}

}  // namespace fauxnic
