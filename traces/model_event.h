#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "traces/objects.h"

namespace fauxnic::trace {

// Something that only the model can see, described as in objects.h. A replay passes over it.
struct ModelEvent {
  static constexpr std::string_view kOp = "model";
  static void Describe(auto& visitor) {
    visitor.Required("event", &ModelEvent::event);
    visitor.MayUse("qp", &ModelEvent::qp, Kind::kQp);
  }

  std::string event = {};
  Handle qp = kNoHandle;
};

}  // namespace fauxnic::trace
