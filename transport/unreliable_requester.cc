#include "transport/unreliable_requester.h"

#include "transport/psn.h"

namespace fauxnic {

PacketPtr UnreliableRequester::NextPacket() {
  if (defect_ != WorkStatus::kSuccess) return nullptr;
  const SendRequest* request = work_.Find(sending_);
  if (request == nullptr) return nullptr;

  if (packet_index_ == 0) defect_ = Vet(*request);
  PacketPtr packet =
      defect_ == WorkStatus::kSuccess ? Build(*request, packet_index_, psn_) : nullptr;
  if (!packet) {
    if (defect_ == WorkStatus::kSuccess) defect_ = WorkStatus::kLocalProtection;
    FailIfOldest();
    return nullptr;
  }

  psn_ = WrapPsn(psn_ + 1);
  ++packet_index_;
  if (OpcodeOf(*packet).last) {
    packet_index_ = 0;
    ++sending_;
  }
  return packet;
}

void UnreliableRequester::OnDeparture(const Packet& packet) {
  if (!OpcodeOf(packet).last) return;
  work_.RetireOldest(WorkStatus::kSuccess);
  FailIfOldest();
}

void UnreliableRequester::OnLoadFault(const Packet& /*packet*/) {
  sending_ = work_.oldest();
  defect_ = WorkStatus::kLocalProtection;
  FailIfOldest();
}

void UnreliableRequester::OnResponse(PacketPtr packet) {
  context_.simulation.Drop(*packet, DropReason::kWrongService);
}

// Requests complete in order, so a bad one waits for those before it.
void UnreliableRequester::FailIfOldest() {
  if (defect_ == WorkStatus::kSuccess || sending_ != work_.oldest()) return;
  work_.RetireOldest(defect_);
  context_.owner.OnRequesterFailed();
}

}  // namespace fauxnic
