#include "tests/fuzz/client.h"

#include <unistd.h>

namespace fauxnic::fuzz {

void Twist::ApplyTo(std::span<std::byte> bytes) const {
  for (const auto& [offset, width, value] : patches) {
    const std::span rest = bytes.subspan(offset % bytes.size());
    std::memcpy(rest.data(), &value, std::min({width, sizeof(value), rest.size()}));
  }
}

Client::Client(TurnTakingFabric& its_fabric, HostId its_host, Interface its_interface)
    : fabric(its_fabric),
      host(its_host),
      interface(its_interface),
      context(fabric, host),
      control(fabric, host) {
  context.Call(channel::OpenContext{});
  context_files = std::move(context.received);
  arena = ArenaMap(std::move(context_files[channel::kArenaFile]));
  page = reinterpret_cast<abi::ContextPage*>(arena.At(0));
  context.Call(channel::EnableDma{ClientMemory::kCanary});
  context.Call(channel::CreateDomain{});
  key = context.Call(Region()).value().key;
  NoteRegistered(Region());
  context.Call(channel::CreateChannel{});
  completion_events = std::move(context.received[0]);
  Check(!context.was_refused && !control.was_refused, "a client can't start");
}

channel::CreateRegion Client::Region() const {
  constexpr uint32_t kEveryRight = (IBV_ACCESS_MW_BIND << 1) - 1;
  return {1, kEveryRight, buffer(), kRegionSize, buffer(), 0};
}

void Client::NoteRegistered(const channel::CreateRegion& region) const {
  if ((region.access & IBV_ACCESS_LOCAL_WRITE) != 0 && region.device_memory == channel::kNoHandle)
    fabric.memory().AllowStores(region.address, region.length);
}

void Client::Ring(const abi::Doorbell& doorbell) const {
  page->doorbells[page->doorbells_rung % abi::ContextPage::kDoorbells] = doorbell;
  ++page->doorbells_rung;
}

}  // namespace fauxnic::fuzz
