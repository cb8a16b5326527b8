#include "sim/launcher/interruptions.h"

#include <cstddef>

namespace fauxnic {
namespace {

volatile std::sig_atomic_t interrupted = 0;

}  // namespace

Interruptions::Interruptions() {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { interrupted = 1; };
  action.sa_flags = SA_RESTART;
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &action, &actions_before_[i]);
}

Interruptions::~Interruptions() {
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &actions_before_[i], nullptr);
}

bool Interruptions::came() { return interrupted != 0; }

}  // namespace fauxnic
