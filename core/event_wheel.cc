#include "core/event_wheel.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace fauxnic {
namespace {

// One step of an insertion sort: the first `count` are in order, and the next is free.
void Insert(std::span<QueuedEvent> sorted, size_t count, const QueuedEvent& event) {
  const auto [time, target, argument] = event;
  size_t place = count;
  for (; place > 0 && time < sorted[place - 1].time; --place) {
    const QueuedEvent& later = sorted[place - 1];
    sorted[place].Assign(later.time, later.target, later.argument);
  }
  sorted[place].Assign(time, target, argument);
}

}  // namespace

EventWheel::Chunk* EventWheel::ChunkEndingAt(const QueuedEvent* end) {
  return reinterpret_cast<Chunk*>((reinterpret_cast<uintptr_t>(end) - 1) & -sizeof(Chunk));
}

void EventWheel::Extend(int64_t slot) {
  if (free_ == nullptr) [[unlikely]] {
    for (Chunk& fresh : *blocks_.emplace_back(std::make_unique<Block>())) {
      fresh.earlier = std::exchange(free_, &fresh);
    }
  }
  Chunk& chunk = *std::exchange(free_, free_->earlier);
  const size_t index = IndexOf(slot);
  if (ends_[index] == nullptr) {
    occupied_[index / 64] |= uint64_t{1} << (index % 64);
    ++occupied_count_;
    chunk.earlier = nullptr;
    chunk.events_before = 0;
  } else {
    chunk.earlier = ChunkEndingAt(ends_[index]);
    chunk.events_before = CountIn(slot);
  }
  ends_[index] = chunk.events.data();
}

int64_t EventWheel::FirstOccupiedAfter(int64_t slot) const {
  if (occupied_count_ == 0) return kNoSlot;
  for (uint64_t next = slot + 1;; next = (next | 63) + 1) {
    const uint64_t ahead = occupied_[next % kSlots / 64] >> (next % 64);
    if (ahead != 0) return static_cast<int64_t>(next) + std::countr_zero(ahead);
  }
}

std::span<const QueuedEvent> EventWheel::LatestIn(int64_t slot) const {
  const QueuedEvent* const end = ends_[IndexOf(slot)];
  return {ChunkEndingAt(end)->events.data(), end};
}

size_t EventWheel::CountIn(int64_t slot) const {
  return ChunkEndingAt(ends_[IndexOf(slot)])->events_before + LatestIn(slot).size();
}

void EventWheel::VisitNewestFirst(int64_t slot, auto visit) const {
  const QueuedEvent* event = ends_[IndexOf(slot)];
  for (const Chunk* chunk = ChunkEndingAt(event);;) {
    while (event != chunk->events.data()) visit(*--event);
    chunk = chunk->earlier;
    if (chunk == nullptr) return;
    event = std::to_address(chunk->events.end());
  }
}

Time EventWheel::EarliestIn(int64_t slot) const {
  Time earliest = kNever;
  VisitNewestFirst(slot,
                   [&](const QueuedEvent& event) { earliest = std::min(earliest, event.time); });
  return earliest;
}

void EventWheel::Empty(int64_t slot, std::span<QueuedEvent> sorted) {
  constexpr size_t kFew = 12;
  const size_t index = IndexOf(slot);
  Chunk* chunk = ChunkEndingAt(ends_[index]);
  if (sorted.size() <= kFew) {
    for (size_t i = 0; i < sorted.size(); ++i) Insert(sorted, i, chunk->events[i]);
  } else {
    Distribute(slot, sorted);
  }
  while (chunk != nullptr) {
    Chunk* const earlier = std::exchange(chunk->earlier, free_);
    free_ = std::exchange(chunk, earlier);
  }
  ends_[index] = nullptr;
  occupied_[index / 64] &= ~(uint64_t{1} << (index % 64));
  --occupied_count_;
}

// A counting sort into about as many buckets as there are events, which leaves little for insertion
// to do. Very many get a bucket for each picosecond, so that it can never be much.
void EventWheel::Distribute(int64_t slot, std::span<QueuedEvent> sorted) {
  constexpr size_t kVeryMany = 2048;
  const int bits =
      sorted.size() < kVeryMany ? static_cast<int>(std::bit_width(sorted.size())) : kSlotBits;
  places_.assign(size_t{1} << bits, 0);
  const auto place_of = [shift = kSlotBits - bits,
                         places = places_.data()](const QueuedEvent& event) -> uint32_t& {
    return places[static_cast<uint64_t>(event.time.count()) % (1 << kSlotBits) >> shift];
  };
  VisitNewestFirst(slot, [&](const QueuedEvent& event) { ++place_of(event); });
  std::partial_sum(places_.begin(), places_.end(), places_.begin());
  VisitNewestFirst(slot, [&](const QueuedEvent& event) { sorted[--place_of(event)] = event; });
  for (size_t i = 1; i < sorted.size(); ++i) {
    if (sorted[i].time < sorted[i - 1].time) Insert(sorted, i, sorted[i]);
  }
}

}  // namespace fauxnic
