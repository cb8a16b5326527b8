#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include <fauxnic/units.h>

namespace fauxnic {

// A flow as its scheduler sees it. The pacer changes nothing in it from Add until Pick or Remove.
struct ScheduledFlow {
  // What its largest packet takes at its rate.
  Time packet_time() const { return rate ? rate->TimeFor(largest_packet) : Time::zero(); }

  Time due{};                // Its rate lets the next packet go from then on. It may have passed.
  std::optional<Rate> rate;  // The lower of its limit and what congestion control allows.
  Time catch_up{};           // How much of a wait its limit lets it make up for.
  uint32_t burst = 0;        // In bytes, if its limit asks for one.
  uint32_t largest_packet = 0;  // So far, on the wire.
  uint64_t bytes_sent = 0;
  uint64_t ticket = 0;  // The scheduler's own, for finding it again.
};

// Chooses which flow gives the next packet. A NIC has one for each priority of each group.
class Scheduler {
 public:
  struct Context {
    Rate port_rate;
    Time cycle;  // Zero on a NIC that charges nothing for scheduling.
  };

  struct Cost {
    uint32_t cycles_per_decision = 0;  // The NIC makes one decision at a time.
    uint64_t state_bytes = 0;
  };

  // How much of the time that a flow didn't use it may make up for, by sending sooner.
  struct Leeway {
    Time after_idling{};   // It had nothing to send.
    Time after_waiting{};  // It was picked after it was due.
  };

  virtual ~Scheduler() = default;

  // The flow may have a packet. After each that it gives, it is added again.
  virtual void Add(Time now, ScheduledFlow& flow) = 0;
  virtual void Remove(ScheduledFlow& flow) = 0;

  // Takes a flow out. It may return null only if next_pick() is then later than now.
  virtual ScheduledFlow* Pick(Time now) = 0;
  // Pick gives nothing before this; kNever if there is no flow.
  virtual Time next_pick() const = 0;

  // What this would take in hardware, with the flows that it holds now.
  virtual Cost cost() const = 0;

  virtual Leeway LeewayOf(const ScheduledFlow& flow) const {
    return {.after_idling = {}, .after_waiting = std::max(flow.packet_time(), flow.catch_up)};
  }

  // A guess at the flow that is `decisions` after the next, or null. It changes no result, but
  // with thousands of flows it lets the simulator fetch their memory in time.
  virtual const ScheduledFlow* Upcoming(uint32_t /*decisions*/) const { return nullptr; }

  // One that pays no heed to `due` says so, and then limits and congestion control are refused.
  virtual bool holds_rates() const { return true; }
};

}  // namespace fauxnic
