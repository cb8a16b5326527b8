#pragma once

#include <cstdint>

#include <absl/status/status.h>

#include "sim/replay/step.h"

namespace fauxnic::replay {

// What a trace is replayed on: the model, or a real device.
class Target {
 public:
  // A target may call these from within its own calls.
  class Listener {
   public:
    virtual ~Listener() = default;

    virtual void OnCompletion(Node& qp, bool receive, const Arrived& arrived) = 0;
    // It has changed a queue pair's Progress.
    virtual void OnProgress(Progress& progress) = 0;
    // The message of a line with Step::srq has found no receive there. A real device doesn't say.
    virtual void OnRefusal(const Node& sender, uint64_t line, uint64_t srq) = 0;
  };

  // What a program spends at the least, where the trace's own times don't apply.
  struct Costs {
    Time doorbell{};
    Time post{};
    Time poll{};
  };

  virtual ~Target() = default;

  void set_listener(Listener& listener) { listener_ = &listener; }

  // Makes or changes the step's subject. Dropping a node's resource destroys it.
  virtual absl::Status Call(const Step& step) = 0;
  virtual absl::Status PostReceive(const Step& step) = 0;
  // The request may wait for the next Ring.
  virtual absl::Status PostSend(const Step& step) = 0;
  virtual void Ring(Node& qp) = 0;

  // Until its next reset, loses the queue pair's requests, or else only the answers to them.
  virtual void Sever(Node& qp, bool only_answers) = 0;

  virtual Costs costs() const = 0;
  // Changes whenever data moves.
  virtual uint64_t activity() const = 0;

 protected:
  Listener& listener() const { return *listener_; }

 private:
  Listener* listener_ = nullptr;
};

}  // namespace fauxnic::replay
