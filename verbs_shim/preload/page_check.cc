#include "verbs_shim/preload/page_check.h"

#include <array>
#include <cinttypes>
#include <cstdint>
#include <cstdio>

#include "verbs_shim/hook/readable.h"
#include "verbs_shim/preload/analysers.h"

namespace fauxnic::shim {

bool CanPin(const void* start, size_t length, bool writable) {
  const std::optional<bool> populated =
      Populate(reinterpret_cast<uint64_t>(start), length, writable);
  const bool pinned = populated ? *populated : MapsAllow(start, length, writable);
  if (pinned && writable) analysers::NoteWritable(start, length);
  return pinned;
}

bool MapsAllow(const void* start, size_t length, bool writable) {
  FILE* const maps = std::fopen("/proc/thread-self/maps", "re");
  if (maps == nullptr) return false;
  auto next = reinterpret_cast<uintptr_t>(start);
  const uintptr_t end = next + length;
  uintptr_t from = 0;
  uintptr_t to = 0;
  std::array<char, 5> rights{};
  // NOLINTNEXTLINE(cert-err34-c): the kernel writes these numbers.
  while (next < end && std::fscanf(maps, "%" SCNxPTR "-%" SCNxPTR " %4s%*[^\n]", &from, &to,
                                   rights.data()) == 3) {
    if (to <= next) continue;
    if (from > next || rights[0] != 'r' || (writable && rights[1] != 'w')) break;
    next = to;
  }
  (void)std::fclose(maps);
  return next >= end;
}

}  // namespace fauxnic::shim
