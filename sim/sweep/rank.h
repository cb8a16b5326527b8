#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace fauxnic {

// This process among those that mpirun or srun started. Nothing counts on how many they are, or on
// all of them running the same sweep.
struct Rank {
  static Rank OfThisProcess();

  bool leads() const { return number.value_or(0) == 0; }

  std::optional<uint64_t> number;  // None without a launcher.
  // Those that it may run on. A core has the same name for all ranks, and no other machine's has
  // it.
  std::vector<std::string> cores;
  size_t share_of_cores = 1;  // Of its machine's.
};

}  // namespace fauxnic
