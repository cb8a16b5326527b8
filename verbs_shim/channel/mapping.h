#pragma once

#include <sys/mman.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "verbs_shim/channel/unique_fd.h"

namespace fauxnic {

struct Unmap {
  void operator()(std::byte* start) const { munmap(start, size); }
  size_t size;
};
using Mapping = std::unique_ptr<std::byte, Unmap>;

// Null, with errno, on failure.
inline Mapping MapShared(int fd, uint64_t offset, size_t size, int protection) {
  void* const start = mmap(nullptr, size, protection, MAP_SHARED, fd, static_cast<off_t>(offset));
  return {start == MAP_FAILED ? nullptr : static_cast<std::byte*>(start), Unmap{size}};
}

// A context's rings all live in one sparse file. It is mapped in segments that double in size, so
// 65,536 queue pairs take a dozen mappings and an idle context little address space.
class ArenaMap {
 public:
  static constexpr size_t kSegments = 17;

  static constexpr uint64_t StartOf(size_t segment) {
    return kFirstSize * ((uint64_t{1} << segment) - 1);
  }
  static constexpr size_t SegmentOf(uint64_t offset) {
    return std::bit_width((offset / kFirstSize) + 1) - 1;
  }

  ArenaMap() = default;
  explicit ArenaMap(UniqueFd file) : file_(std::move(file)) {}

  // Null, with errno, if the segment can't be mapped.
  std::byte* At(uint64_t offset) {
    const size_t segment = SegmentOf(offset);
    Mapping& mapping = segments_[segment];
    if (!mapping) {
      mapping = MapShared(fd(), StartOf(segment), kFirstSize << segment, PROT_READ | PROT_WRITE);
    }
    return mapping ? mapping.get() + (offset - StartOf(segment)) : nullptr;
  }

  int fd() const { return file_.get(); }

 private:
  static constexpr uint64_t kFirstSize = 1 << 20;

  UniqueFd file_;
  std::array<Mapping, kSegments> segments_{};
};

}  // namespace fauxnic
