#include "sim/faults/variation.h"

#include <array>

#include "nic_model/abi/temper.h"

namespace fauxnic {
namespace {

// By Latitude::Lag. Only a store's can delay an acknowledgement, so it stays below the timeouts
// that programs choose.
constexpr std::array<Time, 5> kLongestLags = {100us, 1ms, 1ms, 20us, 100us};
constexpr std::array<Time, 4> kBatches = {0us, 0us, 2us, 30us};

}  // namespace

Variation::Variation(Simulation& simulation)
    : simulation_(simulation),
      random_(simulation.seed, "variation"),
      temper_bits_(random_.Next()),
      batch_(kBatches[random_.Below(kBatches.size())]),
      most_passed_(random_.Chance(0.5) ? 3 : 0) {
  simulation.latitude = this;
}

Time Variation::LagOf(Lag what, uint64_t where, Time now) {
  const auto kind = static_cast<size_t>(what);
  const abi::Temper temper(Mix(Mix(temper_bits_, kind), where), kLongestLags[kind].count());
  const Time lag(temper.LagPs(random_.Next()));
  if (what != Lag::kCompletion || batch_ == Time::zero()) return lag;
  return lag + batch_ - ((now + lag) % batch_);
}

uint32_t Variation::ReceivesToPass() { return random_.Below(most_passed_ + 1); }

}  // namespace fauxnic
