#pragma once

#include <cstdint>
#include <utility>

#include "nic_model/address_space.h"
#include "nic_model/profile.h"
#include "nic_model/rings.h"

// The codec for the rings of <fauxnic/device.h>, which are in a platform's memory.
namespace fauxnic::systemc {

// The depth is a power of two, so that a 32-bit count names the same slot as a position.
struct RingPlace {
  template <typename Entry>
  uint64_t SlotAt(uint64_t position) const {
    return address + ((position & (depth - 1)) * sizeof(Entry));
  }

  AddressSpace& memory;
  uint64_t address = 0;
  uint32_t depth = 0;
};

// A work ring whose position comes by doorbell.
template <typename Interface>
class DmaWorkRing : public Interface {
 public:
  DmaWorkRing(const RingPlace& place, const Profile::Limits& limits)
      : place_(place), limits_(limits) {}

  uint32_t depth() const override { return place_.depth; }
  uint64_t cookie() const override { return 0; }
  void SetMode(PostingMode mode) override { mode_ = mode; }

  // Refuses if posting is forbidden, or if the count goes back or jumps by more than the ring.
  bool Advance(uint32_t count) {
    const uint32_t added = count - static_cast<uint32_t>(posted_);
    if (mode_ == PostingMode::kClosed || added > place_.depth) return false;
    posted_ += added;
    return true;
  }
  uint64_t posted() const { return posted_; }

 protected:
  const RingPlace& place() const { return place_; }
  const Profile::Limits& limits() const { return limits_; }

 private:
  RingPlace place_;
  const Profile::Limits& limits_;
  PostingMode mode_ = PostingMode::kClosed;
  uint64_t posted_ = 0;
};

// In both, an entry that can't be read counts as malformed.
class DmaSendRing final : public DmaWorkRing<SendRing> {
 public:
  using DmaWorkRing::DmaWorkRing;
  void Read(uint64_t position, SendRequest& request) override;
};

class DmaReceiveRing final : public DmaWorkRing<ReceiveRing> {
 public:
  using DmaWorkRing::DmaWorkRing;
  uint64_t produced() const override { return posted(); }
  void Read(uint64_t position, ReceiveRequest& request) override;
};

class DmaCompletionRing final : public CompletionRing {
 public:
  explicit DmaCompletionRing(const RingPlace& place) : place_(place) {}

  // An entry that can't be written counts as an overrun.
  bool Write(Time now, const Completion& completion) override;

  // The host hears of an overrun by an interrupt.
  void MarkOverrun() override {}

  // Each interrupt arms the ring for the next, so those between are the NIC's to moderate.
  bool TakeNotification(bool /*solicited*/) override { return std::exchange(armed_, false); }
  void Arm() { armed_ = true; }

  // Refuses if the count goes back, or takes entries that were never written.
  bool Consume(uint32_t count);

 private:
  RingPlace place_;
  uint32_t produced_ = 0;
  uint32_t consumed_ = 0;
  bool armed_ = true;
};

}  // namespace fauxnic::systemc
