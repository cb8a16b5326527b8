#pragma once

#include <cstdint>
#include <functional>
#include <utility>

#include <absl/container/flat_hash_map.h>
#include <infiniband/verbs.h>

#include "nic_model/rings.h"
#include "verbs_shim/channel/efa.h"
#include "verbs_shim/driver/efa/address_book.h"

// The codec for EFA's send and receive entries.
namespace fauxnic::driver::efa {

// What a completion must say of its request, beyond what the model carries. Requests end in any
// order and libefa reuses their slots, so this can't be read from the ring again. It is the ring's
// cookie.
class Outstanding {
 public:
  struct Request {
    uint16_t number = 0;
    abi::efa::Status defect = abi::efa::Status::kOk;
  };

  explicit Outstanding(const AddressBook& book) : addresses_(book) {}

  static Outstanding& Of(const Completion& completion) {
    return *reinterpret_cast<Outstanding*>(completion.queue);
  }
  uint64_t cookie() const { return reinterpret_cast<uint64_t>(this); }
  const AddressBook& addresses() const { return addresses_; }

  Request& operator[](uint64_t position) { return requests_[position]; }
  Request Take(uint64_t position);
  void Clear() { requests_.clear(); }

 private:
  const AddressBook& addresses_;
  absl::flat_hash_map<uint64_t, Request> requests_;
};

class SendEntries final : public SendRing {
 public:
  SendEntries(channel::efa::QpMemory memory, const AddressBook& addresses)
      : memory_(memory), outstanding_(addresses) {}

  uint32_t depth() const override { return memory_.send_depth(); }
  uint64_t cookie() const override { return outstanding_.cookie(); }
  // It sets that of the receives too.
  void SetMode(PostingMode mode) override;
  void Read(uint64_t position, SendRequest& request) override;
  void BeforeLanding(uint64_t position, const SendRequest& read) override;
  void OnRetired(uint64_t position, const SendRequest& request) override;

  // After a reset, libefa starts again at the first slot.
  void Rewind();

  // From now on it tells the program what it has retired, and what each read's buffer held.
  void Witness(std::function<uint64_t(const SendRequest&)> fingerprint_of) {
    fingerprint_of_ = std::move(fingerprint_of);
  }

 private:
  channel::efa::QpMemory memory_;
  Outstanding outstanding_;
  uint64_t first_ = 0;  // The position of the first slot's first entry.
  uint64_t read_ = 0;
  uint64_t retired_ = 0;  // How many.
  std::function<uint64_t(const SendRequest&)> fingerprint_of_;
};

class ReceiveEntries final : public ReceiveRing {
 public:
  ReceiveEntries(channel::efa::QpMemory memory, const AddressBook& addresses,
                 const ibv_qp_cap& capacities)
      : memory_(memory), capacities_(capacities), outstanding_(addresses) {}

  uint32_t depth() const override { return capacities_.max_recv_wr; }
  uint64_t cookie() const override { return outstanding_.cookie(); }
  void SetMode(PostingMode /*mode*/) override {}
  uint64_t produced() const override { return memory_.page().receives.produced.load(); }
  // Requests differ in length, so each must be read once, and in order.
  void Read(uint64_t position, ReceiveRequest& request) override;

  void Rewind();

 private:
  channel::efa::QpMemory memory_;
  ibv_qp_cap capacities_;
  Outstanding outstanding_;
  uint64_t next_entry_ = 0;
};

}  // namespace fauxnic::driver::efa
