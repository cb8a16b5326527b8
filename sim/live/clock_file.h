#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include <absl/status/statusor.h>

#include "nic_model/profile.h"
#include "verbs_shim/channel/clock_page.h"
#include "verbs_shim/channel/mapping.h"

namespace fauxnic {

// The page of a virtual clock. The keeper makes it, and its fabric inherits it.
class ClockFile {
 public:
  static absl::StatusOr<std::unique_ptr<ClockFile>> Create(const Profile::Host& costs);
  ClockFile(UniqueFd file, Mapping memory);

  channel::ClockPage& page() const { return *reinterpret_cast<channel::ClockPage*>(memory_.get()); }
  // By which programs open it, for as long as its maker lives.
  std::string path() const;
  pid_t maker() const { return maker_; }

  // Ends every wait, and lets the programs' clocks go on at the wall's pace.
  void End() const;

 private:
  UniqueFd file_;
  Mapping memory_;
  pid_t maker_;
  UniqueFd first_second_;
};

// Brings a thread back to kRunning, unless it has left `state` meanwhile.
void Release(channel::ThreadSlot& slot, channel::ThreadState state);
// Has a running thread find out whether it spins on memory.
void StartProbing(channel::ThreadSlot& slot);

}  // namespace fauxnic
