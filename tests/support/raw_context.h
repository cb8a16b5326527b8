#pragma once

#include <sys/eventfd.h>
#include <unistd.h>

#include <cstdlib>

#include "nic_model/abi/doorbells.h"
#include "tests/support/verbs_peer.h"
#include "verbs_shim/channel/client.h"
#include "verbs_shim/channel/mapping.h"

namespace fauxnic::test {

inline const char* FabricAddress() { return std::getenv(channel::kSocketVariable); }

// A context without the shim, on host 0.
struct RawContext {
  RawContext() {
    channel::OpenContext::Reply port{};
    Require(connection.Open(FabricAddress(), 0) == 0 &&
                connection.Call(channel::OpenContext{}, port, {.receive = &fds}) == 0,
            "opening a context");
    arena = ArenaMap(UniqueFd(dup(fds[channel::kArenaFile].get())));
    page = reinterpret_cast<abi::ContextPage*>(arena.At(0));
    Make(channel::EnableDma{reinterpret_cast<uint64_t>(&page->canary)});
  }

  template <typename Command>
  int Try(const Command& command) {
    typename Command::Reply reply{};
    return connection.Call(command, reply);
  }

  template <typename Command>
  typename Command::Reply Make(const Command& command) {
    typename Command::Reply reply{};
    Require(connection.Call(command, reply) == 0, connection.complaint());
    return reply;
  }

  void Ring(const abi::Doorbell& doorbell) const {
    page->doorbells[page->doorbells_rung % abi::ContextPage::kDoorbells] = doorbell;
    ++page->doorbells_rung;
    eventfd_write(fds[channel::kWakeEvent].get(), 1);
  }

  bool connected() { return Try(channel::QueryDevice{}) == 0; }

  channel::Client connection;
  channel::Descriptors fds;
  ArenaMap arena;
  abi::ContextPage* page = nullptr;
};

}  // namespace fauxnic::test
