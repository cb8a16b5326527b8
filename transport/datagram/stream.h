#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/counters.h"
#include "core/fifo.h"
#include "core/observer.h"
#include "transport/datagram/channel_sender.h"
#include "transport/datagram/transaction.h"
#include "transport/flow.h"

namespace fauxnic::datagram {

class Initiator;

// The requests of one send queue to one host, as a flow for the pacer. It cuts them into packets,
// and hands each back to the initiator when nothing more is to come of it.
class Stream : public Flow {
 public:
  struct Identity {
    QpId qp;
    QpCounters& counters;
    uint8_t priority;
  };

  Stream(Initiator& initiator, ChannelSender& channel, const Identity& identity)
      : initiator_(initiator), channel_(channel), identity_(identity) {}
  // Its transactions must have been taken from it.
  ~Stream() override { channel_.Abandon(*this); }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  const QpId& qp() const { return identity_.qp; }
  QpCounters& counters() { return identity_.counters; }
  ChannelSender& channel() { return channel_; }

  // For the initiator.
  void Send(Transaction& transaction);
  // Stops those that it has failed, without waiting for answers. Each is then to be dropped.
  void Unqueue();
  void Drop(Transaction& transaction);
  // In order, a refusal holds back all that is behind it, until its packets are answered.
  bool stalled() const { return stalled_; }
  bool has_unanswered() const { return unanswered_ > 0; }
  void Restart();

  // For the channel. `answer` is null for a plain acknowledgement.
  void OnAnswer(const Parcel& parcel, PacketPtr answer, Time processed_at);
  void OnLost(uint64_t sequence);
  void OnRoom();

  PacketPtr NextPacket() final;
  void OnDeparture(const Packet& packet) final;
  void OnLoadFault(const Packet& packet) final;

 protected:
  // Tells the pacer that there are packets again.
  virtual void Wake() = 0;

 private:
  struct Run {
    uint64_t first = 0;
    uint32_t count = 1;
  };

  bool reliable() const;
  bool in_order() const;
  Transaction* WhoseTurn();
  PacketPtr NextRepeat();
  PacketPtr NextOf(Transaction& transaction);
  void Number(const Parcel& parcel, Packet& packet);
  Parcel ParcelOf(Transaction& transaction);
  PacketPtr Build(const Parcel& parcel);

  void OnRefusal(Transaction& transaction, uint8_t code);
  void OnFetched(const Parcel& parcel, PacketPtr answer);
  void FailLocally(Transaction& transaction);
  void Forget(Transaction& transaction);
  void HandBack(Transaction& transaction);

  Initiator& initiator_;
  ChannelSender& channel_;
  Identity identity_;

  std::vector<Transaction*> active_;  // They take turns.
  size_t turn_ = 0;
  Fifo<Transaction*> waiting_;
  Fifo<uint64_t> lost_;         // Sequences.
  Fifo<Run> staged_;            // Those that are pulled and haven't left,
  Fifo<Transaction*> leaving_;  // or without reliability their transactions, or null.
  uint32_t unanswered_ = 0;
  bool awaits_room_ = false;
  bool stalled_ = false;
};

}  // namespace fauxnic::datagram
