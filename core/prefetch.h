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

// It goes to the second-level cache. The first has room for few misses, and drops the rest.
inline void Prefetch(const void* start, size_t size) {
  constexpr uintptr_t kLine = 64;
  const auto first = reinterpret_cast<uintptr_t>(start);
  for (uintptr_t line = first & ~(kLine - 1); line < first + size; line += kLine) {
    __builtin_prefetch(reinterpret_cast<const void*>(line), 0, 2);
  }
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

  void Prefetch() const {
    for (const uint64_t part : std::span(parts_).first(count_)) {
      fauxnic::Prefetch(reinterpret_cast<const void*>(part >> kSizeBits), part % (1 << kSizeBits));
    }
  }

 private:
  static constexpr int kSizeBits = 12;

  static uint64_t PartOf(const void* start, size_t size) {
    return reinterpret_cast<uintptr_t>(start) << kSizeBits | size;
  }

  size_t count_ = kRoleCount;
  std::array<uint64_t, 15> parts_{};
};

}  // namespace fauxnic
