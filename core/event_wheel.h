#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/event_handler.h"
#include "core/units.h"

namespace fauxnic {

// The events of the near future, unsorted within slots of time. Slots are numbered from the start
// of time, and its user keeps those in use within kSlots of each other.
class EventWheel {
 public:
  static constexpr size_t kSlots = 4096;
  static constexpr int64_t kNoSlot = INT64_MAX;

  static int64_t SlotOf(Time time) { return time.count() >> kSlotBits; }

  // Returns false if the slot needs Extend first.
  bool TryAdd(int64_t slot, Time time, uintptr_t target, uintptr_t argument) {
    QueuedEvent*& end = ends_[IndexOf(slot)];
    if (reinterpret_cast<uintptr_t>(end) % sizeof(Chunk) == 0) return false;
    QueuedEvent* const added = end++;
    added->Assign(time, target, argument);
    return true;
  }
  void Extend(int64_t slot);

  int64_t FirstOccupiedAfter(int64_t slot) const;

  // The rest are for an occupied slot.
  size_t CountIn(int64_t slot) const;
  Time EarliestIn(int64_t slot) const;
  // Some of them, in no order: all, if they are few.
  std::span<const QueuedEvent> LatestIn(int64_t slot) const;
  // Moves its events to `sorted`, by time and then in the order added.
  void Empty(int64_t slot, std::span<QueuedEvent> sorted);

 private:
  static constexpr int kSlotBits = 14;  // About 16 ns.

  // A slot is a stack of these. Their alignment lets one pointer say where its events end, which
  // chunk that is in, and whether there is room.
  struct alignas(1024) Chunk {
    Chunk* earlier = nullptr;
    size_t events_before = 0;
    std::array<QueuedEvent, 42> events;
  };
  static_assert(offsetof(Chunk, events) + sizeof(Chunk::events) == alignof(Chunk));
  using Block = std::array<Chunk, 32>;

  static size_t IndexOf(int64_t slot) { return static_cast<uint64_t>(slot) % kSlots; }
  static Chunk* ChunkEndingAt(const QueuedEvent* end);
  void VisitNewestFirst(int64_t slot, auto visit) const;
  void Distribute(int64_t slot, std::span<QueuedEvent> sorted);

  size_t occupied_count_ = 0;
  Chunk* free_ = nullptr;  // The most recently used first.
  std::vector<uint32_t> places_;
  std::vector<std::unique_ptr<Block>> blocks_;
  std::array<uint64_t, kSlots / 64> occupied_{};
  std::array<QueuedEvent*, kSlots> ends_{};  // Null for an empty slot.
};

}  // namespace fauxnic
