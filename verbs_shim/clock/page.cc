#include "verbs_shim/clock/page.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "verbs_shim/channel/protocol.h"
#include "verbs_shim/clock/kernel.h"
#include "verbs_shim/clock/traps.h"

namespace fauxnic::clock {
namespace {

using channel::ClockPage;

constexpr int64_t kMillisecondNs = 1'000'000;

// A page stays mapped for good, since other threads may be in it.
constinit std::atomic<ClockPage*> current = nullptr;
constinit std::atomic<bool> looked_for = false;

// The fabric knows a thread by its id, which must mean the same to both.
bool SharesIdsWithProc() {
  std::array<char, 16> name{};
  Kernel(SYS_readlink, "/proc/self", name.data(), name.size() - 1);
  return std::strtol(name.data(), nullptr, 10) == Kernel(SYS_getpid);
}

int64_t ShownOn(const ClockPage& page, clockid_t id, int64_t time_ps) {
  const int64_t origin_ns = page.origins_ns[id];
  const int64_t ended_at_ns = page.ended_at_ns.load();
  if (ended_at_ns == 0) return origin_ns + (time_ps / 1000);
  // A thread may have been ahead of the model when it ended.
  constexpr int64_t kLeadNs = 2 * kMillisecondNs;
  return origin_ns + (page.now_ps.load() / 1000) + kLeadNs + (RealNanoseconds() - ended_at_ns);
}

// Its clocks go on from what the process has been shown, so that a test's duration makes sense.
void Continue(ClockPage& page) {
  const ClockPage* const old = current.load();
  for (clockid_t id = 0; std::cmp_less(id, page.origins_ns.size()); ++id) {
    const int64_t shown_ns = old != nullptr ? ShownOn(*old, id, old->now_ps) : RealNanoseconds(id);
    page.origins_ns[id] = ((shown_ns / kMillisecondNs) + 2) * kMillisecondNs;
  }
  page.AlignCoarseClocks();
  if (old != nullptr) page.counter_lead = old->counter_lead;
}

// Returns an errno value.
int Map(const char* path, ClockPage*& page) {
  const long fd = Kernel(SYS_open, path, O_RDWR | O_CLOEXEC);
  if (fd < 0) return static_cast<int>(-fd);
  const bool whole = Kernel(SYS_lseek, fd, 0, SEEK_END) == sizeof(ClockPage);
  const long address =
      whole && SharesIdsWithProc()
          ? Kernel(SYS_mmap, 0, sizeof(ClockPage), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
          : -EPROTO;
  Kernel(SYS_close, fd);
  if (address < 0) return static_cast<int>(-address);
  page = reinterpret_cast<ClockPage*>(address);
  return page->version == channel::kProtocolVersion ? 0 : EPROTO;
}

void Use(ClockPage& page) {
  TakeSignals();
  current.store(&page, std::memory_order_release);
}

// Another library's constructor may need the time before ours has run.
[[gnu::noinline]] void FollowTheInherited() {
  const char* const path = std::getenv(channel::kClockVariable);
  ClockPage* page = nullptr;
  const int error = path != nullptr ? Map(path, page) : ENOENT;
  if (error == 0) return Use(*page);
  // A file that is missing is that of a run that has ended.
  if (error != ENOENT) Complain("can't follow the virtual clock, and keeps real time");
}

}  // namespace

ClockPage* Page() {
  if (!looked_for.load(std::memory_order_relaxed) && !looked_for.exchange(true)) {
    FollowTheInherited();
  }
  return current.load(std::memory_order_acquire);
}

int Follow(const char* path) {
  ClockPage* page = nullptr;
  if (const int error = Map(path, page)) return error;
  Continue(*page);
  Use(*page);
  return 0;
}

bool IsVirtual(clockid_t id) {
  return id >= 0 && id <= CLOCK_TAI && id != CLOCK_PROCESS_CPUTIME_ID &&
         id != CLOCK_THREAD_CPUTIME_ID && id != CLOCK_BOOTTIME_ALARM + 1 && Page() != nullptr;
}

int64_t ShownAt(clockid_t id, int64_t time_ps) { return ShownOn(*Page(), id, time_ps); }

int64_t ModelTimeOf(clockid_t id, int64_t shown_ns) {
  const int64_t time_ns = shown_ns - Page()->origins_ns[id];
  return time_ns < channel::kNeverPs / 1000 ? std::max<int64_t>(0, time_ns) * 1000
                                            : channel::kNeverPs;
}

void Complain(const char* what) {
  dprintf(STDERR_FILENO, "fauxnic: %s (pid %d) %s\n", program_invocation_short_name, getpid(),
          what);
}

}  // namespace fauxnic::clock
