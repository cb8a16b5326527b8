#include "verbs_shim/channel/readable.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <cerrno>

#include "verbs_shim/channel/valgrind.h"

namespace fauxnic {
namespace {

constexpr uint64_t kPageSize = 4096;

// Past libc, whose functions a preload or a sanitizer may replace. A failure is a negative errno.
int64_t CallKernel(int64_t number, uint64_t first, uint64_t second, uint64_t third,
                   uint64_t fourth = 0) {
  asm volatile("movq %4, %%r10; syscall"
               : "+a"(number)
               : "D"(first), "S"(second), "d"(third), "r"(fourth)
               : "rcx", "r10", "r11", "memory");
  return number;
}

// Linux reads a signal mask before it finds that the action is unknown. That takes under half the
// time of an madvise. The idea is from Abseil's AddressIsReadable.
bool HoldsASignalMask(uint64_t page) {
  constexpr uint64_t kNoAction = ~uint64_t{0};
  return CallKernel(SYS_rt_sigprocmask, kNoAction, page, 0, sizeof(uint64_t)) == -EINVAL;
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

}  // namespace

bool IsSurelyReadable(uint64_t address, uint64_t length) {
  return OneProbeTells(address, length) && HoldsASignalMask(PageOf(address));
}

bool IsReadable(uint64_t address, uint64_t length) {
  if (length == 0) return true;
  const uint64_t page = PageOf(address);
  if (OneProbeTells(address, length)) return HoldsASignalMask(page);
  const uint64_t span = (address - page) + length;
  if (CallKernel(SYS_madvise, page, span, MADV_POPULATE_READ) == 0) return true;
  // Before Linux 5.14 that advice is unknown, even for no length.
  return CallKernel(SYS_madvise, page, 0, MADV_POPULATE_READ) != 0 &&
         CallKernel(SYS_madvise, page, span, MADV_NORMAL) == 0;
}

}  // namespace fauxnic
