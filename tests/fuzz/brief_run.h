#pragma once

#include "core/simulation.h"
#include "sim/scenario/scenario.h"
#include "tests/fuzz/target.h"

namespace fauxnic::fuzz {

// Halts the model once it has done enough for one input, however much that asks for.
class Budget final : private Observer {
 public:
  explicit Budget(Simulation& simulation);
  ~Budget() override;
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;

  bool spent() const { return left_ <= 0; }
  void Spend();
  // Runs the events of the next `span`, or those that it can afford.
  void RunFor(Time span);

  bool saw_failure() const { return saw_failure_; }

 private:
  using Observer::On;
  void On(Time /*now*/, const event::PacketSent& /*event*/) override { Spend(); }
  void On(Time /*now*/, const event::SendCompleted& event) override;

  Simulation& simulation_;
  int left_ = 600;
  bool saw_failure_ = false;
};

// Runs the start of a scenario, and reports on it. It is taken unless that goes badly.
Fate RunBriefly(const Scenario& scenario);

}  // namespace fauxnic::fuzz
