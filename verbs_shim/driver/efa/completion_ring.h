#pragma once

#include <cstddef>
#include <cstdint>

#include "nic_model/rings.h"
#include "verbs_shim/channel/efa.h"

namespace fauxnic::driver::efa {

// The codec for EFA's completions.
class CompletionEntries final : public CompletionRing {
 public:
  // `written` is set at each entry, so that its owner can wake the threads that wait for one.
  CompletionEntries(std::byte* memory, const channel::efa::CreateCq& shape, bool& written)
      : header_(reinterpret_cast<channel::efa::CqPage*>(memory)->header),
        entries_(memory + channel::efa::kPageSize),
        shape_(shape),
        written_(written) {}

  bool Write(Time now, const Completion& completion) override;
  void MarkOverrun() override;
  bool TakeNotification(bool solicited) override;

  // As the program's side of the ring has them.
  uint64_t unpolled() const { return produced_ - header_.consumed.load(); }
  bool armed() const { return header_.arm_word.load() != 0; }

 private:
  abi::CompletionRingHeader& header_;
  std::byte* entries_;
  channel::efa::CreateCq shape_;
  uint64_t produced_ = 0;
  uint64_t room_until_ = 0;  // As last read, to spare the cache line.
  bool& written_;
};

}  // namespace fauxnic::driver::efa
