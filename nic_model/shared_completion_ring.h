#pragma once

#include <cstdint>

#include "nic_model/abi/rings.h"
#include "nic_model/rings.h"

namespace fauxnic {

// The positions and the arming of a ring that a program polls. A subclass writes the entries.
class SharedCompletionRing : public CompletionRing {
 public:
  void MarkOverrun() final;
  bool TakeNotification(bool solicited) override;

  // As the program's side of the ring has them.
  uint64_t unpolled() const { return produced_ - header_->consumed.load(); }
  bool armed() const { return abi::ArmingOf(header_->arm_word.load()) != abi::Arming::kNone; }

 protected:
  // `written` is set at each entry, so that its owner can wake the threads that wait for one.
  SharedCompletionRing(void* header, bool& written)
      : header_(static_cast<abi::CompletionRingHeader*>(header)), written_(written) {}

  uint64_t produced() const { return produced_; }
  bool HasRoom(uint32_t depth);
  // Hands over the entry at produced().
  void Publish();
  void MoveHeader(abi::CompletionRingHeader& header, uint64_t consumed);

 private:
  abi::CompletionRingHeader* header_;
  uint64_t produced_ = 0;
  uint64_t consumed_ = 0;  // As last read, to spare the cache line.
  bool& written_;
};

}  // namespace fauxnic
