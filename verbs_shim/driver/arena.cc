#include "verbs_shim/driver/arena.h"

#include <fcntl.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <string>

#include "core/status_macros.h"
#include "verbs_shim/channel/device_paths.h"
#include "verbs_shim/driver/errors.h"

namespace fauxnic::driver {
namespace {

constexpr uint64_t kPageSize = 4096;
constexpr uint64_t kLargestHeader =
    std::max(sizeof(abi::WorkRingHeader), sizeof(abi::CompletionRingHeader));

constexpr uint64_t RoundUp(uint64_t value, uint64_t step) {
  return (value + step - 1) / step * step;
}

// Four sizes to each doubling, so that freed blocks are soon reused.
constexpr uint64_t SizeClassOf(uint64_t size) {
  return RoundUp(std::max(size, kLargestHeader),
                 std::max(abi::kCacheLine, std::bit_floor(size) / 4));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Arena>> Arena::Create() {
  // The shim may put it behind a device file's descriptor, which it knows by this name.
  const std::string name = std::string(channel::kMemfdPrefix).append(channel::kDeviceFile);
  UniqueFd file(memfd_create(name.c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) != 0) {
    return SystemError("create shared memory");
  }
  std::unique_ptr<Arena> arena(new Arena(std::move(file)));
  FAUXNIC_ASSIGN_OR_RETURN(const uint64_t offset, arena->Extend(sizeof(abi::ContextPage)));
  arena->context_page_ = reinterpret_cast<abi::ContextPage*>(arena->map_.At(offset));
  return arena;
}

absl::StatusOr<Arena::Block> Arena::Allocate(size_t size) {
  const uint64_t rounded = SizeClassOf(size);
  std::vector<uint64_t>& reusable = free_by_size_[rounded];
  if (reusable.empty()) {
    FAUXNIC_ASSIGN_OR_RETURN(const uint64_t fresh, Extend(rounded));
    reusable.push_back(fresh);
  }
  const uint64_t offset = reusable.back();
  reusable.pop_back();
  Block block(map_.At(offset), {.arena = this, .offset = offset, .size = rounded});
  std::memset(block.get(), 0, kLargestHeader);
  return block;
}

// A block never straddles two segments. What that skips costs only address space.
absl::StatusOr<uint64_t> Arena::Extend(uint64_t size) {
  for (size_t segment = ArenaMap::SegmentOf(used_); segment < ArenaMap::kSegments; ++segment) {
    const uint64_t start = std::max(size % kPageSize == 0 ? RoundUp(used_, kPageSize) : used_,
                                    ArenaMap::StartOf(segment));
    const uint64_t end = ArenaMap::StartOf(segment + 1);
    if (start + size > end) continue;
    if (end > file_size_) {
      if (ftruncate(fd(), static_cast<off_t>(end)) != 0 || map_.At(start) == nullptr) {
        return SystemError("grow shared memory");
      }
      file_size_ = end;
    }
    used_ = start + size;
    return start;
  }
  return absl::ResourceExhaustedError("this context's queues would exceed 128 GiB");
}

void Arena::Release(std::byte* start, uint64_t offset, uint64_t size) {
  const uint64_t lead = RoundUp(offset, kPageSize) - offset;
  if (size >= lead + kPageSize) {
    madvise(start + lead, (size - lead) / kPageSize * kPageSize, MADV_REMOVE);
  }
  free_by_size_[size].push_back(offset);
}

}  // namespace fauxnic::driver
