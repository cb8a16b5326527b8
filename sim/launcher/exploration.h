#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace fauxnic {

struct Exploration {
  uint64_t first_seed = 1;
  uint64_t seeds = 1;
  // Is the whole of a run, in a process of its own. It returns the exit status.
  std::function<int(uint64_t seed)> run;
  std::function<std::vector<std::string>(uint64_t seed)> command_to_repeat;
};

// Runs each seed in turn until one fails. Returns the exit status, or dies as that run did.
int Explore(const Exploration& exploration);

}  // namespace fauxnic
