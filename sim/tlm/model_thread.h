#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <utility>

#include <systemc>

#include "core/event_queue.h"
#include "core/units.h"

namespace fauxnic::systemc {

// The kernel's resolution must be a picosecond, like ours.
inline Time KernelTime() { return Time(sc_core::sc_time_stamp().value()); }
inline sc_core::sc_time ToSystemC(Time span) { return sc_core::sc_time::from_value(span.count()); }

// Runs a model in a SystemC thread, which alone touches it.
//
// The model's clock may be ahead of the kernel's while no other process can tell, and falls behind
// while a DMA target waits. So inputs are queued with their times, and outputs call AwaitKernel.
class ModelThread {
 public:
  // At one instant the model's own events come first, and then inputs in this order. The order in
  // which the kernel runs processes therefore doesn't matter.
  enum class Source : uint8_t { kRegisters, kEthernet };

  // Call it while a module is being constructed. `run_ahead` is as in NicModule::Options.
  ModelThread(EventQueue& events, const sc_core::sc_time& run_ahead);

  // Any process may call this, and it never waits.
  void Submit(Time at, Source source, std::function<void()> input);

  // Lets the kernel catch up with the model. Only the model may call this.
  void AwaitKernel() const;

 private:
  [[noreturn]] void Run();
  Time NextTime() const;
  bool MayRun(Time time) const;
  void SleepUntil(Time time);

  EventQueue& events_;
  uint64_t run_ahead_ps_;
  std::multimap<std::pair<Time, Source>, std::function<void()>> inputs_;
  sc_core::sc_event wake_;
};

}  // namespace fauxnic::systemc
