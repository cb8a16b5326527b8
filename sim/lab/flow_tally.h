#pragma once

#include <array>
#include <vector>

#include "sim/lab/figures.h"

namespace fauxnic {

// What a study needs of one flow in a result.
struct FlowFigures {
  bool finished = false;
  double bytes = 0;
  double messages = 0;
  double goodput_gbps = 0;
  Figure start_ns;
  Figure fct_ns;
  Figure slowdown;
  Figure limit_gbps;
  Figure rate_error;
  std::array<Figure, kDelayNames.size()> mean_delay_ns;
};

// Reduces a result's flows as they are read, and keeps only four numbers of each.
class FlowTally {
 public:
  void Add(const FlowFigures& flow);

  // Fills in all that comes from flows. Those that didn't finish went on until `end_ns`.
  void Finish(double warmup_ns, double end_ns, Figures& figures) &&;

 private:
  struct Transfer {
    double start_ns;
    double fct_ns;  // Negative if it didn't finish.
    double goodput_gbps;
  };
  struct Sized {
    double bytes = 0;
    std::vector<double> slowdowns;
  };

  Figure Goodput(double warmup_ns, double end_ns) const;

  uint64_t flows_ = 0;
  uint64_t finished_ = 0;
  std::vector<Transfer> transfers_;
  std::map<int, Sized> by_size_;
  std::map<int, LimitClass> by_limit_;
  double messages_ = 0;
  std::array<double, kDelayNames.size()> delay_ns_{};
};

}  // namespace fauxnic
