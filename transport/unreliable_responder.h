#pragma once

#include "core/fifo.h"
#include "transport/responder.h"

namespace fauxnic {

// UC and UD: a message that is incomplete, unwanted or forbidden vanishes without a word.
class UnreliableResponder final : public Responder {
 public:
  UnreliableResponder(const TransportContext& context, ReceiveWork& receives)
      : Responder(context, receives) {}

  void OnRequest(PacketPtr packet) override;

 private:
  bool InSequence(const Packet& packet);
  void OnSynced(bool stored) override;

  Fifo<Outcome> awaiting_sync_;
};

}  // namespace fauxnic
