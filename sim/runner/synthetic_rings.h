#pragma once

#include <cstdint>

#include "nic_model/rings.h"
#include "sim/scenario/scenario.h"

// The work rings of a scenario's flow. They store nothing: an entry follows from its position.
namespace fauxnic {

// Every end of a flow has its memory here, in an address space of its own.
inline constexpr uint64_t kFlowMemoryAddress = uint64_t{1} << 40;

template <typename Interface>
class SyntheticRing : public Interface {
 public:
  SyntheticRing(const FlowSpec& spec, uint32_t depth, uint32_t key, uint64_t salt)
      : spec_(spec), depth_(depth), key_(key), salt_(salt) {}

  uint32_t depth() const final { return depth_; }
  void SetMode(PostingMode /*mode*/) final {}
  uint64_t cookie() const final { return 0; }

 protected:
  const FlowSpec& spec_;
  uint32_t depth_;
  uint32_t key_;
  uint64_t salt_;
};

class SyntheticSendRing final : public SyntheticRing<SendRing> {
 public:
  using SyntheticRing::SyntheticRing;

  void set_remote_key(uint32_t key) { remote_key_ = key; }
  void Read(uint64_t position, SendRequest& request) override;

 private:
  uint32_t remote_key_ = 0;
};

// It starts full.
class SyntheticReceiveRing final : public SyntheticRing<ReceiveRing> {
 public:
  using SyntheticRing::SyntheticRing;

  void PostOne() { ++produced_; }
  uint64_t produced() const override { return produced_; }
  void Read(uint64_t position, ReceiveRequest& request) override;

 private:
  uint64_t produced_ = depth_;
};

}  // namespace fauxnic
