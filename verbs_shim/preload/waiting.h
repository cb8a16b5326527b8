#pragma once

#include <atomic>
#include <cstdint>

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

}  // namespace fauxnic::shim
