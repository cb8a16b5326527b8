#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include <absl/status/statusor.h>

#include "core/observer.h"

namespace fauxnic {

// For a live fabric: an observer that sends the model's events to the collector at `address`, as a
// recorded thread does its calls. `origin_ns` gives the instant that model time 0 corresponds to at
// present, which moves on whenever the model falls behind.
absl::StatusOr<std::unique_ptr<Observer>> FeedModelEvents(const std::string& address,
                                                          std::function<int64_t()> origin_ns);

}  // namespace fauxnic
