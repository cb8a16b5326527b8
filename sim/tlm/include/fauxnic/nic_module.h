#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <systemc>
#include <tlm>

namespace fauxnic {

// A RoCEv2 NIC for a SystemC platform. Software drives it as <fauxnic/device.h> describes, and
// docs/systemc.md is the manual.
class __attribute__((visibility("default"))) NicModule final : public sc_core::sc_module {
 public:
  struct Options {
    uint32_t host = 0;  // Sets its addresses, so each NIC on a network needs its own.
    std::string profile = "generic";
    std::vector<std::string> settings{};  // Each is "key=value", as for `fauxnic run --set`.

    // Zero keeps the model in lock-step with the kernel. Otherwise it runs ahead to the next
    // activity of any other process, but never past a multiple of this.
    sc_core::sc_time run_ahead{};
  };

  // Throws std::invalid_argument, with a message, if the options are wrong.
  NicModule(const sc_core::sc_module_name& name, const Options& options);
  ~NicModule() override;

  // All five must be bound. Neither target socket ever waits.
  tlm::tlm_target_socket<>& mmio();
  tlm::tlm_initiator_socket<>& dma();
  tlm::tlm_target_socket<>& ethernet_in();
  tlm::tlm_initiator_socket<>& ethernet_out();
  sc_core::sc_out<bool>& interrupt();

  // A hash of every completion so far and its time.
  uint64_t digest() const;

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace fauxnic
