#include "transport/unreliable_requester.h"

#include "transport/psn.h"

namespace fauxnic {

// Carries out the local requests on the way. They complete at once, so each waits to be the oldest.
const SendRequest* UnreliableRequester::NextToSend() {
  while (defect_ == WorkStatus::kSuccess) {
    const SendRequest* const request = work_.Find(sending_);
    if (request == nullptr || !IsLocal(request->operation)) return request;
    local_waits_ = sending_ != work_.oldest();
    if (local_waits_) break;
    defect_ = ExecuteLocally(*request);
    if (defect_ == WorkStatus::kSuccess) {
      work_.RetireOldest(WorkStatus::kSuccess);
      ++sending_;
    }
    FailIfOldest();
  }
  return nullptr;
}

PacketPtr UnreliableRequester::NextPacket() {
  const SendRequest* const request = NextToSend();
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
  if (local_waits_) context_.owner.WakeRequester();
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
