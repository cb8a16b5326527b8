#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

// A large model doesn't fit in the processor's caches, and spends most of its time waiting for
// memory unless it says what it will need. None of this affects a result, and a stale address does
// no harm. But one that isn't mapped, such as null, costs a walk of the page tables every time.
namespace fauxnic {

// An `Anticipate` method should read only what the round before has prefetched. So an event gets
// several rounds, each a few events ahead of the next.
inline constexpr int kAnticipationRounds = 3;

inline constexpr uintptr_t kCacheLineSize = 64;

// It goes to the second-level cache. The first has room for few misses, and drops the rest.
inline void Prefetch(const void* start, size_t size) {
  const auto first = reinterpret_cast<uintptr_t>(start);
  for (uintptr_t line = first & -kCacheLineSize; line < first + size; line += kCacheLineSize) {
    __builtin_prefetch(reinterpret_cast<const void*>(line), 0, 2);
  }
}

template <typename T>
void Prefetch(const T* object) {
  Prefetch(object, sizeof(T));
}

// Less than 4 KiB of memory, in one word.
class Extent {
 public:
  Extent() = default;
  Extent(const void* start, size_t size)
      : bits_(reinterpret_cast<uintptr_t>(start) << kSizeBits | size) {}

  size_t size() const { return bits_ % (1 << kSizeBits); }
  void Prefetch() const { fauxnic::Prefetch(reinterpret_cast<const void*>(begin()), size()); }
  void PrefetchStart() const { __builtin_prefetch(reinterpret_cast<const void*>(begin()), 0, 2); }

  // Grows to cover `other`, if that takes no cache line that neither has.
  bool Absorb(Extent other) {
    const uintptr_t first = std::min(begin(), other.begin());
    const size_t joined = std::max(begin() + size(), other.begin() + other.size()) - first;
    if (joined >= size() + other.size() + kCacheLineSize || joined >> kSizeBits != 0) return false;
    *this = {reinterpret_cast<const void*>(first), joined};
    return true;
  }

 private:
  static constexpr int kSizeBits = 12;

  uintptr_t begin() const { return bits_ >> kSizeBits; }

  uint64_t bits_ = 0;
};

// The scattered objects that one kind of work goes through, so that one round can fetch them all.
class Footprint {
 public:
  // The parts that change from time to time.
  enum Role : uint8_t { kRegion, kTableSlot, kSegments, kRequest, kObserved, kPace, kRoleCount };

  template <typename T>
  void Add(const T* object) {
    Add(object, sizeof(T));
  }
  // What there is no room for is just not prefetched.
  void Add(const void* start, size_t size) {
    const Extent added(start, size);
    for (Extent& part : std::span(parts_).first(count_).subspan(kRoleCount)) {
      if (part.Absorb(added)) return;
    }
    if (count_ < parts_.size()) parts_[count_++] = added;
  }
  void AddRange(const void* start, const void* end) {
    Add(start, static_cast<const std::byte*>(end) - static_cast<const std::byte*>(start));
  }

  void Follow(Role role, const void* start, size_t size = 1) { parts_[role] = {start, size}; }

  std::span<const Extent> parts() const { return std::span(parts_).first(count_); }

 private:
  size_t count_ = kRoleCount;
  std::array<Extent, 15> parts_{};
};

// A core stalls or drops prefetches once it has some twenty misses under way, so a longer list is
// issued in portions, with other work between them. But even one miss in the TLB stalls it, and
// several together take little longer, so each part's first line is issued at once.
class PrefetchQueue {
 public:
  // If it overflows, some parts are not prefetched.
  void Add(const Extent part) {
    if (part.size() == 0) return;
    part.PrefetchStart();
    parts_[added_++ % kRoom] = part;
  }
  void Add(const Footprint& footprint) {
    for (const Extent part : footprint.parts()) Add(part);
  }

  void IssuePortion() {
    if (issued_ != added_) Issue(kPortion);
  }
  void IssueAll() { Issue(kRoom); }

 private:
  static constexpr uint32_t kRoom = 64;
  static constexpr uint32_t kPortion = 8;

  void Issue(uint32_t most) {
    const uint32_t end = issued_ + std::min(most, added_ - issued_);
    for (uint32_t next = issued_; next != end; ++next) parts_[next % kRoom].Prefetch();
    issued_ = end;
  }

  uint32_t added_ = 0;
  uint32_t issued_ = 0;
  std::array<Extent, kRoom> parts_{};
};

}  // namespace fauxnic
