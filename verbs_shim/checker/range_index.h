#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <map>

namespace fauxnic::checker {

inline constexpr uint64_t kPageSize = 4096;

constexpr uint64_t RoundedDown(uint64_t address) { return address / kPageSize * kPageSize; }
constexpr uint64_t RoundedUp(uint64_t address) { return RoundedDown(address + kPageSize - 1); }

struct Range {
  static Range Of(const void* start, uint64_t length) {
    const auto begin = reinterpret_cast<uint64_t>(start);
    return {begin, begin + std::min(length, ~begin)};
  }

  uint64_t length() const { return end - begin; }
  bool empty() const { return end <= begin; }
  bool Contains(Range other) const { return begin <= other.begin && other.end <= end; }
  Range Within(Range other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }

  uint64_t begin = 0;
  uint64_t end = 0;
};

// Finds the items whose ranges overlap another. Ranges of like length are kept together, so that a
// search need go back only that far.
template <typename Item>
class RangeIndex {
  struct Entry {
    Range range;
    Item* item;
  };
  using Class = std::multimap<uint64_t, Entry>;

 public:
  using Place = typename Class::iterator;

  // The range must not be empty.
  Place Add(Range range, Item& item) {
    in_use_ |= uint64_t{1} << ClassOf(range);
    return classes_[ClassOf(range)].emplace(range.begin, Entry{range, &item});
  }

  void Remove(Place place) {
    const int index = ClassOf(place->second.range);
    classes_[index].erase(place);
    if (classes_[index].empty()) in_use_ &= ~(uint64_t{1} << index);
  }

  // Calls `visit(item, overlap)` until it returns false.
  template <typename Visit>
  void ForEachIn(Range range, Visit visit) const {
    for (uint64_t left = in_use_; left != 0; left &= left - 1) {
      const int index = std::countr_zero(left);
      const uint64_t longest = (uint64_t{2} << index) - 1;
      auto next = classes_[index].lower_bound(range.begin - std::min(range.begin, longest - 1));
      for (; next != classes_[index].end() && next->first < range.end; ++next) {
        const Range overlap = range.Within(next->second.range);
        if (!overlap.empty() && !visit(*next->second.item, overlap)) return;
      }
    }
  }

 private:
  static int ClassOf(Range range) { return std::bit_width(range.length()) - 1; }

  std::array<Class, 64> classes_;
  uint64_t in_use_ = 0;
};

}  // namespace fauxnic::checker
