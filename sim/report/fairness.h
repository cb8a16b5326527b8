#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "core/units.h"
#include "sim/report/timeline_recorder.h"

namespace fauxnic {

// Jain's index of the goodput of flows that ran at the same time, as docs/results.md defines it.
// Its arguments must outlive it.
class Fairness {
 public:
  Fairness(std::span<const Sample> samples, std::span<const Lifetime> flows);

  std::vector<std::optional<double>> OfEachSample() const;
  std::optional<double> After(Time warmup) const;

 private:
  // The flows that ran in one sample.
  struct Crowd {
    int flows = 0;
    double flow_ns = 0;    // Their time in it, added up.
    bool changed = false;  // One started or ended.
  };

  void CountCrowds(std::span<const Lifetime> flows);
  std::optional<double> IndexOf(const Sample& sample, const Crowd& crowd) const;

  std::span<const Sample> samples_;
  std::vector<Crowd> crowds_;
  std::vector<const Lifetime*> flows_by_serial_;
};

}  // namespace fauxnic
