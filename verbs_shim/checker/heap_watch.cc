#include "verbs_shim/checker/heap_watch.h"

#include <sys/mman.h>

#include <iterator>

namespace fauxnic::checker {
namespace {

constexpr uint64_t kHeapSize = 64 << 20;  // And alignment, for glibc's arenas of threads.

bool IsResident(uint64_t page) {
  unsigned char resident = 0;
  return mincore(reinterpret_cast<void*>(page), 1, &resident) == 0 && (resident & 1) != 0;
}

}  // namespace

void KeptPages::Add(Range freed, uint64_t moment) {
  const Range pages = {RoundedUp(freed.begin), RoundedDown(freed.end)};
  if (!pages.empty()) runs_[pages.end] = {pages, moment};
}

void KeptPages::Forget(Range range) {
  runs_.erase(runs_.upper_bound(range.begin), runs_.upper_bound(range.end));
}

bool KeptPages::TakeDroppedEnd(Runs::iterator run, std::vector<Dropped>& dropped) {
  const auto [pages, moment] = run->second;
  uint64_t cut = pages.end;
  while (cut > pages.begin && !IsResident(cut - kPageSize)) cut -= kPageSize;
  if (cut == pages.end) return false;
  dropped.push_back({{cut, pages.end}, moment});
  runs_.erase(run);
  Add({pages.begin, cut}, moment);
  return true;
}

// A heap shrinks from its top.
std::vector<KeptPages::Dropped> KeptPages::TakeDroppedNear(uint64_t address) {
  const uint64_t heap = address / kHeapSize * kHeapSize;
  std::vector<Dropped> dropped;
  while (true) {
    const auto above = runs_.upper_bound(heap + kHeapSize);
    if (above == runs_.upper_bound(heap) || !TakeDroppedEnd(std::prev(above), dropped)) break;
  }
  return dropped;
}

std::vector<KeptPages::Dropped> KeptPages::TakeAllDropped() {
  std::vector<Dropped> dropped;
  for (auto next = runs_.begin(); next != runs_.end();) TakeDroppedEnd(next++, dropped);
  return dropped;
}

}  // namespace fauxnic::checker
