#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "core/address.h"
#include "nic_model/abi/rings.h"
#include "nic_model/rings.h"
#include "nic_model/shared_completion_ring.h"

// The codec for fauxnic's own ring format, that of abi/rings.h.
namespace fauxnic {

struct WorkRingShape {
  uint32_t depth = 0;
  uint32_t max_segments = 0;
  uint32_t max_inline = 0;
  uint64_t cookie = 0;
};

class NativeSendRing final : public SendRing {
 public:
  // For datagrams: where they come from, and the domain that their address handles must be in.
  struct DatagramSource {
    HostId host = 0;
    uint32_t domain = 0;
  };

  static size_t SizeFor(const WorkRingShape& shape);
  NativeSendRing(std::byte* memory, const WorkRingShape& shape,
                 std::optional<DatagramSource> datagram_source);

  uint32_t depth() const override { return shape_.depth; }
  uint64_t cookie() const override { return shape_.cookie; }
  void SetMode(PostingMode mode) override;
  void Read(uint64_t position, SendRequest& request) override;
  std::span<const std::byte> EnclosureOf(uint64_t position, uint64_t length) const override;
  void BeforeLanding(uint64_t position, const SendRequest& read) override;
  void OnRetired(uint64_t position, const SendRequest& request) override;

  // From now on it tells the program what it has retired, and what each read's buffer held.
  void Witness(std::function<uint64_t(const SendRequest&)> fingerprint_of) {
    fingerprint_of_ = std::move(fingerprint_of);
  }

 private:
  bool ReadData(const abi::SendEntry& entry, const std::byte* data, SendRequest& request) const;

  abi::WorkRing ring_;
  WorkRingShape shape_;
  std::optional<DatagramSource> datagram_source_;
  std::function<uint64_t(const SendRequest&)> fingerprint_of_;
};

class NativeReceiveRing final : public ReceiveRing {
 public:
  static size_t SizeFor(const WorkRingShape& shape);
  NativeReceiveRing(std::byte* memory, const WorkRingShape& shape);

  uint32_t depth() const override { return shape_.depth; }
  uint64_t cookie() const override { return shape_.cookie; }
  void SetMode(PostingMode mode) override;
  uint64_t produced() const override { return ring_.header().produced.load(); }
  void Read(uint64_t position, ReceiveRequest& request) override;

 private:
  abi::WorkRing ring_;
  WorkRingShape shape_;
};

class NativeCompletionRing final : public SharedCompletionRing {
 public:
  static size_t SizeFor(uint32_t depth);
  NativeCompletionRing(std::byte* memory, uint32_t depth, bool& written);

  bool Write(Time now, const Completion& completion) override;

  // Moves to zeroed memory with the entries and the arming, unless the entries would not fit.
  bool MoveTo(std::byte* memory, uint32_t depth);

 private:
  abi::CompletionRing ring_;
};

}  // namespace fauxnic
