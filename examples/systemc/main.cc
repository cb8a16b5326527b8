// Two hosts on one cable. The client's CPU writes a message into the server's memory by RDMA, and
// then reads it back.
//
// usage: two_hosts [--run-ahead] [--message TEXT] [KEY=VALUE...]

#include <cstdint>
#include <iomanip>
#include <iostream>
#include <stdexcept>
#include <string>

#include <fauxnic/device.h>
#include <fauxnic/nic_module.h>
#include <systemc>

#include "cpu.h"
#include "driver.h"
#include "memory.h"

namespace example {
namespace {

constexpr uint64_t kBuffer = 0x10000;
constexpr uint64_t kSecondBuffer = 0x80000;

class Host : public sc_core::sc_module {
 public:
  Host(const sc_core::sc_module_name& name, const fauxnic::NicModule::Options& options)
      : sc_module(name), nic("nic", options), number(options.host) {
    cpu.memory.bind(memory.cpu_port);
    cpu.registers.bind(nic.mmio());
    nic.dma().bind(memory.dma_port);
    nic.interrupt().bind(interrupt);
    cpu.interrupt.bind(interrupt);
  }

  Cpu cpu{"cpu"};
  Memory memory{"memory"};
  fauxnic::NicModule nic;
  sc_core::sc_signal<bool> interrupt{"interrupt"};

  Driver driver{cpu};
  const uint32_t number;
  uint32_t key = 0;
};

void Say(const Host& host, const std::string& what) {
  const double now_ns = sc_core::sc_time_stamp() / sc_core::sc_time(1, sc_core::SC_NS);
  std::cout << std::fixed << std::setprecision(3) << std::setw(12) << now_ns << " ns  "
            << host.name() << ": " << what << '\n';
}

// Real programs would learn their peer's QP number and key over another network.
void Connect(Host& host, const Host& peer) {
  host.driver.CreateQueues();
  host.key = host.driver.RegisterMemory(kBuffer, Memory::kSize - kBuffer);
  while (peer.key == 0) sc_core::wait(10, sc_core::SC_NS);
  host.driver.Connect(peer.number, peer.driver.qp());
  Say(host, "connected");
}

device::CompletionEntry AwaitSuccess(Host& host) {
  const device::CompletionEntry completion = host.driver.AwaitCompletion();
  if (completion.status != 0) {
    throw std::runtime_error("a request failed with status " + std::to_string(completion.status));
  }
  return completion;
}

std::string TextAt(Host& host, uint64_t address, uint32_t length) {
  std::string text(length, '\0');
  host.cpu.Load(address, text.data(), length);
  return '"' + text + '"';
}

void RunClient(Host& client, const Host& server, const std::string& message) {
  Connect(client, server);
  const auto length = static_cast<uint32_t>(message.size());
  client.cpu.Store(kBuffer, message.data(), length);

  // The immediate data makes the write end a receive, which is how the server hears of it.
  device::SendEntry request;
  request.opcode = device::Opcode::kWrite;
  request.flags = device::send_flag::kSignalled | device::send_flag::kImmediate;
  request.size = 1;
  request.segments[0] = {kBuffer, length, client.key};
  request.remote_address = kBuffer;
  request.remote_key = server.key;
  Say(client, "posts a write of " + std::to_string(length) + " bytes");
  client.driver.Post(request);
  AwaitSuccess(client);
  Say(client, "the write is complete");

  request.opcode = device::Opcode::kRead;
  request.flags = device::send_flag::kSignalled;
  request.segments[0].address = kSecondBuffer;
  Say(client, "posts a read");
  client.driver.Post(request);
  AwaitSuccess(client);
  Say(client, "has read back " + TextAt(client, kSecondBuffer, length));
}

void RunServer(Host& server, const Host& client) {
  Connect(server, client);
  server.driver.Post(device::ReceiveEntry{});
  const uint32_t length = AwaitSuccess(server).length;
  Say(server, "its memory holds " + TextAt(server, kBuffer, length));
}

}  // namespace
}  // namespace example

int sc_main(int argc, char** argv) {
  fauxnic::NicModule::Options options;
  std::string message = "Hello over RoCEv2";
  for (int i = 1; i < argc; ++i) {
    const std::string argument = argv[i];
    if (argument == "--run-ahead") {
      options.run_ahead = sc_core::sc_max_time();
    } else if (argument == "--message" && i + 1 < argc) {
      message = argv[++i];
    } else {
      options.settings.push_back(argument);
    }
  }

  example::Host client("client", options);
  options.host = 1;
  example::Host server("server", options);
  client.nic.ethernet_out().bind(server.nic.ethernet_in());
  server.nic.ethernet_out().bind(client.nic.ethernet_in());

  client.cpu.program = [&] { RunClient(client, server, message); };
  server.cpu.program = [&] { RunServer(server, client); };
  sc_core::sc_start();

  std::cout << "digests: " << std::hex << client.nic.digest() << ' ' << server.nic.digest() << '\n';
  return 0;
}
