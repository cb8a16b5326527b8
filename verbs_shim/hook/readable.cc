#include "verbs_shim/hook/readable.h"

#include <sys/mman.h>

#include <cerrno>

#include "verbs_shim/hook/system_call.h"
#include "verbs_shim/hook/valgrind.h"

namespace fauxnic {
namespace {

constexpr uint64_t kPageSize = 4096;

// Linux reads a signal mask before it finds that the action is unknown. That takes under half the
// time of an madvise. The idea is from Abseil's AddressIsReadable.
bool HoldsASignalMask(uint64_t page) {
  constexpr uint64_t kNoAction = ~uint64_t{0};
  return Kernel(SYS_rt_sigprocmask, kNoAction, page, 0, sizeof(uint64_t)) == -EINVAL;
}

// Valgrind would complain of it, and an emulator may look at the action first.
bool SignalMasksTell() {
  constexpr uint64_t kKernelsPage = -kPageSize;
  static const bool tell = !valgrind::IsRunning() && !HoldsASignalMask(kKernelsPage);
  return tell;
}

uint64_t PageOf(uint64_t address) { return address / kPageSize * kPageSize; }

bool OneProbeTells(uint64_t address, uint64_t length) {
  return (address % kPageSize) + length <= kPageSize && SignalMasksTell();
}

bool Advise(uint64_t address, uint64_t length, int advice) {
  return Kernel(SYS_madvise, PageOf(address), (address % kPageSize) + length, advice) == 0;
}

}  // namespace

bool IsSurelyReadable(uint64_t address, uint64_t length) {
  return OneProbeTells(address, length) && HoldsASignalMask(PageOf(address));
}

bool IsReadable(uint64_t address, uint64_t length) {
  if (length == 0) return true;
  if (OneProbeTells(address, length)) return HoldsASignalMask(PageOf(address));
  const std::optional<bool> readable = Populate(address, length, false);
  return readable ? *readable : Advise(address, length, MADV_NORMAL);
}

std::optional<bool> Populate(uint64_t address, uint64_t length, bool writable) {
  const int advice = writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
  if (Advise(address, length, advice)) return true;
  // With no length, only an unknown advice fails.
  return Advise(0, 0, advice) ? std::optional(false) : std::nullopt;
}

}  // namespace fauxnic
