#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "sim/replay/step.h"

namespace fauxnic::replay {

// Sets the completions that a replay has had against those of its trace.
class Matcher {
 public:
  struct Difference {
    std::string how;
    trace::Completion replayed;
  };
  struct Verdict {
    bool has_come = false;
    std::unique_ptr<Difference> difference = {};
  };

  // A datagram's completion names its sender by number, which the replay has changed.
  void NoteSender(uint32_t recorded, uint32_t replayed) { senders_[recorded].insert(replayed); }

  // Takes the completion that the step's stands for, if that has come.
  Verdict Take(const Step& step) const;
  // A jetty's may come in any order, so none is wrong while another may yet come. Once none will,
  // this gives the likeliest to be the step's.
  std::optional<Difference> Nearest(const Step& step) const;

 private:
  // Whether it could be what the step's has become.
  bool StandsFor(const trace::Completion& replayed, const Step& step) const;
  Verdict TakeInAnyOrder(const Step& step) const;

  std::map<uint32_t, std::set<uint32_t>> senders_;
};

}  // namespace fauxnic::replay
