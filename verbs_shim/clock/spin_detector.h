#pragma once

#include <ucontext.h>

#include "verbs_shim/clock/thread_time.h"

// Tells a thread that spins on memory from one that computes, by single steps. If it goes round and
// round through the very same states, only somebody else's write can get it further, and so it
// waits for one. How long it had been running doesn't matter, which keeps a run repeatable.
namespace fauxnic::clock {

// From the handler of the fabric's summons.
void BeginStepping(ThreadTime& thread, ucontext_t& context);

// From that of SIGTRAP. Returns false if the step is none of ours.
bool TakeStep(ucontext_t& context);

}  // namespace fauxnic::clock
