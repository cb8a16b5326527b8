#include "verbs_shim/clock/spin_detector.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

namespace fauxnic::clock {
namespace {

using channel::ThreadState;

constexpr greg_t kTrapFlag = 0x100;
// Carry, parity, adjust, zero, sign and overflow.
constexpr greg_t kArithmeticFlags = 0x8d5;
// For each lap. That finds loops of up to half as many instructions.
constexpr uint32_t kMostSteps = 128;
// A count that never leaves memory shows only in the parity flag, whose sequence (Thue-Morse)
// repeats no stretch three times running.
constexpr uint32_t kEqualLaps = 3;
// Unoptimised code keeps its counters this near to the stack pointer.
constexpr size_t kStackSeen = 128;

struct Search {
  bool ever_begun = false;
  uint32_t calls = 0;
  uint32_t steps = 0;
  uint64_t remembered = 0;  // Renewed at doubling intervals, as in Brent's method.
  uint32_t laps = 0;        // Returns to that state.
  // Hashes of every state on the way, since a count may be in a register for one step alone.
  uint64_t this_lap = 0;
  uint64_t last_lap = 0;
};

constinit thread_local Search search;

uint64_t Absorb(uint64_t hash, const void* start, size_t size) {
  for (size_t offset = 0; offset < size; offset += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, static_cast<const std::byte*>(start) + offset, sizeof(word));
    hash = std::rotl((hash ^ word) * 0x9e3779b97f4a7c15, 29);
  }
  return hash;
}

uint64_t HashOfState(const mcontext_t& machine) {
  const greg_t flags = machine.gregs[REG_EFL] & kArithmeticFlags;
  uint64_t hash = Absorb(0, &flags, sizeof(flags));
  hash = Absorb(hash, machine.gregs, (REG_RIP + 1) * sizeof(greg_t));
  hash = Absorb(hash, machine.fpregs->_st, sizeof(machine.fpregs->_st));
  hash = Absorb(hash, machine.fpregs->_xmm, sizeof(machine.fpregs->_xmm));
  // A coroutine's stack may end with the page.
  const auto top = static_cast<uint64_t>(machine.gregs[REG_RSP]);
  const uint64_t above = std::min<uint64_t>(kStackSeen, -top % 4096);
  return Absorb(hash, reinterpret_cast<const void*>(top - kStackSeen), kStackSeen + above);
}

// A new thread or program would inherit the trap flag.
bool IsAtSystemCall(const mcontext_t& machine) {
  const auto* const code = reinterpret_cast<const uint8_t*>(machine.gregs[REG_RIP]);
  return code[0] == 0x0f && code[1] == 0x05;
}

enum class Verdict : uint8_t { kUndecided, kComputes, kSpins };

Verdict Follow(uint64_t state) {
  if (++search.steps > kMostSteps) return Verdict::kComputes;
  search.this_lap = Absorb(search.this_lap, &state, sizeof(state));
  if (state == search.remembered) {
    if (search.laps > 0 && search.this_lap != search.last_lap) return Verdict::kComputes;
    search.last_lap = std::exchange(search.this_lap, 0);
    search.steps = 0;
    return ++search.laps == kEqualLaps ? Verdict::kSpins : Verdict::kUndecided;
  }
  if (search.laps == 0 && search.steps >= 8 && std::has_single_bit(search.steps)) {
    search.remembered = state;
    search.this_lap = 0;
  }
  return Verdict::kUndecided;
}

void EndStepping(ThreadTime& thread, mcontext_t& machine) {
  machine.gregs[REG_EFL] &= ~kTrapFlag;
  thread.Change(ThreadState::kStepped, ThreadState::kRunning);
}

}  // namespace

void BeginStepping(ThreadTime& thread, ucontext_t& context) {
  mcontext_t& machine = context.uc_mcontext;
  search = {.ever_begun = true, .calls = thread.slot().calls, .remembered = HashOfState(machine)};
  machine.gregs[REG_EFL] |= kTrapFlag;
  if (IsAtSystemCall(machine)) EndStepping(thread, machine);
}

bool TakeStep(ucontext_t& context) {
  ThreadTime* const thread = ThreadTime::IfJoined();
  if (thread == nullptr || !search.ever_begun) return false;
  mcontext_t& machine = context.uc_mcontext;
  if (thread->slot().state != ThreadState::kStepped || thread->slot().calls != search.calls ||
      IsAtSystemCall(machine)) {
    EndStepping(*thread, machine);
    return true;
  }
  const Verdict verdict = Follow(HashOfState(machine));
  if (verdict != Verdict::kUndecided) EndStepping(*thread, machine);
  if (verdict == Verdict::kSpins) thread->AwaitChangeOfMemory();
  return true;
}

}  // namespace fauxnic::clock
