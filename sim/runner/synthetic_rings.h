#pragma once

#include <cstdint>
#include <span>

#include "nic_model/address_space.h"
#include "nic_model/mmu.h"
#include "nic_model/rings.h"
#include "sim/scenario/scenario.h"

// The memory and the work rings of a scenario's flow. They store nothing: an entry follows from its
// position.
namespace fauxnic {

// Every end of a flow has its memory here, under a key of its own.
inline constexpr uint64_t kFlowMemoryAddress = uint64_t{1} << 40;
inline constexpr AccessRights kEveryRight = {0xf};

class BlankMemory : public AddressSpace {
 public:
  const ProtectionDomain& domain() const { return domain_; }

  size_t Read(std::span<const Transfer> transfers) final { return transfers.size(); }
  size_t Write(std::span<const Transfer> transfers) final { return transfers.size(); }
  bool gone() const final { return false; }
  bool has_content() const final { return false; }

 private:
  ProtectionDomain domain_{*this};
};

Region RegionFor(const FlowSpec& spec, const ProtectionDomain& domain);
uint32_t ReceiveDepthFor(uint64_t messages_at_once, const Profile& profile);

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
