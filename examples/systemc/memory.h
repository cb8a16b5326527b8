#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include <systemc>
#include <tlm>
#include <tlm_utils/simple_target_socket.h>

namespace example {

// RAM from address 0, with a port for the CPU and one for the NIC.
class Memory : public sc_core::sc_module {
 public:
  static constexpr uint64_t kSize = 1 << 20;

  explicit Memory(const sc_core::sc_module_name& name) : sc_module(name) {
    cpu_port.register_b_transport(this, &Memory::Access);
    dma_port.register_b_transport(this, &Memory::Access);
  }

  tlm_utils::simple_target_socket<Memory> cpu_port{"cpu_port"};
  tlm_utils::simple_target_socket<Memory> dma_port{"dma_port"};

 private:
  void Access(tlm::tlm_generic_payload& payload, sc_core::sc_time& /*delay*/) {
    const uint64_t address = payload.get_address();
    const uint64_t length = payload.get_data_length();
    if (address > kSize || length > kSize - address) {
      payload.set_response_status(tlm::TLM_ADDRESS_ERROR_RESPONSE);
      return;
    }
    if (payload.is_read()) std::copy_n(bytes_.data() + address, length, payload.get_data_ptr());
    if (payload.is_write()) std::copy_n(payload.get_data_ptr(), length, bytes_.data() + address);
    payload.set_response_status(tlm::TLM_OK_RESPONSE);
  }

  std::vector<unsigned char> bytes_ = std::vector<unsigned char>(kSize);
};

}  // namespace example
