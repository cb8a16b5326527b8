#pragma once

#include <atomic>
#include <cstdint>

#include "verbs_shim/channel/clock_page.h"

namespace fauxnic::shim {

class Context;

// The one place where a program waits for the fabric: an empty poll, or a full doorbell ring.
//
// A NIC is a processor of its own, but the fabric needs one of the machine's, so a thread that
// spins must give way. This returns once `position` has moved on from `seen`, and often sooner: at
// once if the thread seems to have other work, and otherwise within about 100 us, or 5 ms on a
// crowded machine.
void Wait(Context& context, const std::atomic<uint64_t>& position, uint64_t seen);

// The thread has posted or polled something, so it isn't spinning.
void NoteProgress();

// On the virtual clock, a call takes what the profile says. This notes progress too, and returns
// the picoseconds spent.
int64_t Spend(int64_t channel::HostCosts::* cost, uint64_t times = 1);
// The same for a call that acts on the model at once, and so lets it catch up.
void TakeTurn(int64_t channel::HostCosts::* cost = nullptr);

}  // namespace fauxnic::shim
