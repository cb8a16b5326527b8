#pragma once

#include <array>
#include <cstdint>
#include <functional>

#include "core/delay_line.h"
#include "nic_model/nic.h"
#include "nic_model/queue_pair.h"
#include "transport/cm/message.h"
#include "transport/roce_codec.h"

namespace fauxnic::driver {

// QP 1: an ordinary UD queue pair, whose rings and buffers are the kernel's.
class ManagementQp final : private AddressSpace, private CompletionRing {
 public:
  // The route leads back to the sender.
  using Receiver = std::function<void(const Route&, const cm::Datagram&)>;

  ManagementQp(Nic& nic, Receiver receiver);

  void Send(const Route& route, const cm::Datagram& datagram);

 private:
  static constexpr uint32_t kBuffers = 512;

  struct Buffer {
    std::array<std::byte, kRouteHeaderSize> route_header;
    cm::Datagram datagram;
  };

  // The NIC copies an entry when the doorbell rings, so one is enough.
  struct Sends final : SendRing {
    uint32_t depth() const override { return UINT32_MAX; }
    void SetMode(PostingMode /*mode*/) override {}
    uint64_t cookie() const override { return 0; }
    void Read(uint64_t /*position*/, SendRequest& request) override { request = newest; }

    SendRequest newest;
    uint64_t posted = 0;
  };

  // Buffers are filled, and posted again, in turn.
  struct Receives final : ReceiveRing {
    uint32_t depth() const override { return kBuffers; }
    void SetMode(PostingMode /*mode*/) override {}
    uint64_t cookie() const override { return 0; }
    uint64_t produced() const override { return posted; }
    void Read(uint64_t position, ReceiveRequest& request) override;

    uint32_t key = 0;
    uint64_t posted = kBuffers;
  };

  size_t Read(std::span<const Transfer> /*transfers*/) override { return 0; }  // Sends are inline.
  size_t Write(std::span<const Transfer> transfers) override;
  bool gone() const override { return false; }

  bool Write(Time now, const Completion& completion) override;
  void MarkOverrun() override {}
  bool TakeNotification(bool /*solicited*/) override { return false; }

  void Deliver(const Completion& completion);

  Nic& nic_;
  Receiver receiver_;
  std::array<Buffer, kBuffers> buffers_{};
  DelayLine<Completion> arrivals_;
  Time newest_due_{};
  ProtectionDomain domain_{*this};
  MemoryRegion region_;
  Sends sends_;
  Receives receives_;
  CompletionQueue completions_;
  ReceiveQueue receive_queue_;
  QueuePair qp_;
};

}  // namespace fauxnic::driver
