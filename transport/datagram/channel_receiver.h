#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "core/fifo.h"
#include "transport/datagram/channel_context.h"
#include "transport/datagram/header.h"

namespace fauxnic::datagram {

class Target;

// What it takes to answer a packet after it has gone.
struct Ticket {
  uint64_t sequence = 0;
  uint32_t source = 0;  // These two are queues' numbers.
  uint32_t target = 0;
  uint32_t asker = 0;
  uint8_t attempt = 0;
  uint8_t priority = 0;
  uint8_t psns = 1;

  // Of one of them.
  Ticket At(uint32_t index) const {
    return {sequence + index, source, target, asker, attempt, priority};
  }
};

// The NIC around a channel.
class ChannelOwner {
 public:
  virtual ~ChannelOwner() = default;

  // Null unless a queue has this number.
  virtual Target* FindTarget(uint32_t number) = 0;
  // Sends an answer without payload, ahead of the paced flows.
  virtual void SendAnswer(PacketPtr answer, const Ticket& ticket) = 0;
};

// The receiving half of a channel. It has each packet executed once, at once unless it asks to be
// in order, and remembers the answer until the sender's floor has passed it.
class ChannelReceiver {
 public:
  ChannelReceiver(ChannelContext& context, ChannelOwner& owner)
      : context_(context), owner_(owner) {}

  ChannelContext& context() { return context_; }

  // Each reliable request goes in here. What comes out is then for Execute.
  void Admit(PacketPtr request);
  PacketPtr TakeReady();
  void Execute(PacketPtr request, Time processed_at);

  // An unreliable request comes here instead. This returns a syndrome.
  uint8_t Deliver(PacketPtr request, Time processed_at);

  // The rest are for targets.
  uint64_t MessageOf(const Packet& request) const;
  // Notes a message that takes a receive. False if it is known already, or has been abandoned.
  bool NoteIfNew(uint64_t message, uint32_t target);

  // An accepted packet gets this when its Sync is asked for, and later one of the four below.
  void OnSyncing() { ++syncing_; }
  void OnStored(const Ticket& ticket);
  void OnUpdated(const Ticket& ticket, uint64_t original);
  void OnReadable() { OnSynced(); }
  void OnFailed(const Ticket& ticket, uint8_t code);

  // Until now a duplicate was only acknowledged, so that a slow response is never doubled.
  void OnResponded(const Ticket& ticket) { Note(ticket, Record::kRead); }
  PacketPtr NewAnswer(PacketKind kind, const Ticket& ticket);
  void Refuse(const Ticket& ticket, uint8_t code);

 private:
  struct Record {
    enum State : uint8_t { kUnseen, kHeld, kExecuting, kStored, kUpdated, kRead, kRefused };

    State state = kUnseen;
    uint64_t result = 0;  // An atomic's, or a refusal's syndrome.
    PacketPtr held = {};
  };

  // Stored packets that await one acknowledgement.
  struct Batch {
    uint64_t oldest = 0;
    Ticket newest;
    uint32_t count = 0;
  };

  Ticket TicketOf(const Packet& request) const;
  Record* RecordOf(uint64_t sequence);
  void Note(const Ticket& ticket, Record::State state, uint64_t result = 0);
  void RaiseFloor(uint64_t floor);
  void RaiseMessageFloor(const Packet& request);
  void OnDuplicate(const Record& record, PacketPtr request);
  uint8_t Offer(const Ticket& ticket, PacketPtr request, Time processed_at);
  void SyncTargets();

  template <typename Predicate>
  uint64_t BitsBetween(uint64_t first, uint64_t named, Predicate chosen);
  void NoteStored(const Ticket& ticket);
  void SendAck(const Ticket& ticket);
  void SendOriginal(const Ticket& ticket, uint64_t original);
  void OnSynced();
  void SendBatch();

  ChannelContext& context_;
  ChannelOwner& owner_;

  Fifo<Record> records_;
  uint64_t floor_ = kFirstSequence;     // Of the first record.
  uint64_t in_order_ = kFirstSequence;  // All before it have been let through, or abandoned.
  PacketPtr ready_;
  std::set<uint32_t> stalled_;  // The queues whose latest packet in order found no receive.

  Fifo<std::optional<uint32_t>> messages_;  // From the floor on, the targets of those seen.
  uint64_t message_floor_ = 0;

  std::vector<uint32_t> unsynced_;  // Targets.
  uint32_t syncing_ = 0;
  Batch batch_;
  uint64_t newest_stored_ = 0;  // The bitmap for this one is kept ready.
  uint64_t stored_bits_ = 0;
};

}  // namespace fauxnic::datagram
