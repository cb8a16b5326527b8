#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/event_queue.h"
#include "core/units.h"

namespace fauxnic {

// The world outside the model: what feeds it, and how far it may run.
class Stimulus {
 public:
  virtual ~Stimulus() = default;

  // Applies the inputs that are due at the model's present time, waiting for some if there is
  // nothing else to do. Returns how far the model may then run, or nothing to end the simulation.
  virtual std::optional<Time> Step() = 0;
};

// A signal of a waveform file. Dots in its name make scopes.
struct Probe {
  std::string name;
  int bits = 0;
  std::function<uint64_t()> read;
};

struct HostingOptions {
  // Hands control back to the kernel at every instant that has an event, and never runs ahead.
  bool lock_step = false;
  std::string vcd_file;  // It must end in ".vcd".
  std::vector<Probe> probes;
};

// Runs the model inside the SystemC kernel until the stimulus ends it. A kernel event costs several
// times one of ours, so a single method runs ahead, as far as the stimulus and the next activity of
// any other module allow. SystemC can do this only once in a process.
void RunUnderSystemC(EventQueue& events, Stimulus& stimulus, const HostingOptions& options = {});

}  // namespace fauxnic
