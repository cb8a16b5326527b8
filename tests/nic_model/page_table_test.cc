#include "nic_model/page_table.h"

#include <algorithm>
#include <vector>

#include <gtest/gtest.h>

namespace fauxnic {
namespace {

constexpr uint64_t kBase = 0x7f12'0000'0000;

std::vector<uint64_t> FramesOf(const PageTable& table) {
  std::vector<uint64_t> frames(table.page_count());
  for (uint64_t page = 0; page < frames.size(); ++page) frames[page] = table.FrameOf(page);
  return frames;
}

bool AreDistinct(std::vector<uint64_t> frames) {
  std::ranges::sort(frames);
  return std::ranges::adjacent_find(frames) == frames.end();
}

TEST(PageTable, HasOneDistinctFrameForEachPageFromOnePageTo400Megabytes) {
  for (const uint64_t page : {uint64_t{4096}, uint64_t{2} << 20, uint64_t{1} << 30}) {
    for (const uint64_t offset : {uint64_t{0}, uint64_t{1}, page - 1}) {
      for (const uint64_t length : {1, 4096, 4097, 1 << 20, 400'000'000}) {
        const PageTable table(kBase + offset, length, page, 7);
        const std::vector<uint64_t> frames = FramesOf(table);
        EXPECT_EQ(table.first_page(), kBase);
        EXPECT_EQ(frames.size(), (offset + length + page - 1) / page);
        EXPECT_TRUE(AreDistinct(frames));
        EXPECT_TRUE(
            std::ranges::all_of(frames, [&](uint64_t frame) { return frame * 4096 % page == 0; }));
      }
    }
  }
}

TEST(PageTable, RegionsOfOneProgramAgreeAndThoseOfTwoDoNot) {
  const PageTable whole(kBase, 1 << 20, 4096, 7);
  EXPECT_EQ(PageTable(kBase + 8200, 1, 4096, 7).FrameOf(0), whole.FrameOf(2));
  EXPECT_NE(PageTable(kBase + 8200, 1, 4096, 8).FrameOf(0), whole.FrameOf(2));
  EXPECT_FALSE(std::ranges::is_sorted(FramesOf(whole)));
}

TEST(PageTable, KeepsTheMachinesFramesButThoseUnknownOrRepeated) {
  PageTable table(kBase, 5 * 4096, 4096, 7);
  const std::vector<uint64_t> made_up = FramesOf(table);
  table.Adopt({50, 0, 60, 50});
  EXPECT_EQ(FramesOf(table), (std::vector<uint64_t>{50, made_up[1], 60, made_up[3], made_up[4]}));
}

}  // namespace
}  // namespace fauxnic
