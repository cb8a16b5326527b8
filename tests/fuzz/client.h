#pragma once

#include <array>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "nic_model/abi/doorbells.h"
#include "tests/fuzz/turn_taking_fabric.h"
#include "verbs_shim/channel/efa.h"
#include "verbs_shim/channel/mapping.h"

namespace fauxnic::fuzz {

// What a line of the input says besides its step and its host.
struct Twist {
  struct Patch {
    uint64_t offset;
    uint64_t width;
    uint64_t value;
  };

  void ApplyTo(std::span<std::byte> bytes) const;

  template <typename T>
  T Applied(const T& original) const {
    T value = original;
    ApplyTo(std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  uint32_t which = 0;  // A handle, a type or a queue, as suits the step.
  std::vector<Patch> patches = {};
};

// One of a client's work queues, as it remembers it. That outlasts the queue's destruction.
struct WorkQueue {
  channel::Handle handle = 0;
  uint32_t number = 0;
  uint32_t type = 0;
  uint64_t ring = 0;  // In the arena. On EFA, the whole queue pair's memory.
  uint32_t depth = 0;
  size_t stride = 0;
  Interface layout = Interface::kVerbs;  // A client may use another interface's commands.
  channel::efa::QpMemory efa = {};
  uint64_t produced = 0;
};

// A program that speaks to the fabric without the shim. It starts with a context, and with the
// first domain, region and completion channel.
struct Client {
  static constexpr uint32_t kQueueKey = 7;
  static constexpr uint64_t kRegionSize = 0x4000;

  Client(TurnTakingFabric& its_fabric, HostId its_host, Interface its_interface);

  uint64_t buffer() const { return ClientMemory::kStart + (host * kRegionSize); }
  channel::CreateRegion Region() const;
  // Tells the memory of it.
  void NoteRegistered(const channel::CreateRegion& region) const;
  void Ring(const abi::Doorbell& doorbell) const;

  TurnTakingFabric& fabric;
  HostId host;
  Interface interface;
  Client* peer = nullptr;

  Line context;
  Line control;  // For the commands that need no context.
  channel::Descriptors context_files;
  UniqueFd completion_events;
  std::array<UniqueFd, 2> cm_channels;
  ArenaMap arena;
  abi::ContextPage* page = nullptr;

  // A step takes the latest, or the one that its line names.
  uint32_t key = 0;
  uint32_t window_key = 0;
  uint32_t srq_number = 0;
  uint16_t efa_address = 0;
  abi::AddressVector address{};
  std::vector<WorkQueue> send_queues;
  std::vector<WorkQueue> receive_queues;
  std::vector<WorkQueue> queue_pairs;
  std::vector<uint64_t> completion_headers;
};

// Each does something that is valid, until its twist changes it.
using Step = std::function<void(Client&, const Twist&)>;
using Steps = std::map<std::string, Step, std::less<>>;

void AddVerbsSteps(Steps& steps);
void AddDialectSteps(Steps& steps);
void AddControlSteps(Steps& steps);
void AddRingSteps(Steps& steps);

// A step that sends `command`, with the line's `which` for its handle if it has one.
template <typename Command>
Step Sending(Command command = {}) {
  return [command](Client& client, const Twist& twist) mutable {
    if constexpr (requires { command.handle; }) command.handle = twist.which;
    client.context.Call(twist.Applied(command),
                        std::array{client.context_files[channel::kAsyncEventSocket].get(),
                                   client.completion_events.get()});
  };
}

}  // namespace fauxnic::fuzz
