#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <utility>

#include "core/counters.h"
#include "core/fifo.h"
#include "transport/datagram/channel_receiver.h"
#include "transport/datagram/settings.h"
#include "transport/memory_port.h"
#include "transport/syndrome.h"
#include "transport/work.h"

namespace fauxnic::datagram {

// The addressed queue around a target.
class TargetOwner {
 public:
  virtual ~TargetOwner() = default;

  virtual bool accepting() const = 0;

  // Returns false if no receive is posted. Each that is claimed ends in one of the next two.
  virtual bool Claim(ReceiveRequest& receive) = 0;
  virtual void Complete(const ReceiveRequest& receive, const Arrival& arrival) = 0;
  virtual void GiveBack(ReceiveRequest receive) = 0;

  // Has a paced flow send the bytes that a read request asks for.
  virtual void Respond(ChannelReceiver& channel, const Ticket& ticket, const Segment& source) = 0;

  // Says why a request is refused.
  virtual void OnTrouble(std::string_view cause) = 0;
  // Nothing more can be stored. The owner must stop the target.
  virtual void OnMemoryFault() = 0;
};

// Executes the packets that any host sends to one address, in whatever order they come. Each is
// checked against its whole request, so a request that is refused changes nothing.
class Target final : private SyncListener {
 public:
  Target(const TargetSettings& settings, QpCounters& counters, MemoryPort& memory,
         TargetOwner& owner)
      : settings_(settings), counters_(counters), memory_(memory), owner_(owner) {}

  QpCounters& counters() { return counters_; }

  // Returns a syndrome. If it accepts, the channel hears more after the next Sync.
  uint8_t Execute(ChannelReceiver& channel, const Ticket& ticket, PacketPtr request,
                  Time processed_at);
  void Sync();

  // Its sender has given the message up, so its receive can serve another.
  void Abandon(ChannelReceiver& channel, uint64_t message);

  // For when memory has caught up, and no Sync will be answered. This concludes what is executed,
  // and flushes the receives of unfinished messages or else gives them back.
  void Stop(bool stored, bool flushes);

 private:
  // A message that takes a receive.
  struct Assembly {
    uint8_t code = syndrome::kAck;  // For all its packets. It has the receive only if they pass.
    uint64_t missing = 0;           // In bytes.
    uint64_t next_offset = 0;       // Without reliability, a packet from anywhere else is a stray.
    ReceiveRequest receive;
  };
  using AssemblyKey = std::pair<uint64_t, IpAddress>;  // The number is the quicker to compare.
  using Assemblies = std::map<AssemblyKey, Assembly>;

  // What follows from a packet, once memory has caught up with it.
  struct Step {
    ChannelReceiver* channel = nullptr;  // Null if nothing is answered.
    Ticket ticket = {};
    PacketKind answer = PacketKind::kAcknowledge;
    bool lands = false;  // It completes the oldest of landings_.
    uint64_t original = 0;
    Segment source = {};
  };

  struct Landing {
    ReceiveRequest receive;
    Arrival arrival;
  };

  uint8_t Refuse(uint8_t code, std::string_view cause);
  uint8_t CheckAddress(const Packet& request);
  uint8_t CheckMemory(const Packet& request, const Segment& range, Access access);
  uint8_t not_ready() const { return syndrome::ReceiverNotReady(settings_.min_rnr_timer); }

  uint8_t ExecuteRead(const Packet& request, Step& step);
  uint8_t ExecuteAtomic(const Packet& request, Step& step);
  uint8_t ExecuteMessage(ChannelReceiver& channel, PacketPtr request, Step& step);
  Assemblies::iterator NewAssembly(const AssemblyKey& key);
  uint8_t Assemble(Assembly& assembly, PacketPtr request, Step& step);
  uint8_t Open(Assembly& assembly, const Packet& request);
  uint8_t Spoil(Assembly& assembly, WorkStatus status, uint8_t code);
  void Land(Assembly& assembly, const Arrival& arrival);

  void OnSynced(bool stored) override;
  void Conclude(bool stored, bool goes_on);

  const TargetSettings& settings_;
  QpCounters& counters_;
  MemoryPort& memory_;
  TargetOwner& owner_;

  Assemblies assemblies_;
  Assemblies::node_type spare_;  // It saves each message two allocations.
  Assembly whole_;               // For a message of one packet.
  Fifo<Step> steps_;
  Fifo<Landing> landings_;
  Fifo<uint32_t> syncs_;  // How many steps each covers.
  uint32_t unsynced_ = 0;
};

}  // namespace fauxnic::datagram
