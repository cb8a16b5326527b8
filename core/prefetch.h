#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

// A large model doesn't fit in the processor's caches, and spends most of its time waiting for
// memory unless it says what it will need. None of this affects a result, and a stale address does
// no harm.
namespace fauxnic {

// An `Anticipate` method should read only what the round before has prefetched. So an event gets
// several rounds, each a few events ahead of the next.
inline constexpr int kAnticipationRounds = 3;

void ForEachCacheLine(const void* start, size_t size, auto visit) {
  constexpr uintptr_t kLine = 64;
  const auto first = reinterpret_cast<uintptr_t>(start);
  for (uintptr_t line = first & ~(kLine - 1); line < first + size; line += kLine) {
    visit(reinterpret_cast<const void*>(line));
  }
}

// It goes to the second-level cache. The first has room for few misses, and drops the rest.
inline void Prefetch(const void* start, size_t size) {
  ForEachCacheLine(start, size, [](const void* line) { __builtin_prefetch(line, 0, 2); });
}

template <typename T>
void Prefetch(const T* object) {
  Prefetch(object, sizeof(T));
}

// The scattered objects that one kind of work goes through, so that one round can fetch them all.
class Footprint {
 public:
  // The parts that change from time to time.
  enum Role : uint8_t { kPace, kRequest, kSegments, kRegion, kTableSlot, kObserved, kRoleCount };

  template <typename T>
  void Add(const T* object) {
    Add(object, sizeof(T));
  }
  // What there is no room for is just not prefetched.
  void Add(const void* start, size_t size) {
    if (count_ < parts_.size()) parts_[count_++] = PartOf(start, size);
  }
  void AddRange(const void* start, const void* end) {
    Add(start, static_cast<const std::byte*>(end) - static_cast<const std::byte*>(start));
  }

  void Follow(Role role, const void* start, size_t size = 1) { parts_[role] = PartOf(start, size); }

  void ForEachPart(auto visit) const {
    for (const uint64_t part : std::span(parts_).first(count_)) {
      visit(reinterpret_cast<const void*>(part >> kSizeBits), part % (1 << kSizeBits));
    }
  }
  void Prefetch() const {
    ForEachPart([](const void* start, size_t size) { fauxnic::Prefetch(start, size); });
  }

 private:
  static constexpr int kSizeBits = 12;

  static uint64_t PartOf(const void* start, size_t size) {
    return reinterpret_cast<uintptr_t>(start) << kSizeBits | size;
  }

  size_t count_ = kRoleCount;
  std::array<uint64_t, 15> parts_{};
};

// A core stalls once it has some twenty misses under way. So a longer list is issued in portions,
// with other work between them.
class PrefetchQueue {
 public:
  // If it overflows, some lines are not prefetched.
  void Add(const void* start, size_t size) {
    uint8_t next = added_;
    ForEachCacheLine(start, size, [&](const void* line) { lines_[next++] = line; });
    added_ = next;
  }
  void Add(const Footprint& footprint) {
    footprint.ForEachPart([this](const void* start, size_t size) { Add(start, size); });
  }

  void IssuePortion() {
    if (issued_ != added_) Issue(kPortion);
  }
  void IssueAll() { Issue(lines_.size()); }

 private:
  static constexpr size_t kPortion = 17;

  void Issue(size_t most) {
    uint8_t next = issued_;
    for (; most > 0 && next != added_; --most) __builtin_prefetch(lines_[next++], 0, 2);
    issued_ = next;
  }

  uint8_t added_ = 0;  // Both wrap with the array.
  uint8_t issued_ = 0;
  std::array<const void*, 256> lines_{};
};

}  // namespace fauxnic
