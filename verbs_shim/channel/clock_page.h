#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <span>

#include "nic_model/abi/rings.h"

// The memory in which programs and the fabric agree on virtual time. The model moves only while
// every thread waits, and the fabric ends those waits one at a time.
namespace fauxnic::channel {

// Names the page's file.
inline constexpr const char* kClockVariable = "FAUXNIC_CLOCK";
inline constexpr int64_t kNeverPs = INT64_MAX;

// By this each side gets the other's attention. It needs no descriptor, which a program could
// close; a stray one is ignored; and debuggers pass it on in silence.
inline constexpr int kSummons = SIGURG;

// The thread leaves kRunning, and the fabric brings it back.
enum class ThreadState : uint32_t {
  kFree,
  kRunning,  // Or blocked where only /proc can tell.
  // These run too, but mustn't be probed.
  kStepped,
  kTransferring,  // A signal would cut its system call short.
  // A summons is on its way,
  kProbed,   // to find out whether the thread spins on memory;
  kExpired,  // or to end the system call that it sleeps in.
  kSleeping,
  // In these it waits on this word, so nothing but the fabric wakes it.
  kPaying,  // For the model to reach `ready_ps`.
  kPolling,
  kSpinning,
};

constexpr bool IsParked(ThreadState state) { return state >= ThreadState::kPaying; }

struct alignas(abi::kCacheLine) ThreadSlot {
  static constexpr int64_t kUndecided = -1;

  std::atomic<int32_t> tid;  // Setting it claims the slot.
  int32_t pid;
  uint32_t host;
  std::atomic<ThreadState> state;
  std::atomic<uint32_t> calls;  // Into the library. They show that it isn't spinning on memory.
  std::atomic<bool> in_futex;
  std::atomic<bool> after_verbs;  // Its last call was a post or a poll.
  std::atomic<bool> has_spun;     // On memory, ever.

  // These describe a wait.
  bool reads_clock;  // It may be polling until some time.
  bool has_news;     // The fabric's answer: a completion or a write has reached its process.
  int64_t ready_ps;  // Its own time.
  int64_t idle_since_ps;
  std::atomic<int64_t> due_ps;  // The fabric decides that for a thread that polls or spins.
};
static_assert(sizeof(ThreadSlot) == abi::kCacheLine);

struct HostCosts {
  int64_t doorbell_ps;
  int64_t post_ps;
  int64_t poll_ps;
  int64_t wakeup_ps;
  int64_t command_ps;
};

struct ClockPage {
  static constexpr size_t kMaxThreads = 4096;

  std::span<ThreadSlot> used_slots() {
    return std::span(slots).first(std::min<size_t>(slots_used.load(), kMaxThreads));
  }

  // A tick between two readings mustn't set a clock apart from its coarse form.
  void AlignCoarseClocks() {
    origins_ns[CLOCK_REALTIME_COARSE] = origins_ns[CLOCK_REALTIME];
    origins_ns[CLOCK_MONOTONIC_COARSE] = origins_ns[CLOCK_MONOTONIC];
  }

  uint32_t version;
  std::atomic<int32_t> fabric_pid;
  HostCosts costs;
  // What each clock showed at model time 0. They are round, so that rounding is repeatable.
  std::array<int64_t, CLOCK_TAI + 1> origins_ns;
  uint64_t counter_lead;  // Of the time-stamp counter over CLOCK_MONOTONIC's nanoseconds.

  alignas(abi::kCacheLine) std::atomic<int64_t> now_ps;
  // On the real CLOCK_MONOTONIC, or 0. From then on the clocks go on at the wall's pace.
  std::atomic<int64_t> ended_at_ns;

  alignas(abi::kCacheLine) std::atomic<uint32_t> waits_begun;
  std::atomic<bool> fabric_asleep;  // Whoever begins a wait must then summon it.
  std::atomic<bool> acted;          // Some thread has done what a polling one may be waiting for.
  std::atomic<uint32_t> slots_used;

  // A recorder's stamps: the latest that any has had, and the latest that others may know of.
  alignas(abi::kCacheLine) std::atomic<int64_t> latest_stamp_ns;
  std::atomic<int64_t> shared_stamp_ns;

  std::array<ThreadSlot, kMaxThreads> slots;
};

// Stamps count from model time 0, and are never 0.
constexpr int64_t StampAt(int64_t time_ps) { return (time_ps / 1000) + 1; }

// Returns the new value.
template <typename T>
T RaiseTo(std::atomic<T>& value, T least) {
  T seen = value.load();
  while (seen < least && !value.compare_exchange_weak(seen, least)) {
  }
  return std::max(seen, least);
}

}  // namespace fauxnic::channel
