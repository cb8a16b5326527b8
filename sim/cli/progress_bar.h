#pragma once

#include <chrono>

#include "core/units.h"

namespace fauxnic {

// One line on standard error, if that is a terminal and the run is long enough to want one.
class ProgressBar {
 public:
  ProgressBar();
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void Show(double done, Time model_time);

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr auto kInterval = 200ms;

  bool wanted_;
  bool shown_ = false;
  Clock::time_point next_ = Clock::now() + kInterval;
};

}  // namespace fauxnic
