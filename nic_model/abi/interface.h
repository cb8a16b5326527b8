#pragma once

#include <cstdint>

namespace fauxnic {

// What programs drive a NIC through.
enum class Interface : uint32_t { kVerbs, kEfa, kUrma };

}  // namespace fauxnic
