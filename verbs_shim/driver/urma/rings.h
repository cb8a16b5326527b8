#pragma once

#include <cstddef>
#include <cstdint>

#include "nic_model/abi/urma.h"
#include "nic_model/native_rings.h"

// The codec for the rings of abi/urma.h.
namespace fauxnic::driver::urma {

class JfsRing final : public SendRing {
 public:
  static size_t SizeFor(const WorkRingShape& shape);
  JfsRing(std::byte* memory, const WorkRingShape& shape, bool completes_in_order);

  uint32_t depth() const override { return native_.depth(); }
  uint64_t cookie() const override { return native_.cookie(); }
  void SetMode(PostingMode mode) override { native_.SetMode(mode); }
  void Read(uint64_t position, SendRequest& request) override;
  void BeforeLanding(uint64_t position, const SendRequest& read) override {
    native_.BeforeLanding(position, read);
  }
  void OnRetired(uint64_t position, const SendRequest& request) override;

  NativeSendRing& native() { return native_; }

 private:
  NativeSendRing native_;
  abi::urma::SendExtensions extensions_;
  bool completes_in_order_;
};

class JfcRing final : public CompletionRing {
 public:
  static size_t SizeFor(uint32_t depth);
  // `written` is set at each record, so that its owner can wake the threads that wait for one.
  JfcRing(std::byte* memory, uint32_t depth, bool& written);

  bool Write(Time now, const Completion& completion) override;
  void MarkOverrun() override;
  bool TakeNotification(bool solicited) override;

  // As the program's side of the ring has them.
  uint64_t unpolled() const { return produced_ - ring_.header().consumed.load(); }
  bool armed() const { return ring_.header().arm_word.load() != 0; }

 private:
  abi::CompletionRing ring_;
  uint64_t produced_ = 0;
  uint64_t room_until_ = 0;  // As last read, to spare the cache line.
  bool latest_is_marker_ = false;
  bool& written_;
};

}  // namespace fauxnic::driver::urma
