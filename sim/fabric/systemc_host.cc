#include "sim/fabric/systemc_host.h"

#include <algorithm>
#include <exception>
#include <iostream>
#include <memory>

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

  ModelHost(const sc_core::sc_module_name& name, EventQueue& events, Stimulus& stimulus,
            const HostingOptions& options)
      : sc_module(name),
        events_(events),
        stimulus_(stimulus),
        options_(options),
        signals_(options.probes.size()) {
    SC_METHOD(AdvanceOrStop);
  }

  void RethrowFailure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

  void TraceTo(sc_core::sc_trace_file* file) const {
    for (size_t i = 0; i < signals_.size(); ++i) {
      sc_core::sc_trace(file, signals_[i], options_.probes[i].name, options_.probes[i].bits);
    }
  }

 private:
  // The kernel would bury an exception, as from a plug-in, in a report about its own source.
  void AdvanceOrStop() {
    try {
      Advance();
    } catch (...) {
      failure_ = std::current_exception();
      sc_core::sc_pause();
    }
  }

  // The kernel has caught up with the model whenever this is called.
  void Advance() {
    for (size_t i = 0; i < signals_.size(); ++i) signals_[i] = options_.probes[i].read();
    const Time start = events_.now();
    const Time foreign = FromSystemC(sc_core::sc_time_to_pending_activity());
    // With nobody else to wake or to tell, a return to the kernel would only cost time.
    const bool alone = !sc_core::sc_pending_activity() && signals_.empty() && !options_.lock_step;
    do {
      const std::optional<Time> horizon = stimulus_.Step();
      if (!horizon) {
        sc_core::sc_pause();
        return;
      }
      const Time end = start + std::min(*horizon - start, foreign);
      events_.RunUntil(options_.lock_step ? std::min(end, events_.next_time()) : end);
    } while (alone);
    next_trigger(sc_core::sc_time::from_value((events_.now() - start).count()));
  }

  EventQueue& events_;
  Stimulus& stimulus_;
  const HostingOptions& options_;
  std::vector<sc_dt::uint64> signals_;
  std::exception_ptr failure_;
};

// Standard output belongs to the user's command, and is where SystemC would print.
void ReportOnStderr(const sc_core::sc_report& report, const sc_core::sc_actions& actions) {
  if ((actions & sc_core::SC_DISPLAY) != 0) std::cerr << "fauxnic: " << report.what() << '\n';
  sc_core::sc_report_handler::default_handler(report, actions & ~sc_core::SC_DISPLAY);
}

}  // namespace

void RunUnderSystemC(EventQueue& events, Stimulus& stimulus, const HostingOptions& options) {
  sc_core::sc_report_handler::set_handler(ReportOnStderr);
  sc_core::sc_report_handler::set_actions(sc_core::SC_INFO, sc_core::SC_DO_NOTHING);
  ModelHost host(  // NOLINT(misc-const-correctness): the kernel runs it.
      "fauxnic", events, stimulus, options);
  std::unique_ptr<sc_core::sc_trace_file, decltype(&sc_core::sc_close_vcd_trace_file)> waveforms(
      nullptr, sc_core::sc_close_vcd_trace_file);
  if (!options.vcd_file.empty()) {
    // SystemC adds the ending itself.
    const std::string stem = options.vcd_file.substr(0, options.vcd_file.rfind('.'));
    waveforms.reset(sc_core::sc_create_vcd_trace_file(stem.c_str()));
    host.TraceTo(waveforms.get());
  }
  sc_core::sc_start();
  host.RethrowFailure();
}

}  // namespace fauxnic

// The library refers to this, but only its own `main` calls it.
extern "C" __attribute__((weak)) int sc_main(int /*argc*/, char** /*argv*/) { return 1; }
