#pragma once

#include <string_view>

// The paths that both the shim and the driver must know.
namespace fauxnic::channel {

// A memfd that stands for a file is named with this and its path.
inline constexpr std::string_view kMemfdPrefix = "fauxnic:";

inline constexpr std::string_view kDeviceFile = "/dev/infiniband/uverbs0";
inline constexpr std::string_view kDeviceFolder = "/sys/class/infiniband/faux0/device";

// On EFA that folder, and the `driver` in it, are links to these. The PCI domain is made up.
inline constexpr const char* kPciFolder = "/sys/devices/pcifa00:00/fa00:00:06.0";
inline constexpr const char* kDriverFolder = "/sys/bus/pci/drivers/efa";

// Where a cloud machine shows its instance's id.
inline constexpr const char* kAssetTagFile = "/sys/devices/virtual/dmi/id/board_asset_tag";

}  // namespace fauxnic::channel
