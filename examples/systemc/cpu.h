#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <stdexcept>

#include <systemc>
#include <tlm>
#include <tlm_utils/simple_initiator_socket.h>

namespace example {

// Stands in for an instruction-set simulator. Its program is a C++ function, which reaches the
// platform by loads and stores alone.
class Cpu : public sc_core::sc_module {
 public:
  SC_HAS_PROCESS(Cpu);

  explicit Cpu(const sc_core::sc_module_name& name) : sc_module(name) { SC_THREAD(Run); }

  void Load(uint64_t address, void* data, size_t size) {
    Access(memory, tlm::TLM_READ_COMMAND, address, data, size);
  }
  void Store(uint64_t address, const void* data, size_t size) {
    Access(memory, tlm::TLM_WRITE_COMMAND, address, const_cast<void*>(data), size);
  }

  uint64_t ReadRegister(uint64_t offset) {
    uint64_t value = 0;
    Access(registers, tlm::TLM_READ_COMMAND, offset, &value, sizeof(value));
    return value;
  }
  void WriteRegister(uint64_t offset, uint64_t value) {
    Access(registers, tlm::TLM_WRITE_COMMAND, offset, &value, sizeof(value));
  }

  // The input is a level, so this returns at once if it is high.
  void WaitForInterrupt() {
    if (!interrupt.read()) sc_core::wait(interrupt.posedge_event());
  }

  tlm_utils::simple_initiator_socket<Cpu> memory{"memory"};
  tlm_utils::simple_initiator_socket<Cpu> registers{"registers"};
  sc_core::sc_in<bool> interrupt{"interrupt"};
  std::function<void()> program;

 private:
  void Run() {
    if (program) program();
  }

  // Each access takes effect at once, and then costs the CPU 10 ns.
  static void Access(tlm::tlm_initiator_socket<>& socket, tlm::tlm_command command,
                     uint64_t address, void* data, size_t size) {
    tlm::tlm_generic_payload payload;
    payload.set_command(command);
    payload.set_address(address);
    payload.set_data_ptr(static_cast<unsigned char*>(data));
    payload.set_data_length(size);
    payload.set_streaming_width(size);
    sc_core::sc_time delay;
    socket->b_transport(payload, delay);
    if (!payload.is_response_ok()) throw std::runtime_error(payload.get_response_string());
    sc_core::wait(delay + sc_core::sc_time(10, sc_core::SC_NS));
  }
};

}  // namespace example
