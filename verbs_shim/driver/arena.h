#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include <absl/status/statusor.h>

#include "nic_model/abi/doorbells.h"
#include "verbs_shim/channel/mapping.h"

namespace fauxnic::driver {

// The memory that a context shares with its program. The bookkeeping is kept outside it, and the
// file is sealed against shrinking, so nothing that the program does to it can hurt the fabric.
class Arena {
 public:
  struct Free {
    void operator()(std::byte* start) const { arena->Release(start, offset, size); }
    Arena* arena;
    uint64_t offset;
    uint64_t size;
  };
  using Block = std::unique_ptr<std::byte, Free>;

  static uint64_t OffsetOf(const Block& block) { return block ? block.get_deleter().offset : 0; }

  static absl::StatusOr<std::unique_ptr<Arena>> Create();

  // The block's ring header is zeroed. A block of whole pages starts at one, and is all zeroed.
  absl::StatusOr<Block> Allocate(size_t size);

  abi::ContextPage& context_page() { return *context_page_; }
  int fd() const { return map_.fd(); }

 private:
  explicit Arena(UniqueFd file) : map_(std::move(file)) {}

  absl::StatusOr<uint64_t> Extend(uint64_t size);
  void Release(std::byte* start, uint64_t offset, uint64_t size);

  ArenaMap map_;
  abi::ContextPage* context_page_ = nullptr;
  uint64_t used_ = 0;
  uint64_t file_size_ = 0;
  std::map<uint64_t, std::vector<uint64_t>> free_by_size_;
};

}  // namespace fauxnic::driver
