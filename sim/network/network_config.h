#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/units.h"

namespace fauxnic {

inline constexpr uint32_t kMaxHosts = 8192;
inline constexpr uint32_t kMaxSwitches = 4096;
inline constexpr uint32_t kMaxCables = 1 << 15;
inline constexpr Time kLongestDelay = 100ms;

enum class Shape : uint8_t { kPair, kStar, kLeafSpine, kFatTree, kHpccFile };
enum class Routing : uint8_t { kPerFlow, kSpray };

// Priority flow control. Its figures are for each priority of each input port.
struct PfcConfig {
  bool enabled = true;
  // Without a fixed threshold, an input may hold `alpha` times what is free in the shared buffer.
  std::optional<uint64_t> pause_above;
  std::optional<uint64_t> resume_below;
  double alpha = 0.125;
  std::optional<uint64_t> headroom;  // What the link needs, unless it is set.
};

// The chance of a mark rises from 0 to `probability` between the two queue lengths, and is 1 above.
struct EcnConfig {
  bool enabled = true;
  uint64_t min = 400'000;
  uint64_t max = 1'600'000;
  double probability = 0.2;
};

// docs/network.md describes each.
struct NetworkConfig {
  Shape shape = Shape::kStar;
  std::string file;
  uint32_t hosts = 1;
  uint32_t hosts_per_leaf = 16;
  std::optional<uint32_t> spines;
  Rate link_rate;
  std::optional<Rate> uplink_rate;
  Time link_delay = 25ns;
  Time switch_delay = 200ns;
  double loss = 0;
  Routing routing = Routing::kPerFlow;
  uint64_t buffer = uint64_t{32} << 20;
  PfcConfig pfc;
  EcnConfig ecn;
};

}  // namespace fauxnic
