#pragma once

#include <cstdint>
#include <list>
#include <string_view>

#include "core/delay_line.h"
#include "core/simulation.h"
#include "transport/datagram/settings.h"
#include "transport/datagram/transaction.h"
#include "transport/memory_port.h"

namespace fauxnic::datagram {

// The send queue around an initiator.
class InitiatorOwner {
 public:
  virtual ~InitiatorOwner() = default;

  // The next request, or null if there is none to begin. Take then exchanges it for a spent one.
  virtual const SendRequest* Peek() = 0;
  virtual void Take(PostedRequest& taken) = 0;
  // Null if nobody wants the request any more.
  virtual Stream* StreamFor(const SendRequest& request) = 0;

  virtual void BeforeLanding(const PostedRequest& read) = 0;
  // The first comes as soon as it is known, and the second in its turn.
  virtual void OnFailing(const PostedRequest& posted, WorkStatus status,
                         std::string_view cause) = 0;
  virtual void Complete(const PostedRequest& posted, WorkStatus status, Failure failure) = 0;
  // Every request that was begun has completed.
  virtual void OnIdle() = 0;
  // Nothing more can be stored. The owner must stop the initiator.
  virtual void OnMemoryFault() = 0;
};

// Sees a send queue's requests through: it decides when each may begin and complete, tries again
// for a receiver that isn't ready, and gives up on silence. A failure fails one request.
class Initiator final : private SyncListener {
 public:
  Initiator(Simulation& simulation, const InitiatorSettings& settings, MemoryPort& memory,
            InitiatorOwner& owner);

  // Begins what may be.
  void Advance();
  bool idle() const { return live_.empty(); }

  // Flushes the requests of a stream that is about to go.
  void Cancel(Stream& stream);
  // These two come when all the streams have gone, and no Sync will be answered.
  void Flush(bool stored);
  void Discard();

  // For streams.
  const InitiatorSettings& settings() const { return settings_; }
  MemoryPort& memory() { return memory_; }
  void BeforeLanding(const Transaction& read) { owner_.BeforeLanding(read); }
  void WatchForSilence() { silence_.SetNoLaterThan(simulation_.now() + settings_.timeout); }
  void OnSettled(Transaction& transaction);

 private:
  // It knows its place, so that it can leave in any order.
  struct Live;
  using List = std::list<Live>;
  struct Live : Transaction {
    List::iterator place;
  };

  bool MustWait(const SendRequest& request) const;
  void Begin(Transaction& transaction);
  bool Vet(Transaction& transaction);
  void Rest(Transaction& transaction, Time length);
  void Wake(Transaction& transaction);
  void RestartIfQuiet(Stream& stream);
  void OnSilence();
  Time SilentSince(const Transaction& transaction) const;

  void Land(Transaction& transaction, std::string_view cause = {});
  void OnSynced(bool stored) override;
  void Finish(Live& transaction);
  void Complete(Live& transaction);
  void Count(const SendRequest& request, int change);

  Simulation& simulation_;
  const InitiatorSettings& settings_;
  MemoryPort& memory_;
  InitiatorOwner& owner_;

  List live_;       // In the order of posting.
  List spent_;      // Their buffers are used again.
  int placed_ = 0;  // These two count the unfinished: the relaxed and strong, and the fetches.
  int fetches_ = 0;
  DelayLine<Transaction*> resting_;
  Fifo<Transaction*> landing_;
  Timer silence_;
};

}  // namespace fauxnic::datagram
