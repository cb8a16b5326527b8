#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "nic_model/abi/rings.h"
#include "nic_model/abi/verbs.h"

// The pages through which a program and the fabric get each other's attention.
namespace fauxnic::abi {

enum class DoorbellKind : uint32_t { kSend, kReceive, kCompletion };

struct Doorbell {
  int64_t time_ps;    // Model time of the post.
  uint64_t produced;  // The work queue's position after it.
  uint32_t qp;
  uint32_t thread;
  DoorbellKind kind;
  uint32_t work_ps;  // What the post took before that time, on the virtual clock.
};

// One for each context, at the start of its arena. A doorbell's position is its sequence number.
struct ContextPage {
  static constexpr uint64_t kDoorbells = 1024;

  alignas(kCacheLine) std::atomic<uint64_t> doorbells_rung;
  std::atomic<int32_t> ringing_cpu;  // The processor that the latest was rung on.
  alignas(kCacheLine) std::atomic<uint64_t> doorbells_taken;

  // Each thread's state: a thread that sleeps for want of a completion sets the bit of its number
  // modulo 32, and waits on this word. The fabric clears it, and wakes them.
  alignas(kCacheLine) std::atomic<uint32_t> parked_threads;
  // When the fabric last began to store data, on CLOCK_MONOTONIC. A completion may be about to
  // follow.
  std::atomic<int64_t> storing_since_ns;

  // The target of a DMA that shows the process to be the one that opened the context.
  alignas(kCacheLine) uint64_t canary;

  alignas(kCacheLine) std::array<Doorbell, kDoorbells> doorbells;
};

// One for each fabric. Programs can only read it.
struct FabricPage {
  // Model time is at most CLOCK_MONOTONIC minus this.
  std::atomic<int64_t> clock_origin_ns;

  // Odd while the fabric sleeps; whoever rings a doorbell then must also wake it.
  std::atomic<uint64_t> sleep_epoch;

  // The processor that it last woke on.
  std::atomic<int32_t> cpu;
  // A fault may be waiting for these, so a program must ask before it calls one.
  std::atomic<VerbSet> watched_verbs;
};

}  // namespace fauxnic::abi
