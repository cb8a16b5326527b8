#pragma once

#include <cstdint>
#include <vector>

namespace fauxnic {
class Nic;
}  // namespace fauxnic

namespace fauxnic::driver {

struct PortCounter {
  const char* path;  // Within the port's folder in sysfs.
  uint64_t value;
};

// Those of the InfiniBand specification, and those of mlx5's that the model has an event for.
std::vector<PortCounter> ReadPortCounters(const Nic& nic);

}  // namespace fauxnic::driver
