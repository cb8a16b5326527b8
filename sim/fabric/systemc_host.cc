#include "sim/fabric/systemc_host.h"

#include <algorithm>
#include <iostream>

#include <systemc>

namespace fauxnic {
namespace {

// SystemC's default resolution is a picosecond, like ours.
Time FromSystemC(const sc_core::sc_time& time) {
  return Time(std::min<uint64_t>(time.value(), kNever.count()));
}

class ModelHost final : public sc_core::sc_module {
 public:
  SC_HAS_PROCESS(ModelHost);

  ModelHost(const sc_core::sc_module_name& name, EventQueue& events, Stimulus& stimulus)
      : sc_module(name), events_(events), stimulus_(stimulus) {
    SC_METHOD(RunAhead);
  }

 private:
  void RunAhead() {
    const std::optional<Time> horizon = stimulus_.Step();
    if (!horizon) {
      sc_core::sc_pause();
      return;
    }
    const Time start = events_.now();
    const Time foreign = FromSystemC(sc_core::sc_time_to_pending_activity());
    events_.RunUntil(start + std::min(*horizon - start, foreign));
    next_trigger(sc_core::sc_time::from_value((events_.now() - start).count()));
  }

  EventQueue& events_;
  Stimulus& stimulus_;
};

// Standard output belongs to the user's command, and is where SystemC would print.
void ReportOnStderr(const sc_core::sc_report& report, const sc_core::sc_actions& actions) {
  if ((actions & sc_core::SC_DISPLAY) != 0) std::cerr << "fauxnic: " << report.what() << '\n';
  sc_core::sc_report_handler::default_handler(report, actions & ~sc_core::SC_DISPLAY);
}

}  // namespace

void RunUnderSystemC(EventQueue& events, Stimulus& stimulus) {
  sc_core::sc_report_handler::set_handler(ReportOnStderr);
  const ModelHost host("fauxnic", events, stimulus);
  sc_core::sc_start();
}

}  // namespace fauxnic

// The library refers to this, but only its own `main` calls it.
extern "C" __attribute__((weak)) int sc_main(int /*argc*/, char** /*argv*/) { return 1; }
