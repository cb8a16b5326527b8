#pragma once

#include <urma_api.h>

#include <bit>

#include "core/address.h"

namespace fauxnic::urma {

// A host has one, which is its IPv4 address.
inline urma_eid_t EidOf(HostId host) {
  return std::bit_cast<urma_eid_t>(Ipv4AddressOf(host).bytes);
}

}  // namespace fauxnic::urma
