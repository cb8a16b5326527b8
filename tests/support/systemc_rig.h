#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include <fauxnic/nic_module.h>
#include <gtest/gtest.h>
#include <systemc>

#include "core/random.h"
#include "core/units.h"
#include "examples/systemc/driver.h"
#include "examples/systemc/memory.h"

// The example's platform, with a tap on each of the NICs' connections.
namespace fauxnic::test {

using Bytes = std::vector<std::byte>;
using Payload = tlm::tlm_generic_payload;

inline Time Now() { return Time(sc_core::sc_time_stamp().value()); }
inline sc_core::sc_time Span(Time time) { return sc_core::sc_time::from_value(time.count()); }
inline void Sleep(Time time) { sc_core::wait(Span(time)); }

inline std::span<std::byte> DataOf(const Payload& payload) {
  return {reinterpret_cast<std::byte*>(payload.get_data_ptr()), payload.get_data_length()};
}

// Notes what passes through it, and lets a test meddle with that or add its own.
class Tap : public sc_core::sc_module {
 public:
  struct Passage {
    Time at;  // With the annotated delay.
    uint64_t address;
    Bytes data;  // Of a write.
  };

  explicit Tap(const sc_core::sc_module_name& name) : sc_module(name) {
    in.register_b_transport(this, &Tap::Pass);
  }

  tlm::tlm_response_status Inject(tlm::tlm_command command, uint64_t address,
                                  std::span<std::byte> data, sc_core::sc_time delay = {},
                                  const std::function<void(Payload&)>& spoil = nullptr) {
    Payload payload;
    payload.set_command(command);
    payload.set_address(address);
    payload.set_data_ptr(reinterpret_cast<unsigned char*>(data.data()));
    payload.set_data_length(data.size());
    if (spoil) spoil(payload);
    out->b_transport(payload, delay);
    return payload.get_response_status();
  }
  tlm::tlm_response_status Write(uint64_t address, uint64_t value, Time delay = {}) {
    return Inject(tlm::TLM_WRITE_COMMAND, address, std::as_writable_bytes(std::span(&value, 1)),
                  Span(delay));
  }
  tlm::tlm_response_status Send(Bytes frame) { return Inject(tlm::TLM_WRITE_COMMAND, 0, frame); }

  tlm_utils::simple_target_socket<Tap> in{"in"};
  tlm_utils::simple_initiator_socket<Tap> out{"out"};
  std::function<bool(Payload&, sc_core::sc_time&)> admit;  // False swallows the transaction.
  std::vector<Passage> passed;

 private:
  void Pass(Payload& payload, sc_core::sc_time& delay) {
    if (admit && !admit(payload, delay)) return;
    const std::span<std::byte> data = payload.is_write() ? DataOf(payload) : std::span<std::byte>();
    passed.push_back(
        {Now() + Time(delay.value()), payload.get_address(), Bytes(data.begin(), data.end())});
    out->b_transport(payload, delay);
  }
};

class TlmHost : public sc_core::sc_module {
 public:
  // The region reaches past the memory, so that a DMA can fault.
  static constexpr uint64_t kBuffer = 0x10000;
  static constexpr uint64_t kRegionEnd = 2 * example::Memory::kSize;

  TlmHost(const sc_core::sc_module_name& name, NicModule::Options options, uint32_t host)
      : sc_module(name), nic("nic", (options.host = host, options)) {
    cpu.memory.bind(memory.cpu_port);
    cpu.registers.bind(mmio.in);
    mmio.out.bind(nic.mmio());
    nic.dma().bind(dma.in);
    dma.out.bind(memory.dma_port);
    cable_in.out.bind(nic.ethernet_in());
    nic.interrupt().bind(interrupt);
    cpu.interrupt.bind(interrupt);
  }

  device::Segment At(uint64_t offset, uint32_t length) const {
    return {kBuffer + offset, length, key};
  }

  // Stores seeded bytes, and returns them.
  Bytes Fill(uint64_t offset, size_t length) {
    RandomStream random(offset, name());
    Bytes bytes(length);
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(random.Next());
    cpu.Store(kBuffer + offset, bytes.data(), length);
    return bytes;
  }
  Bytes Peek(uint64_t offset, size_t length) {
    Bytes bytes(length);
    cpu.Load(kBuffer + offset, bytes.data(), length);
    return bytes;
  }
  uint64_t Word(uint64_t offset) {
    uint64_t word = 0;
    cpu.Load(kBuffer + offset, &word, sizeof(word));
    return word;
  }

  // A signalled request between equal ranges of the two buffers.
  device::SendEntry Request(device::Opcode opcode, const TlmHost& target, uint32_t length,
                            uint64_t offset = 0) const {
    return {.opcode = opcode,
            .flags = device::send_flag::kSignalled,
            .size = 1,
            .remote_address = kBuffer + offset,
            .remote_key = target.key,
            .segments = {At(offset, length)}};
  }
  device::CompletionEntry Do(const device::SendEntry& request) {
    driver.Post(request);
    return driver.AwaitCompletion();
  }

  // Returns whether this cause of an interrupt was set, and clears it.
  bool Take(uint64_t cause) {
    const bool set = (cpu.ReadRegister(device::reg::kInterruptCauses) & cause) != 0;
    cpu.WriteRegister(device::reg::kInterruptCauses, cause);
    return set;
  }

  example::Cpu cpu{"cpu"};
  example::Memory memory{"memory"};
  NicModule nic;
  Tap mmio{"mmio"};
  Tap dma{"dma"};
  Tap cable_in{"cable_in"};
  sc_core::sc_signal<bool> interrupt{"interrupt"};
  example::Driver driver{cpu};
  uint32_t key = 0;
};

struct TlmRig {
  explicit TlmRig(const NicModule::Options& options = {})
      : client("client", options, 0), server("server", options, 1) {
    client.nic.ethernet_out().bind(server.cable_in.in);
    server.nic.ethernet_out().bind(client.cable_in.in);
    sc_core::sc_report_handler::set_actions(sc_core::SC_WARNING, sc_core::SC_THROW);
  }

  // One thread works both CPUs. It connects the hosts, and then runs `program`.
  void Load(std::function<void()> program) {
    client.cpu.program = [this, program = std::move(program)] {
      for (TlmHost* host : {&client, &server}) {
        host->driver.CreateQueues();
        host->key =
            host->driver.RegisterMemory(TlmHost::kBuffer, TlmHost::kRegionEnd - TlmHost::kBuffer);
      }
      client.driver.Connect(1, server.driver.qp());
      server.driver.Connect(0, client.driver.qp());
      program();
      finished = true;
    };
  }
  void Simulate(std::function<void()> program) {
    Load(std::move(program));
    sc_core::sc_start();
    EXPECT_TRUE(finished) << "the program was left waiting at " << sc_core::sc_time_stamp();
  }

  // Everything that the platform has seen, and when.
  std::string Transcript() const {
    std::ostringstream text;
    for (const TlmHost* host : {&client, &server}) {
      text << host->name() << " has the digest " << host->nic.digest() << '\n';
      for (const Tap* tap : {&host->mmio, &host->dma, &host->cable_in}) {
        uint64_t hash = 0;
        for (const auto& [at, address, data] : tap->passed) {
          hash = Mix(Mix(hash, at.count()), address);
          for (const std::byte byte : data) hash = Mix(hash, static_cast<uint64_t>(byte));
        }
        text << tap->name() << " passed " << tap->passed.size() << ", hashing to " << hash << '\n';
      }
    }
    return text.str();
  }

  TlmHost client;
  TlmHost server;
  bool finished = false;
};

}  // namespace fauxnic::test
