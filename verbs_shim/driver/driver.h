#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include "core/units.h"
#include "nic_model/abi/doorbells.h"
#include "verbs_shim/channel/mapping.h"
#include "verbs_shim/channel/unique_fd.h"
#include "verbs_shim/driver/reactor.h"

namespace fauxnic {
class Nic;
}  // namespace fauxnic

namespace fauxnic::driver {

class CmService;
struct Device;
class Listeners;
class Session;
class Oversight;
struct ThreadWait;

// Stands where the kernel would for live programs: it admits them, and gives them the NICs.
class Driver {
 public:
  static constexpr size_t kMaxProcesses = 256;
  // The least model time from a post to a later command of the same context.
  static constexpr Time kCommandLatency = 10us;

  // `nics` has host N's at index N. The process must ignore SIGPIPE.
  static absl::StatusOr<std::unique_ptr<Driver>> Create(Reactor& reactor, UniqueFd listener,
                                                        std::span<Nic* const> nics,
                                                        Oversight& oversight);
  ~Driver();
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;

  bool HasUnseenDoorbells() const;
  // Whether a program that needn't wait for our processor has been given data since then, and has
  // posted nothing after that.
  bool ExpectsAnswer(Time since) const;
  // Returns the latest time that a new doorbell claims, if there are any.
  std::optional<Time> SeeDoorbells();
  void RingSeenDoorbells(Time now);
  void WakeParkedThreads();

  // Waits on the reactor until a program rings, or returns false if one already has.
  bool Sleep();

  void PublishClockOrigin(int64_t monotonic_ns);

  // On the virtual clock, Attend takes the place of all those. It rings the doorbells that are due,
  // and tells of each process that has a new completion or whose writes have landed. It returns
  // when the next of those is due.
  void UseVirtualClock() { has_virtual_clock_ = true; }
  bool has_virtual_clock() const { return has_virtual_clock_; }
  Time Attend(Time now, absl::FunctionRef<void(pid_t, bool of_completion)> tell);
  // Copies now what is on its way to a process. Returns when that would have landed, or 0.
  Time LandStores(pid_t pid);

  bool Serves(pid_t pid) const;

  // Those with a context open. A context from a pid namespace that is out of sight counts as a
  // process of its own, with the id 0.
  std::vector<pid_t> processes() const;

  // For sessions.
  Reactor& reactor() { return reactor_; }
  Oversight& oversight() { return oversight_; }
  CmService& cm() { return *cm_; }
  Listeners& listeners() { return *listeners_; }
  uint32_t host_count() const { return static_cast<uint32_t>(devices_.size()); }
  int fabric_page_fd() const { return page_file_.get(); }
  absl::StatusOr<Device*> DeviceOf(uint32_t host);
  absl::Status CheckRoomFor(pid_t pid) const;
  void NoteOpened(Session& session) { open_sessions_.push_back(&session); }
  void End(Session& session);
  void PublishWatchedVerbs();
  uint64_t LockedBytesOf(const Session& process) const;
  // Each line follows a line break.
  std::string DescribeWaits() const;

 private:
  Driver(Reactor& reactor, UniqueFd listener, std::span<Nic* const> nics, Oversight& oversight,
         UniqueFd page_file, Mapping page);

  abi::FabricPage& page() { return *reinterpret_cast<abi::FabricPage*>(page_.get()); }
  void Accept();
  std::string DescribeWait(const ThreadWait& wait, std::span<Session* const> sessions) const;

  Reactor& reactor_;
  Oversight& oversight_;
  UniqueFd listener_;
  UniqueFd spare_descriptor_;
  Reactor::Watch listener_watch_;
  UniqueFd page_file_;
  Mapping page_;
  std::vector<std::unique_ptr<Device>> devices_;
  std::unique_ptr<CmService> cm_;
  std::unique_ptr<Listeners> listeners_;
  std::unordered_map<Session*, std::unique_ptr<Session>> sessions_;
  std::vector<Session*> open_sessions_;
  bool has_virtual_clock_ = false;
};

}  // namespace fauxnic::driver
