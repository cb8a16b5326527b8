// The calls by which a program gives up memory. Watching them needs no privilege, as userfaultfd
// would.

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cinttypes>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "verbs_shim/checker/ledger.h"
#include "verbs_shim/hook/next_symbol.h"
#include "verbs_shim/hook/system_call.h"

namespace fauxnic::checker {
namespace {

// Looking a function up can allocate, which can map. So until this has been done, the mapping calls
// go straight to the kernel, and not by `syscall`, whose interposers may not have started either.
constinit std::atomic<bool> resolved = false;

auto NextMmap() { return FAUXNIC_NEXT(mmap); }
auto NextMunmap() { return FAUXNIC_NEXT(munmap); }
auto NextMremap() { return FAUXNIC_NEXT(mremap); }
auto NextMadvise() { return FAUXNIC_NEXT(madvise); }

__attribute__((constructor)) void Resolve() {
  resolved = NextMmap() != nullptr && NextMunmap() != nullptr && NextMremap() != nullptr &&
             NextMadvise() != nullptr;
}

// Looking it up can free too, and that block is leaked.
void NextFree(void* block) {
  static constinit thread_local bool looking = false;
  if (std::exchange(looking, true)) return;
  auto* const next = FAUXNIC_NEXT(free);
  looking = false;
  next(block);
}

Range PagesOf(const void* start, uint64_t length) { return Range::Of(start, RoundedUp(length)); }

void NoteGone(Range range, const char* how, uint64_t moment) {
  if (Ledger::IsWatching() && Ledger::MayConcern(range))
    Ledger::Access()->OnDeparture({range, how, true, moment});
}

bool IsMapped(uint64_t address) {
  unsigned char resident = 0;
  return mincore(reinterpret_cast<void*>(RoundedDown(address)), 1, &resident) == 0;
}

// Of the mapping that holds `address`.
bool IsShared(uint64_t address) {
  FILE* const maps = std::fopen("/proc/thread-self/maps", "re");
  if (maps == nullptr) return false;
  uint64_t from = 0;
  uint64_t to = 0;
  std::array<char, 5> rights{};
  constexpr const char* kLine = "%" SCNx64 "-%" SCNx64 " %4s%*[^\n]";
  // NOLINTNEXTLINE(cert-err34-c): the kernel writes these numbers.
  while (to <= address && std::fscanf(maps, kLine, &from, &to, rights.data()) == 3) {
  }
  (void)std::fclose(maps);
  return rights[3] == 's';
}

// Watches one call to the allocator, which may give pages back to the kernel without our seeing it.
class Release {
 public:
  explicit Release(void* block) : block_(Range::Of(block, malloc_usable_size(block))) {}

  Range block() const { return block_; }

  bool AwaitsData() const {
    return Ledger::MayConcern(block_) && Ledger::Access()->AwaitsData(block_);
  }

  void Withhold() const {
    const Ledger::Access ledger;
    for (const Range cleared : ledger->OnWithheld(block_, moment_)) {
      NextFree(reinterpret_cast<void*>(cleared.begin));
    }
  }

  // `freed` is the part of the block that the program no longer has.
  void Finish(Range freed) const {
    const Range trimmed = {RoundedUp(reinterpret_cast<uint64_t>(sbrk(0))),
                           RoundedUp(break_before_)};
    if (!freed.empty()) {
      const Ledger::Access ledger;
      ledger->OnFreed(freed, ledger->Concerns(freed) && !IsMapped(freed.end - 1), moment_);
    }
    if (!trimmed.empty()) NoteGone(trimmed, "was freed", moment_);
  }

 private:
  Range block_;
  uint64_t moment_ = Ledger::Moment();
  uint64_t break_before_ = reinterpret_cast<uint64_t>(sbrk(0));
};

}  // namespace
}  // namespace fauxnic::checker

// The names and signatures below are libc's.
// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,cert-dcl50-cpp)
extern "C" {

using fauxnic::Kernel;
using fauxnic::WithErrno;
using fauxnic::checker::Ledger;
using fauxnic::checker::NoteGone;
using fauxnic::checker::PagesOf;
using fauxnic::checker::Range;
using fauxnic::checker::Release;
using fauxnic::checker::resolved;

void free(void* block) noexcept {
  if (block == nullptr) return;
  if (!Ledger::IsWatching()) return fauxnic::checker::NextFree(block);
  const Release release(block);
  if (release.AwaitsData()) return release.Withhold();
  fauxnic::checker::NextFree(block);
  release.Finish(release.block());
}

void* realloc(void* block, size_t size) noexcept {
  if (block == nullptr || !Ledger::IsWatching()) return FAUXNIC_NEXT(realloc)(block, size);
  const Release release(block);
  if (release.AwaitsData()) {
    void* const moved = size > 0 ? std::malloc(size) : nullptr;
    if (moved != nullptr) std::memcpy(moved, block, std::min(size, release.block().length()));
    if (moved != nullptr || size == 0) release.Withhold();
    return moved;
  }
  void* const result = FAUXNIC_NEXT(realloc)(block, size);
  const Range before = release.block();
  if (reinterpret_cast<uint64_t>(result) == before.begin) {
    release.Finish({before.begin + malloc_usable_size(result), before.end});
  } else if (result != nullptr || size == 0) {
    release.Finish(before);
  }
  return result;
}

int malloc_trim(size_t pad) noexcept {
  const int result = FAUXNIC_NEXT(malloc_trim)(pad);
  if (Ledger::IsWatching()) Ledger::Access()->OnTrimmed();
  return result;
}

int munmap(void* start, size_t length) noexcept {
  if (!resolved) return static_cast<int>(WithErrno(Kernel(SYS_munmap, start, length)));
  const uint64_t moment = Ledger::Moment();
  const int result = fauxnic::checker::NextMunmap()(start, length);
  if (result == 0) NoteGone(PagesOf(start, length), "was unmapped", moment);
  return result;
}

void* mmap(void* start, size_t length, int protection, int flags, int fd, off_t offset) noexcept {
  if (!resolved)
    return reinterpret_cast<void*>(
        WithErrno(Kernel(SYS_mmap, start, length, protection, flags, fd, offset)));
  const uint64_t moment = Ledger::Moment();
  void* const result = fauxnic::checker::NextMmap()(start, length, protection, flags, fd, offset);
  if (result != MAP_FAILED && (flags & MAP_FIXED) != 0)
    NoteGone(PagesOf(start, length), "was mapped over", moment);
  return result;
}
FAUXNIC_ALIAS(mmap64, mmap);

void* mremap(void* start, size_t old_length, size_t new_length, int flags, ...) noexcept {
  va_list arguments;
  va_start(arguments, flags);
  void* const target =
      (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0 ? va_arg(arguments, void*) : nullptr;
  va_end(arguments);
  if (!resolved)
    return reinterpret_cast<void*>(
        WithErrno(Kernel(SYS_mremap, start, old_length, new_length, flags, target)));
  const uint64_t moment = Ledger::Moment();
  void* const result = fauxnic::checker::NextMremap()(start, old_length, new_length, flags, target);
  if (result == MAP_FAILED) return result;
  const Range before = PagesOf(start, old_length);
  const Range after = PagesOf(result, new_length);
  NoteGone({result == start ? after.end : before.begin, before.end}, "was remapped", moment);
  if ((flags & MREMAP_FIXED) != 0) NoteGone(after, "was mapped over", moment);
  return result;
}

int madvise(void* start, size_t length, int advice) noexcept {
  if (!resolved) return static_cast<int>(WithErrno(Kernel(SYS_madvise, start, length, advice)));
  const uint64_t moment = Ledger::Moment();
  const int result = fauxnic::checker::NextMadvise()(start, length, advice);
  const Range range = PagesOf(start, length);
  constexpr int kDontNeedLocked = 24;  // Linux 5.18.
  const bool drops = advice == MADV_DONTNEED || advice == kDontNeedLocked || advice == MADV_FREE;
  if (result != 0 || (!drops && advice != MADV_REMOVE) || !Ledger::IsWatching()) return result;
  const Ledger::Access ledger;
  // A shared mapping gets the same pages back.
  if (ledger->Concerns(range) && !(drops && fauxnic::checker::IsShared(range.begin))) {
    ledger->OnDeparture({range, "was dropped by madvise", true, moment});
  }
  return result;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,cert-dcl50-cpp)
