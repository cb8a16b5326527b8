#pragma once

#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sim/live/live_oversight.h"
#include "tests/fuzz/brief_run.h"
#include "tests/fuzz/client_memory.h"
#include "verbs_shim/channel/socket.h"
#include "verbs_shim/driver/driver.h"

namespace fauxnic::fuzz {

// A live fabric that runs on its clients' thread, and only while they wait. So an input repeats.
class TurnTakingFabric {
 public:
  TurnTakingFabric(const Config& config, const channel::Scrutiny& scrutiny, bool virtual_clock);

  // Sees to the doorbells and the sockets, and then lets `span` pass.
  void Turn(Time span);
  // Takes turns until there is something to read. False if the budget runs out first.
  bool Await(int socket);

  const std::string& address() const { return address_; }
  Time now() { return fabric_.simulation().now(); }
  const Budget& budget() const { return budget_; }
  const driver::Driver& driver() const { return *driver_; }
  ClientMemory& memory() { return memory_; }

 private:
  ClientMemory memory_;
  Fabric fabric_;
  Budget budget_;
  LiveOversight oversight_;
  driver::Reactor reactor_;
  std::string address_;
  std::unique_ptr<driver::Driver> driver_;
};

// As channel::Client, but the fabric takes its turn within a call.
class Line {
 public:
  Line(TurnTakingFabric& fabric, HostId host);

  template <typename Command>
  std::optional<typename Command::Reply> Call(const Command& command,
                                              std::span<const int> send = {}) {
    typename Command::Reply reply{};
    const bool done = Exchange(Command::kType, channel::BytesOf(command),
                               std::as_writable_bytes(std::span(&reply, 1)), send);
    return done ? std::optional(reply) : std::nullopt;
  }

  // Returns whether it succeeded. A refusal must give an errno value and a reason.
  bool Exchange(channel::CommandType type, std::span<const std::byte> command,
                std::span<std::byte> reply, std::span<const int> send = {});

  void Close() { socket_.Reset(); }

  channel::Descriptors received;  // With the last reply.
  bool at_fault = false;          // It has done something that may cost it the connection.
  bool was_refused = false;

 private:
  TurnTakingFabric& fabric_;
  UniqueFd socket_;
};

}  // namespace fauxnic::fuzz
