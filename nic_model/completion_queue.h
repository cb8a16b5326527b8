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

  // Returns when the host can see it.
  Time Post(const Completion& completion, CompletionSource& source);

  // Writes now what is on its way for one queue pair, so that nothing refers to it later.
  void Expedite(uint32_t qp);

  bool overrun() const { return overrun_; }

 private:
  struct Pending {
    Completion completion;
    CompletionSource* source = nullptr;
  };

  void Write(const Pending& pending);
  void Moderate(bool wanted);
  void Interrupt();

  Nic& nic_;
  CompletionRing& ring_;
  std::function<void()> notify_;
  AsyncEventHandler on_event_;
  DelayLine<Pending> pending_;
  Time newest_at_{};
  Timer interrupt_;         // Runs while one is held back,
  uint32_t held_back_ = 0;  // for this many completions so far.
  bool overrun_ = false;
};

}  // namespace fauxnic
