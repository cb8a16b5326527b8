#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "nic_model/abi/rings.h"
#include "verbs_shim/channel/flaws.h"

namespace fauxnic::channel {

// What the checker's library offers to the shim, for one context. A queue is known by its ring's
// header. None of these changes errno.
class Checker {
 public:
  struct Region {
    uint32_t key;
    uint64_t address;
    uint64_t iova;
    uint64_t length;
    bool pinned;
    bool remote;  // Peers may use it.
  };
  // How a send stands to the earlier ones of its queue.
  enum class Order : uint8_t { kAsInVerbs, kMayOvertake, kAfterThem };
  struct Post {
    const abi::WorkRingHeader& queue;
    uint64_t position;
    uint32_t qp;  // 0 for a shared queue.
    uint64_t id;
    abi::SendEntry* send;  // Null for a receive. It gets its tag here.
    std::span<const abi::DataSegment> segments;
    Order order = Order::kAsInVerbs;
    const char* kind = nullptr;  // What `qp` numbers, if it is no QP. It must last.
  };

  virtual void OnRegistered(const Region& region) = 0;
  virtual void OnDeregistered(uint32_t key) = 0;
  virtual void OnPosting(const Post& post) = 0;
  // Before its slots are freed. One that is purged counts as flushed.
  virtual void OnPolled(const abi::WorkRingHeader& queue, uint64_t position, uint8_t status) = 0;
  // For a queue whose sends complete in any order: this says nothing of the earlier ones.
  virtual void OnPolledAlone(const abi::WorkRingHeader& queue, uint64_t position,
                             uint8_t status) = 0;
  virtual void OnEmptied(const abi::WorkRingHeader& queue) = 0;
  // Reports a flaw that the shim has seen in the caller.
  virtual void Accuse(Flaw flaw, std::string_view message) = 0;
  // The context is closed, and this is gone.
  virtual void Close() = 0;

 protected:
  ~Checker() = default;
};

}  // namespace fauxnic::channel

// NOLINTBEGIN(readability-identifier-naming): they are looked up among a program's symbols.
extern "C" {
[[gnu::weak, gnu::visibility("default")]] fauxnic::channel::Checker* fauxnic_open_checker(
    const char* fabric, uint32_t host, uint32_t flaws);
// The caller's. It lasts as long as the process.
[[gnu::weak, gnu::visibility("default")]] const fauxnic::channel::StackText* fauxnic_call_stack();
}
// NOLINTEND(readability-identifier-naming)
