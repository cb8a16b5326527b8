#pragma once

#include <cstdint>

// The Ethernet interface of the device's port, which the shim and the driver must describe alike.
namespace fauxnic::channel::netdev {

inline constexpr const char* kName = "fauxeth0";
inline constexpr const char* kFolder = "/sys/class/net/fauxeth0/";
// Beyond those of a machine's own interfaces, yet within the 16 signed bits that Open MPI keeps.
inline constexpr int kIndex = 32000;
inline constexpr uint32_t kMtu = 9000;  // Room for a packet of any RoCE MTU.

}  // namespace fauxnic::channel::netdev
