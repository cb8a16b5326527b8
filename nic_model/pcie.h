#pragma once

#include <cstdint>
#include <optional>

#include "core/event_queue.h"
#include "core/units.h"
#include "nic_model/profile.h"
#include "nic_model/resources.h"

namespace fauxnic {

// What the link carries in each direction, after its encoding and its own acknowledgements.
Rate LinkRateOf(const Profile::Pcie& pcie);
// What that leaves for the payload of back-to-back writes of this size.
Rate WriteRateOf(const Profile::Pcie& pcie, uint32_t size);

// The link between the NIC and its host. Each call starts a transfer, and returns how long it takes
// from now, waiting included.
class Pcie {
 public:
  Pcie(const EventQueue& events, const Profile::Pcie& settings);

  // Of host memory, until the last byte is in the NIC.
  Time Read(uint64_t bytes) { return present() ? TimeRead(bytes) : Time::zero(); }
  // To host memory, until the last byte has left the NIC. It lands write_latency() later.
  Time Write(uint64_t bytes) { return present() ? TimeWrite(bytes) : Time::zero(); }
  // From the processor, until the last byte is in the NIC.
  Time Push(uint64_t bytes) { return present() ? TimePush(bytes) : Time::zero(); }

  // Holds both directions to a rate, or with none gives them back their own.
  void Throttle(std::optional<Rate> rate);

  Time read_backlog() const { return from_host_.Backlog(events_.now()); }
  Time read_latency() const { return present() ? settings_.read_latency : Time::zero(); }
  Time write_latency() const { return present() ? settings_.write_latency : Time::zero(); }
  uint64_t push_limit() const { return settings_.push_limit; }

 private:
  bool present() const { return byte_time_ != 0; }
  Time TimeRead(uint64_t bytes);
  Time TimeWrite(uint64_t bytes);
  Time TimePush(uint64_t bytes);
  Time OnWire(uint64_t bytes) const;

  uint64_t byte_time_ = 0;  // In 1/65,536 ps.
  const EventQueue& events_;
  const Profile::Pcie& settings_;
  Server to_host_;
  Server from_host_;
  Slots reads_;
};

}  // namespace fauxnic
