#pragma once

#include <cstdint>
#include <optional>

#include "core/units.h"

namespace fauxnic {

// Absent means unlimited.
struct Allowance {
  std::optional<Rate> rate;
  std::optional<uint64_t> window_bytes;
};

// Decides how fast one flow may send. The pacer enforces the rate, and the requester the window.
class CongestionControl {
 public:
  virtual ~CongestionControl() = default;

  virtual Allowance allowance() const = 0;
  virtual void OnSent(Time /*now*/, uint32_t /*wire_bytes*/) {}
  virtual void OnAcknowledged(Time /*now*/, uint64_t /*packets*/) {}
};

class NoCongestionControl final : public CongestionControl {
 public:
  Allowance allowance() const override { return {}; }
};

}  // namespace fauxnic
