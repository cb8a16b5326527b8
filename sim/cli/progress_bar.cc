#include "sim/cli/progress_bar.h"

#include <unistd.h>

#include <iostream>
#include <string>

#include <absl/strings/str_format.h>

#include "sim/report/summary.h"

namespace fauxnic {
namespace {

constexpr int kWidth = 30;
constexpr const char* kClearLine = "\r\033[K";

}  // namespace

ProgressBar::ProgressBar() : wanted_(isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (shown_) std::cerr << kClearLine;
}

void ProgressBar::Show(double done, Time model_time) {
  if (!wanted_ || Clock::now() < next_) return;
  next_ = Clock::now() + kInterval;
  shown_ = true;
  std::cerr << absl::StrFormat("%s[%-*s] %3d%%  %s simulated", kClearLine, kWidth,
                               std::string(static_cast<size_t>(done * kWidth), '#'),
                               static_cast<int>(done * 100), Readable(model_time));
}

}  // namespace fauxnic
