#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace fauxnic {

inline constexpr uint64_t kSmallPage = 4096;
inline constexpr std::array<uint64_t, 3> kPageSizes = {kSmallPage, 2 << 20, 1 << 30};

// Maps the pages of one region to page frame numbers. As in Linux these count 4 KiB frames, so a
// larger page has the number of its first. No two pages share one.
class PageTable {
 public:
  PageTable() = default;

  // Tables with the same `salt` agree about the pages that they have in common.
  PageTable(uint64_t address, uint64_t length, uint64_t page_size, uint64_t salt);

  // Takes the machine's own numbers, one for each page. Where one is 0 or comes twice, as the
  // shared page of zeros does, the made-up one stays.
  void Adopt(std::vector<uint64_t> frames);

  uint64_t page_size() const { return uint64_t{1} << page_bits_; }
  uint64_t first_page() const { return first_page_number_ << page_bits_; }
  uint64_t page_count() const { return page_count_; }

  uint64_t IndexOf(uint64_t address) const { return (address >> page_bits_) - first_page_number_; }
  uint64_t FrameOf(uint64_t index) const;

 private:
  int page_bits_ = 0;
  uint64_t first_page_number_ = 0;
  uint64_t page_count_ = 0;
  uint64_t salt_ = 0;
  std::vector<uint64_t> adopted_;
};

}  // namespace fauxnic
