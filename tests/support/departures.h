#pragma once

#include <vector>

#include "tests/support/verbs_peer.h"

// For verbs tests that measure in model time.
namespace fauxnic::test {

// Queues signalled requests with one doorbell, so that the machine's speed can't starve the NIC.
void PostAtOnce(const Peer& peer, ibv_wr_opcode opcode, size_t count, uint32_t length);

struct Departure {
  double seconds = 0;  // Of model time.
  uint32_t wire_bytes = 0;
};
using Departures = std::vector<Departure>;

// The data packets of a connected peer, from VerbsTest's capture. It waits for `count`.
Departures DeparturesOf(const Peer& sender, size_t count);

// In bits per second, from the start of one packet to that of another.
double RateBetween(const Departures& packets, size_t first, size_t last);
// The same of the second half, which leaves out what a bucket held at the start.
double SteadyRate(const Departures& packets);

}  // namespace fauxnic::test
