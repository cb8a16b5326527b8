#include "nic_model/shared_completion_ring.h"

#include <atomic>

namespace fauxnic {

bool SharedCompletionRing::HasRoom(uint32_t depth) {
  if (produced_ - consumed_ >= depth) consumed_ = header_->consumed.load(std::memory_order_acquire);
  return produced_ - consumed_ < depth;
}

// Sequentially consistent, like the arming: either the NIC sees a racing one, or the poll that
// follows it sees this entry.
void SharedCompletionRing::Publish() {
  header_->produced.store(++produced_);
  written_ = true;
}

void SharedCompletionRing::MarkOverrun() {
  header_->overrun.store(1);
  written_ = true;
}

bool SharedCompletionRing::TakeNotification(bool solicited) {
  const uint64_t word = header_->arm_word.load();
  const abi::Arming arming = abi::ArmingOf(word);
  const bool wanted =
      arming == abi::Arming::kAny || (arming == abi::Arming::kSolicited && solicited);
  if (!wanted || abi::ArmedFrom(word) >= produced_) return false;
  header_->arm_word.store(0);
  return true;
}

void SharedCompletionRing::MoveHeader(abi::CompletionRingHeader& header, uint64_t consumed) {
  header.produced = produced_;
  header.consumed = consumed_ = consumed;
  header.overrun = header_->overrun.load();
  header.arm_word = header_->arm_word.load();
  header_ = &header;
}

}  // namespace fauxnic
