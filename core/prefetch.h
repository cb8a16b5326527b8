#pragma once

#include <algorithm>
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

inline void Prefetch(const void* start, size_t size) {
  constexpr uintptr_t kLine = 64;
  const auto first = reinterpret_cast<uintptr_t>(start);
  for (uintptr_t line = first & ~(kLine - 1); line < first + size; line += kLine) {
    __builtin_prefetch(reinterpret_cast<const void*>(line));
  }
}

template <typename T>
void Prefetch(const T* object) {
  Prefetch(object, sizeof(T));
}

// The scattered objects that one kind of work goes through, so that one round can fetch them all.
class Footprint {
 public:
  template <typename T>
  void Add(const T* object) {
    Add(object, sizeof(T));
  }
  void Add(const void* start, size_t size) {
    Append(reinterpret_cast<uintptr_t>(start) << kSizeBits | size);
  }
  template <typename T>
  void AddOnce(const T* object) {
    const auto is_it = [&](uint64_t part) {
      return part >> kSizeBits == reinterpret_cast<uintptr_t>(object);
    };
    if (std::ranges::none_of(parts(), is_it)) Add(object);
  }
  void AddRange(const void* start, const void* end) {
    Add(start, static_cast<const std::byte*>(end) - static_cast<const std::byte*>(start));
  }
  void AddAll(const Footprint& other) {
    for (const uint64_t part : other.parts()) Append(part);
  }

  // For up to two more that change from time to time.
  template <size_t Index>
  void Follow(const void* line) {
    std::get<Index>(followed_) = line;
  }

  void Prefetch() const {
    for (const void* line : followed_) __builtin_prefetch(line);
    for (const uint64_t part : parts()) {
      fauxnic::Prefetch(reinterpret_cast<const void*>(part >> kSizeBits), part % (1 << kSizeBits));
    }
  }

 private:
  static constexpr int kSizeBits = 12;

  std::span<const uint64_t> parts() const { return std::span(parts_).first(count_); }
  // What there is no room for is just not prefetched.
  void Append(uint64_t part) {
    if (count_ < parts_.size()) parts_[count_++] = part;
  }

  size_t count_ = 0;
  std::array<const void*, 2> followed_{};
  std::array<uint64_t, 13> parts_{};
};

}  // namespace fauxnic
