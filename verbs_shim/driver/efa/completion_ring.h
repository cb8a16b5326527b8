#pragma once

#include <cstddef>
#include <cstdint>

#include "nic_model/shared_completion_ring.h"
#include "verbs_shim/channel/efa.h"

namespace fauxnic::driver::efa {

// The codec for EFA's completions.
class CompletionEntries final : public SharedCompletionRing {
 public:
  CompletionEntries(std::byte* memory, const channel::efa::CreateCq& shape, bool& written)
      : SharedCompletionRing(&reinterpret_cast<channel::efa::CqPage*>(memory)->header, written),
        entries_(memory + channel::efa::kPageSize),
        shape_(shape) {}

  bool Write(Time now, const Completion& completion) override;
  // EFA has no solicited events.
  bool TakeNotification(bool /*solicited*/) override {
    return SharedCompletionRing::TakeNotification(true);
  }

 private:
  std::byte* entries_;
  channel::efa::CreateCq shape_;
};

}  // namespace fauxnic::driver::efa
