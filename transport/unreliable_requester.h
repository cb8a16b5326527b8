#pragma once

#include <cstdint>

#include "transport/requester.h"

namespace fauxnic {

// UC and UD: a request is complete once its last packet has left.
class UnreliableRequester final : public Requester {
 public:
  UnreliableRequester(const TransportContext& context, SendWork& work, uint32_t first_psn)
      : Requester(context, work), sending_(work.oldest()), psn_(first_psn) {}

  PacketPtr NextPacket() override;
  void OnDeparture(const Packet& packet) override;
  void OnLoadFault(const Packet& packet) override;
  void OnResponse(PacketPtr packet) override;
  uint32_t next_psn() const override { return psn_; }

 private:
  const SendRequest* NextToSend();
  void FailIfOldest();

  uint64_t sending_;
  uint32_t packet_index_ = 0;
  uint32_t psn_;
  WorkStatus defect_ = WorkStatus::kSuccess;  // Of request `sending_`.
  bool local_waits_ = false;
};

}  // namespace fauxnic
