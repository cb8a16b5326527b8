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

  void Add(Time time, uintptr_t target, uintptr_t argument) {
    QueuedEvent*& end = ends_[IndexOf(SlotOf(time))];
    if (reinterpret_cast<uintptr_t>(end) % sizeof(Chunk) == 0) {
      return AddInNewChunk(time, target, argument);
    }
    QueuedEvent* const added = end++;
    added->Assign(time, target, argument);
  }

  int64_t FirstOccupiedAfter(int64_t slot) const;

  // The rest are for an occupied slot.
  Time EarliestIn(int64_t slot) const;
  // Takes its events out, by time and then in the order added. They last until the next call, and
  // there is room for one more behind them.
  std::span<QueuedEvent> Empty(int64_t slot);

 private:
  static constexpr int kSlotBits = 14;  // About 16 ns.
  static constexpr size_t kFew = 12;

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
  static uint32_t OffsetOf(const QueuedEvent& event);  // Within its slot.
  static size_t CountUpTo(const QueuedEvent* end);
  static void VisitNewestFirst(const QueuedEvent* end, auto visit);
  void AddInNewChunk(Time time, uintptr_t target, uintptr_t argument);
  void AddBlock();
  Chunk& NewChunk();
  void Free(Chunk& chunk);
  void Rank(const Chunk& chunk, size_t count);
  std::span<QueuedEvent> Distribute(const QueuedEvent* end);

  size_t occupied_count_ = 0;
  Chunk* free_ = nullptr;  // The most recently used first.
  std::vector<std::unique_ptr<Block>> blocks_;
  std::vector<QueuedEvent> sorted_ = std::vector<QueuedEvent>(kFew + 1);
  std::vector<uint32_t> places_;
  std::array<uint64_t, kSlots / 64> occupied_{};
  std::array<QueuedEvent*, kSlots> ends_{};  // Null for an empty slot.
};

}  // namespace fauxnic
