#include "transport/reorder_buffer.h"

#include <utility>

#include "transport/psn.h"

namespace fauxnic {

bool ReorderBuffer::Hold(PacketPtr& packet, uint32_t expected_psn) {
  SlideTo(expected_psn);
  const uint32_t ahead = WrapPsn(packet->psn - expected_psn);
  if (ahead >= kReorderWindow) return false;
  while (slots_.size() <= ahead) slots_.Push(nullptr);
  slots_[ahead] = std::move(packet);
  return true;
}

PacketPtr ReorderBuffer::Take(uint32_t expected_psn) {
  SlideTo(expected_psn);
  return slots_.empty() ? nullptr : std::move(slots_.front());
}

void ReorderBuffer::SlideTo(uint32_t psn) {
  for (uint32_t left = WrapPsn(psn - first_psn_); left > 0 && !slots_.empty(); --left) slots_.Pop();
  first_psn_ = psn;
}

}  // namespace fauxnic
