#pragma once

#include <cstdint>

#include "core/event_queue.h"
#include "core/fifo.h"
#include "transport/datagram/channel_context.h"
#include "transport/datagram/header.h"
#include "transport/datagram/round_trip.h"

namespace fauxnic::datagram {

class Stream;
struct Transaction;

// One packet of a request. It is all that is needed to make that again.
struct Parcel {
  Stream* stream = nullptr;
  Transaction* transaction = nullptr;
  uint32_t index = 0;
  uint16_t bytes = 0;  // That it carries, or asks for.
  uint8_t flags = 0;
};

// The sending half of a channel. It numbers the packets of all the streams to one host, keeps them
// within one window, and tells each stream of their answers and their losses.
//
// A packet is lost when enough later ones have been seen. At a timeout only the oldest goes again,
// since the wait may be a queue's doing. If that probe is answered, all that went before it is
// lost.
class ChannelSender {
 public:
  explicit ChannelSender(ChannelContext& context);

  ChannelContext& context() { return context_; }

  // For how many more full packets.
  uint32_t Room() const;
  // The stream is woken once, when there is.
  void AwaitRoom(Stream& stream);

  // No packet may follow that asks for an answer, so this starts the timer for those that are out.
  void ExpectAnswers();

  // These two number the packet, and return its sequence.
  uint64_t Add(const Parcel& parcel, Packet& packet);
  uint64_t Repeat(uint64_t sequence, Packet& packet);
  // For each further response that the latest packet asks for.
  void AddResponse(const Parcel& parcel);
  // Each that is pulled ends in one of the next two, or is abandoned.
  void OnDeparture(uint64_t first, const Packet& packet);
  void OnDiscarded(uint64_t sequence);

  // Null once it has been answered or abandoned.
  const Parcel* Find(uint64_t sequence);
  const Parcel* FindByPsn(uint32_t psn) { return Find(SequenceNear(floor_, psn)); }

  // The packet leaves the receive pipeline at `processed_at`.
  void OnAnswer(PacketPtr answer, Time processed_at);

  // The peer learns of these from the floor of later packets.
  void Abandon(const Transaction& transaction);
  void Abandon(const Stream& stream);

  // A message of several packets that takes a receive has a number while it is under way.
  uint64_t OpenMessage();
  void CloseMessage(uint64_t number);
  uint64_t message_floor() const { return message_floor_; }

  // Since when some answer has been due without a break; kNever if none is.
  Time awaiting_since() const { return asked_ > 0 ? awaiting_since_ : kNever; }
  Time heard_at() const { return heard_at_; }
  bool ever_heard() const { return heard_at_ > Time::zero(); }

 private:
  struct Slot {
    // The receiver may be holding it for an earlier one.
    bool may_be_held() const { return seen && (parcel.flags & request_flag::kInOrder) != 0; }

    Parcel parcel;           // Without a stream once it is settled.
    uint64_t departure = 0;  // Of the copy that is out, counted from 1; otherwise 0.
    Time departed_at{};
    uint8_t attempt = 0;
    bool seen = false;
    bool asked = false;   // An answer is due.
    bool timed = false;   // The copy that is out asked for one itself.
    bool probes = false;  // It went again for a timeout.
  };

  struct Departure {
    uint64_t sequence = 0;
    uint64_t number = 0;
    Time asked_at = kNever;
  };

  uint64_t next() const { return floor_ + slots_.size(); }
  Slot* SlotOf(uint64_t sequence);
  Slot* SlotOf(const Departure& departure);
  void Stamp(uint64_t sequence, Packet& packet);
  void Ask();

  void NoteSeen(const Packet& answer, uint64_t named);
  void NoteSeen(uint64_t sequence);
  void NoteEcho(const Slot& slot, bool settles, AckSample& sample);
  void Settle(uint64_t sequence, PacketPtr answer, Time processed_at, AckSample& sample);
  Parcel Release(Slot& slot);
  template <typename Predicate>
  void AbandonIf(Predicate chosen);

  uint64_t FirstUnseen();
  void FindLosses();
  void LoseAllBefore(uint64_t departure, uint64_t gap);
  void Lose(uint64_t sequence, bool timed_out);
  void MoveOn();
  void RestartTimer();
  void OnTimeout();

  ChannelContext& context_;
  Fifo<Slot> slots_;
  uint64_t floor_ = kFirstSequence;  // Of the first slot. All before it are settled.
  uint64_t seen_until_ = kFirstSequence;
  uint64_t bytes_out_ = 0;
  uint32_t unasked_ = 0;  // Packets since the last that asked for an answer.
  Fifo<Stream*> awaiting_room_;

  // Both are in the order of leaving, and drop their stale entries only at the front.
  Fifo<Departure> unseen_;
  Fifo<Departure> unanswered_;
  uint64_t departures_ = 0;
  uint64_t newest_seen_ = 0;  // These two are departures.
  uint64_t newest_answered_ = 0;

  uint32_t asked_ = 0;
  Time awaiting_since_{};
  Time heard_at_{};
  Time timed_out_at_{};
  RoundTripEstimate round_trip_;
  Timer timer_;

  Fifo<bool> open_messages_;  // From the oldest that is open.
  uint64_t message_floor_ = 0;
};

}  // namespace fauxnic::datagram
