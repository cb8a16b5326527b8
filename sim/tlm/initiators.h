#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include <systemc>
#include <tlm>
#include <tlm_utils/simple_initiator_socket.h>

#include "core/fifo.h"
#include "nic_model/address_space.h"
#include "sim/tlm/ethernet_port.h"
#include "sim/tlm/model_thread.h"

// The model's two ways out. Make them while their module is being constructed.
namespace fauxnic::systemc {

// The platform's memory. Each transfer is a transaction, and any response but OK is a fault.
class DmaInitiator final : public AddressSpace {
 public:
  explicit DmaInitiator(const ModelThread& thread) : thread_(thread) {}

  size_t Read(std::span<const Transfer> transfers) override;
  size_t Write(std::span<const Transfer> transfers) override;
  bool gone() const override { return gone_; }

  // Makes every transfer fault, without touching a platform that may have been destroyed.
  void Abandon() { gone_ = true; }

  tlm::tlm_initiator_socket<>& socket() { return socket_; }

 private:
  size_t Copy(tlm::tlm_command command, std::span<const Transfer> transfers);

  const ModelThread& thread_;
  tlm_utils::simple_initiator_socket<DmaInitiator> socket_{"dma"};
  bool gone_ = false;
};

// Sends from a thread of its own, so that a target that waits doesn't hold up the model.
class FrameInitiator final : public Wire {
 public:
  explicit FrameInitiator(const ModelThread& thread);

  Time AwaitPlatform() override;
  void Carry(std::vector<std::byte> frame, Time arrival) override;

  tlm::tlm_initiator_socket<>& socket() { return socket_; }

 private:
  struct Frame {
    std::vector<std::byte> bytes;
    Time arrival{};
  };

  [[noreturn]] void Run();

  const ModelThread& thread_;
  tlm_utils::simple_initiator_socket<FrameInitiator> socket_{"ethernet_out"};
  Fifo<Frame> frames_;
  sc_core::sc_event queued_;
};

}  // namespace fauxnic::systemc
