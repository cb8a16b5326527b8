#include "traces/tools/import/draft.h"

#include <algorithm>

namespace fauxnic::trace {

uint32_t AccessFor(uint32_t opcode) {
  switch (opcode) {
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
    case IBV_WR_ATOMIC_WRITE: return IBV_ACCESS_REMOTE_WRITE;
    case IBV_WR_RDMA_READ: return IBV_ACCESS_REMOTE_READ;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
    case IBV_WR_ATOMIC_FETCH_AND_ADD: return IBV_ACCESS_REMOTE_ATOMIC;
    default: return 0;
  }
}

Draft::Place Draft::Reserve(Time time) {
  latest_ = std::max(latest_, time);
  slots_.emplace_back().record.time = latest_;
  return first_ + slots_.size() - 1;
}

void Draft::Fill(Place place, Body body) {
  if (place < first_) place = Reserve(latest_);
  Slot& slot = slots_[place - first_];
  slot.record.body = std::move(body);
  slot.filled = true;
  Drain();
}

void Draft::Drain() {
  constexpr size_t kMostHeld = 1 << 17;
  for (; !slots_.empty() && (slots_.front().filled || slots_.size() > kMostHeld); ++first_) {
    if (slots_.front().filled) sink_.Write(slots_.front().record);
    slots_.pop_front();
  }
}

}  // namespace fauxnic::trace
