#pragma once

#include <cstdint>
#include <optional>

#include "core/units.h"
#include "nic_model/abi/doorbells.h"
#include "verbs_shim/driver/context.h"

namespace fauxnic::driver {

// The fabric's side of a context page. Doorbells are first seen and later rung, so that the model
// can advance to their time in between.
class DoorbellReader {
 public:
  DoorbellReader(abi::ContextPage& page, Context& context) : page_(page), context_(context) {}

  bool HasUnseen() const { return page_.doorbells_rung.load() != seen_; }

  // Returns the time that the newest doorbell claims, if there are new ones.
  std::optional<Time> See();
  void RingSeen(Time now) { Ring(now, kNever); }
  // Only those whose time has come. Returns that of the next.
  Time RingDue(Time now) { return Ring(now, now); }
  Time last_rung_at() const { return last_rung_at_; }

  // Whether it has rung before, the last time on a processor other than ours.
  bool RingsFromElsewhere() const;

  // The program has written nonsense to the page.
  bool corrupt() const { return corrupt_; }

  void WakeParkedThreads();

 private:
  Time Ring(Time now, Time until);

  abi::ContextPage& page_;
  Context& context_;
  uint64_t taken_ = 0;
  uint64_t seen_ = 0;
  Time last_rung_at_{};
  bool corrupt_ = false;
};

}  // namespace fauxnic::driver
