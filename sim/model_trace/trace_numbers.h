#pragma once

#include <cstdint>

#include "traces/objects.h"

namespace fauxnic {

// What all who write to one trace take their handles and their process numbers from.
struct TraceNumbers {
  trace::Handle last_handle = 0;
  uint32_t processes = 0;
};

}  // namespace fauxnic
