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

class JfcRing final : public SharedCompletionRing {
 public:
  static size_t SizeFor(uint32_t depth);
  JfcRing(std::byte* memory, uint32_t depth, bool& written);

  bool Write(Time now, const Completion& completion) override;
  bool TakeNotification(bool solicited) override;

 private:
  abi::CompletionRing ring_;
  bool latest_is_marker_ = false;
};

}  // namespace fauxnic::driver::urma
