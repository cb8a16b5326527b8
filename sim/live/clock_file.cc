#include "sim/live/clock_file.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <x86intrin.h>

#include <cerrno>
#include <csignal>
#include <utility>

#include <absl/strings/str_cat.h>

#include "verbs_shim/channel/monotonic_clock.h"
#include "verbs_shim/channel/protocol.h"
#include "verbs_shim/channel/socket.h"
#include "verbs_shim/driver/errors.h"

namespace fauxnic {
namespace {

using channel::ClockPage;
using channel::ThreadSlot;
using channel::ThreadState;

void Summon(ThreadSlot& slot, ThreadState from, ThreadState to) {
  if (!slot.state.compare_exchange_strong(from, to)) return;
  if (tgkill(slot.pid, slot.tid, channel::kSummons) != 0) slot.state = ThreadState::kRunning;
}

// Runs that showed the same times would give the same names to the files, such as libfabric's
// shared memory, that programs name by the time. So a run holds its first second as a socket's
// name.
time_t ClaimSecond(time_t earliest, UniqueFd& claim) {
  for (time_t second = earliest;; ++second) {
    claim = channel::Listen(absl::StrCat("@fauxnic-epoch-", second).c_str());
    if (claim || errno != EADDRINUSE) return second;
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<ClockFile>> ClockFile::Create(const Profile::Host& costs) {
  if (access("/proc/thread-self/children", R_OK) != 0) {
    return absl::FailedPreconditionError(
        "the virtual clock needs /proc/PID/task/TID/children, which this kernel lacks");
  }
  UniqueFd file(memfd_create("fauxnic-clock", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || ftruncate(file.get(), sizeof(ClockPage)) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK) != 0) {
    return driver::SystemError("create shared memory");
  }
  Mapping memory = MapShared(file.get(), 0, sizeof(ClockPage), PROT_READ | PROT_WRITE);
  if (!memory) return driver::SystemError("map shared memory");
  auto clock = std::make_unique<ClockFile>(std::move(file), std::move(memory));

  ClockPage& page = clock->page();
  page.version = channel::kProtocolVersion;
  page.costs = {.doorbell_ps = costs.doorbell.count(),
                .post_ps = costs.post.count(),
                .poll_ps = costs.poll.count(),
                .wakeup_ps = costs.wakeup.count(),
                .command_ps = costs.command.count()};
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  const time_t first_second = ClaimSecond(now.tv_sec + 1, clock->first_second_);
  const time_t lead = first_second - now.tv_sec;
  for (clockid_t id = 0; std::cmp_less(id, page.origins_ns.size()); ++id) {
    clock_gettime(id, &now);
    page.origins_ns[id] = (now.tv_sec + lead) * kNanosecondsInASecond;
  }
  page.origins_ns[CLOCK_REALTIME] = first_second * kNanosecondsInASecond;
  page.AlignCoarseClocks();
  // A library's constructor may read the real counter first, so ours starts well ahead of that.
  page.counter_lead = __rdtsc() + (uint64_t{1} << 42) - MonotonicNanoseconds();
  return clock;
}

ClockFile::ClockFile(UniqueFd file, Mapping memory)
    : file_(std::move(file)), memory_(std::move(memory)), maker_(getpid()) {}

std::string ClockFile::path() const { return absl::StrCat("/proc/", maker_, "/fd/", file_.get()); }

void ClockFile::End() const {
  int64_t running = 0;
  page().ended_at_ns.compare_exchange_strong(running, MonotonicNanoseconds());
  for (ThreadSlot& slot : page().used_slots()) Release(slot, slot.state);
}

void Release(ThreadSlot& slot, ThreadState state) {
  if (state == ThreadState::kSleeping) return Summon(slot, state, ThreadState::kExpired);
  if (IsParked(state) && slot.state.compare_exchange_strong(state, ThreadState::kRunning) &&
      slot.in_futex) {
    syscall(SYS_futex, &slot.state, FUTEX_WAKE, 1, nullptr, nullptr, 0);
  }
}

void StartProbing(ThreadSlot& slot) { Summon(slot, ThreadState::kRunning, ThreadState::kProbed); }

}  // namespace fauxnic
