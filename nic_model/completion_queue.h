#pragma once

#include <cstdint>
#include <functional>

#include "core/delay_line.h"
#include "core/simulation.h"
#include "nic_model/async_event.h"
#include "nic_model/rings.h"

namespace fauxnic {

class Nic;

// A work queue, as its completion queue sees it.
class CompletionSource {
 public:
  virtual ~CompletionSource() = default;

  virtual void OnCompletionWritten(const Completion& completion) = 0;
  virtual void OnCompletionLost() = 0;
};

// Writes completions to the host, and interrupts it on request. An overrun breaks it for good.
class CompletionQueue {
 public:
  CompletionQueue(Nic& nic, CompletionRing& ring, std::function<void()> notify,
                  AsyncEventHandler on_event);

  void Post(const Completion& completion, CompletionSource& source);

  // Writes now what is on its way for one queue pair, so that nothing refers to it later.
  void Expedite(uint32_t qp);

 private:
  struct Pending {
    Completion completion;
    CompletionSource* source = nullptr;
  };

  void Write(const Pending& pending);

  Simulation& simulation_;
  Time latency_;
  CompletionRing& ring_;
  std::function<void()> notify_;
  AsyncEventHandler on_event_;
  DelayLine<Pending> pending_;
  bool overrun_ = false;
};

}  // namespace fauxnic
