#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "core/counters.h"
#include "core/packet.h"
#include "transport/opcode.h"

namespace fauxnic {

class Account;
class Channel;
class Inbox;
class Jfr;
class Jfs;
class Nic;

// What the jetties of one NIC share: their numbers, and a channel to each host that they talk to.
class Switchboard {
 public:
  // A JFS, a JFR or a jetty. They have one range of numbers between them, apart from queue pairs'.
  struct Listing {
    Jfs* jfs = nullptr;
    Jfr* jfr = nullptr;
    Inbox* inbox = nullptr;
  };

  static constexpr uint32_t kFirstNumber = 2;
  static constexpr uint32_t kLastNumber = 0xfffffe;

  explicit Switchboard(Nic& nic);
  ~Switchboard();

  // Numbers are reused as late as possible, so that stray packets find nobody. Below the first are
  // the numbers of channels and of the connection manager.
  std::optional<uint32_t> FreeNumber(uint32_t first = kFirstNumber, uint32_t last = kLastNumber);
  // Null if the number is free.
  const Listing* Find(uint32_t number) const;

  // For faults: one queue, or all. Returns whether any was in a state to break.
  bool Break(std::optional<uint32_t> number, std::string_view cause);
  std::vector<const QpCounters*> counters() const;

  // For the NIC. OnPacket returns when the packet is no longer needed.
  static bool Takes(const Packet& packet) {
    return IsOfJetties(ServiceOf(packet)) ||
           (packet.opcode == kCongestionNoticeOpcode && packet.destination_qp == 0);
  }
  Time OnPacket(PacketPtr packet);

  // For the queues.
  Listing& List(uint32_t number) { return listings_[number]; }
  void Unlist(uint32_t number) { listings_.erase(number); }
  void Open(const Account& account);
  void Close(const Account& account);
  Channel& ChannelTo(const IpAddress& address);

 private:
  Inbox* InboxAt(uint32_t number) const;
  Time OnAnswer(Channel& channel, PacketPtr answer);
  Time OnRequest(Channel& channel, PacketPtr request);

  Nic& nic_;
  uint32_t latest_number_;
  std::map<uint32_t, Listing> listings_;
  std::map<uint32_t, const Account*> accounts_;  // By serial number.
  std::map<IpAddress, std::unique_ptr<Channel>> channels_;
  Channel* recent_ = nullptr;
};

}  // namespace fauxnic
