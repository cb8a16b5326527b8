#pragma once

#include "sim/fabric/systemc_host.h"

namespace fauxnic {

// One that serves programs, and so goes on until it is told.
class StoppableStimulus : public Stimulus {
 public:
  void Stop() { stopping_ = true; }

 protected:
  bool stopping() const { return stopping_; }

 private:
  bool stopping_ = false;
};

}  // namespace fauxnic
