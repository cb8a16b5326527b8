#include "verbs_shim/rma/unmap_watch.h"

#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include <array>
#include <atomic>
#include <mutex>

#include "verbs_shim/rma/syscall_hook.h"

// Present in a program that has a sanitizer.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
using MallocHook = void(const volatile void* block, size_t size);
using FreeHook = void(const volatile void* block);
[[gnu::weak]] int __sanitizer_install_malloc_and_free_hooks(MallocHook*, FreeHook*);
[[gnu::weak]] int __sanitizer_get_ownership(const volatile void* block);
[[gnu::weak]] size_t __sanitizer_get_allocated_size(const volatile void* block);
}
// NOLINTEND(bugprone-reserved-identifier)

namespace fauxnic::rma {
namespace {

constexpr std::array<uint8_t, 8> kWatchedCalls = {SYS_brk,    SYS_madvise, SYS_mmap,  SYS_mprotect,
                                                  SYS_mremap, SYS_munmap,  SYS_shmat, SYS_shmdt};

constinit UnmapLog unmaps{};
constinit std::atomic<const Range*> hooked_code = nullptr;

bool DropsPages(int advice) {
  constexpr int kDontNeedLocked = 24;  // Linux 5.18.
  constexpr int kGuardInstall = 102;   // Linux 6.13.
  return advice == MADV_DONTNEED || advice == kDontNeedLocked || advice == MADV_FREE ||
         advice == MADV_REMOVE || advice == kGuardInstall;
}

// Not through libc, which would come back here.
uintptr_t ProgramBreak() {
  uintptr_t result = SYS_brk;
  asm volatile("syscall" : "+a"(result) : "D"(0L) : "rcx", "r11");
  return result;
}

void BeforeSyscall(const Syscall& call) {
  const auto& argument = call.arguments;
  const Range range = Range::Of(argument[0], argument[1]);
  switch (call.number) {
    case SYS_munmap: return unmaps.Append(range);
    case SYS_madvise:
      if (DropsPages(static_cast<int>(argument[2]))) unmaps.Append(range);
      return;
    case SYS_mmap:
      if ((argument[3] & MAP_FIXED) != 0) unmaps.Append(range);
      return;
    case SYS_mremap:
      if ((argument[3] & MREMAP_FIXED) != 0) unmaps.Append(Range::Of(argument[4], argument[2]));
      return unmaps.Append(range);
    case SYS_brk:
      if (range.begin == 0) return;  // It only asks.
      return unmaps.Append({(range.begin + kPageSize - 1) & -kPageSize, ProgramBreak()});
    // These two don't tell the segment's size.
    case SYS_shmdt: return unmaps.Append({range.begin, kAllMemory.end});
    case SYS_shmat:
      if ((argument[2] & SHM_REMAP) != 0) unmaps.Append({argument[1], kAllMemory.end});
      return;
    case SYS_mprotect:
      // Someone else is about to patch libc, and may bypass our hook.
      if (const Range* const code = hooked_code.load();
          code != nullptr && code->Overlaps(range) && (argument[2] & PROT_WRITE) != 0) {
        unmaps.Close();
      }
      return;
    default: return;
  }
}

void BeforeFree(const volatile void* block) {
  if (__sanitizer_get_ownership(block) == 0) return;
  unmaps.Append(
      Range::Of(reinterpret_cast<uintptr_t>(block), __sanitizer_get_allocated_size(block)));
}

// A sanitizer's allocator gives pages back at a time of its choice, and without libc.
bool HookSanitizer() {
  if (__sanitizer_install_malloc_and_free_hooks == nullptr) return true;
  // UBSan has the hooks, but no allocator.
  if (__sanitizer_get_ownership == nullptr) return true;
  MallocHook* const ignore = [](const volatile void*, size_t) {};
  return __sanitizer_install_malloc_and_free_hooks(ignore, BeforeFree) != 0;
}

// Whether `action` logs the page.
template <typename Action>
bool Logs(void* page, Action action) {
  uint64_t number = unmaps.end();
  action();
  const Range expected = Range::Of(reinterpret_cast<uintptr_t>(page), kPageSize);
  for (; number < unmaps.end(); ++number) {
    if (unmaps.Read(number).Contains(expected)) return true;
  }
  return false;
}

// A patch can be in place and never run, as under an emulator that has translated the old code.
bool HooksWork() {
  constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS;
  void* const page = mmap(nullptr, kPageSize, PROT_NONE, kFlags, -1, 0);
  if (page == MAP_FAILED) return false;
  const bool others_work =
      Logs(page, [&] { return mmap(page, kPageSize, PROT_NONE, kFlags | MAP_FIXED, -1, 0); }) &&
      Logs(page, [&] { return mremap(page, kPageSize, kPageSize, 0); }) &&
      Logs(page, [&] { return madvise(page, kPageSize, MADV_DONTNEED); });
  return Logs(page, [&] { return munmap(page, kPageSize); }) && others_work;
}

bool HookLibc() {
  static const std::optional<Range> code = HookSyscalls(kWatchedCalls, BeforeSyscall);
  if (code) hooked_code.store(&*code);
  return code.has_value();
}

}  // namespace

const UnmapLog& WatchUnmaps() {
  static std::once_flag once;
  std::call_once(once, [] {
    if (!HookLibc() || !HookSanitizer() || !HooksWork()) unmaps.Close();
  });
  return unmaps;
}

}  // namespace fauxnic::rma
