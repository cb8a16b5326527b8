#include "sim/replay/hardware_replay.h"

#include <chrono>
#include <thread>

#include "core/status_macros.h"
#include "sim/replay/hardware_target.h"
#include "sim/replay/player.h"

namespace fauxnic::replay {

absl::StatusOr<HardwareOutcome> ReplayOnHardware(const Survey& survey, const Options& options) {
  FAUXNIC_RETURN_IF_ERROR(survey.fit_for_hardware);
  FAUXNIC_ASSIGN_OR_RETURN(const auto target, HardwareTarget::Open());
  HardwareOutcome outcome = {.device = target->name()};
  EventQueue events;
  Player player(survey, options, events, *target);
  player.on_step = [&](const Step& step) {
    if (step.record.As<trace::Completion>() != nullptr) ++outcome.completions;
  };

  const auto start = std::chrono::steady_clock::now();
  while (!player.ended()) {
    events.RunUntil(std::chrono::steady_clock::now() - start);
    FAUXNIC_ASSIGN_OR_RETURN(const bool busy, target->Poll());
    // A software device needs the processor too.
    if (!busy) std::this_thread::yield();
  }
  outcome.time = player.ended_at();
  outcome.divergence = player.divergence();
  return outcome;
}

}  // namespace fauxnic::replay
