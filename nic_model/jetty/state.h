#pragma once

#include <cstdint>

namespace fauxnic {

// The numbers are those of `urma_jetty_state`. A JFR is never suspended.
enum class JettyState : uint8_t { kReset, kReady, kSuspended, kError };

}  // namespace fauxnic
