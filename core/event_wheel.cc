#include "core/event_wheel.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace fauxnic {
namespace {

// An insertion sort, for events that are nearly in order.
void Settle(std::span<QueuedEvent> events) {
  QueuedEvent* const first = events.data();
  for (QueuedEvent* next = first + 1; next != std::to_address(events.end()); ++next) {
    if (next->time >= next[-1].time) continue;
    const auto [time, target, argument] = *next;
    QueuedEvent* place = next;
    for (; place != first && time < place[-1].time; --place) {
      place->Assign(place[-1].time, place[-1].target, place[-1].argument);
    }
    place->Assign(time, target, argument);
  }
}

}  // namespace

uint32_t EventWheel::OffsetOf(const QueuedEvent& event) {
  return static_cast<uint64_t>(event.time.count()) % (1 << kSlotBits);
}

EventWheel::Chunk* EventWheel::ChunkEndingAt(const QueuedEvent* end) {
  return reinterpret_cast<Chunk*>((reinterpret_cast<uintptr_t>(end) - 1) & -sizeof(Chunk));
}

size_t EventWheel::CountUpTo(const QueuedEvent* end) {
  const Chunk& chunk = *ChunkEndingAt(end);
  return chunk.events_before + (end - chunk.events.data());
}

[[gnu::cold, gnu::noinline]] void EventWheel::AddBlock() {
  for (Chunk& fresh : *blocks_.emplace_back(std::make_unique<Block>())) Free(fresh);
}

EventWheel::Chunk& EventWheel::NewChunk() {
  if (free_ == nullptr) AddBlock();
  return *std::exchange(free_, free_->earlier);
}

void EventWheel::Free(Chunk& chunk) { chunk.earlier = std::exchange(free_, &chunk); }

[[gnu::noinline]] void EventWheel::AddInNewChunk(Time time, uintptr_t target, uintptr_t argument) {
  Chunk& chunk = NewChunk();
  chunk.events[0].Assign(time, target, argument);
  const size_t index = IndexOf(SlotOf(time));
  if (const QueuedEvent* const end = std::exchange(ends_[index], &chunk.events[1])) {
    chunk.earlier = ChunkEndingAt(end);
    chunk.events_before = CountUpTo(end);
  } else {
    chunk.earlier = nullptr;
    chunk.events_before = 0;
    occupied_[index / 64] |= uint64_t{1} << (index % 64);
    ++occupied_count_;
  }
}

int64_t EventWheel::FirstOccupiedAfter(int64_t slot) const {
  if (occupied_count_ == 0) return kNoSlot;
  for (uint64_t next = slot + 1;; next = (next | 63) + 1) {
    const uint64_t ahead = occupied_[next % kSlots / 64] >> (next % 64);
    if (ahead != 0) return static_cast<int64_t>(next) + std::countr_zero(ahead);
  }
}

void EventWheel::VisitNewestFirst(const QueuedEvent* end, auto visit) {
  for (const Chunk* chunk = ChunkEndingAt(end);;) {
    while (end != chunk->events.data()) visit(*--end);
    chunk = chunk->earlier;
    if (chunk == nullptr) return;
    end = std::to_address(chunk->events.end());
  }
}

Time EventWheel::EarliestIn(int64_t slot) const {
  Time earliest = kNever;
  VisitNewestFirst(ends_[IndexOf(slot)],
                   [&](const QueuedEvent& event) { earliest = std::min(earliest, event.time); });
  return earliest;
}

std::span<QueuedEvent> EventWheel::Empty(int64_t slot) {
  const size_t index = IndexOf(slot);
  QueuedEvent* const end = std::exchange(ends_[index], nullptr);
  occupied_[index / 64] &= ~(uint64_t{1} << (index % 64));
  --occupied_count_;
  const size_t count = CountUpTo(end);
  if (count > kFew) return Distribute(end);
  Chunk& chunk = *ChunkEndingAt(end);
  if (count == 1) {
    sorted_[0].Assign(chunk.events[0].time, chunk.events[0].target, chunk.events[0].argument);
  } else {
    Rank(chunk, count);
  }
  Free(chunk);
  return {sorted_.data(), count};
}

// An event's place is the number of those that come before it. Counting them for all at once takes
// no branch on a time, which would often be mispredicted. The lanes past `count` are ignored.
void EventWheel::Rank(const Chunk& chunk, size_t count) {
  using Four = int32_t __attribute__((vector_size(16)));
  std::array<int32_t, kFew> keys;
  for (uint32_t i = 0; i < kFew; ++i) {
    keys[i] = static_cast<int32_t>((OffsetOf(chunk.events[i]) * std::bit_ceil(kFew)) + i);
  }
  const auto lanes = std::bit_cast<std::array<Four, kFew / 4>>(keys);
  std::array<Four, kFew / 4> earlier{};
  for (const int32_t key : std::span(keys).first(count)) {
    for (size_t i = 0; i < lanes.size(); ++i) earlier[i] -= key < lanes[i];  // True is -1.
  }
  const auto places = std::bit_cast<std::array<uint32_t, kFew>>(earlier);
  for (size_t i = 0; i < count; ++i) {
    const QueuedEvent& event = chunk.events[i];
    sorted_[places[i]].Assign(event.time, event.target, event.argument);
  }
}

// A counting sort into about as many buckets as there are events, which leaves little for insertion
// to do. Very many get a bucket for each picosecond, so that it can never be much.
[[gnu::noinline]] std::span<QueuedEvent> EventWheel::Distribute(const QueuedEvent* end) {
  constexpr size_t kVeryMany = 2048;
  const size_t count = CountUpTo(end);
  if (sorted_.size() <= count) sorted_.resize(2 * count);
  const std::span sorted(sorted_.data(), count);

  const int bits = count < kVeryMany ? static_cast<int>(std::bit_width(count)) : kSlotBits;
  places_.assign(size_t{1} << bits, 0);
  const auto place_of = [shift = kSlotBits - bits,
                         places = places_.data()](const QueuedEvent& event) -> uint32_t& {
    return places[OffsetOf(event) >> shift];
  };
  VisitNewestFirst(end, [&](const QueuedEvent& event) { ++place_of(event); });
  std::partial_sum(places_.begin(), places_.end(), places_.begin());
  VisitNewestFirst(end, [&](const QueuedEvent& event) { sorted[--place_of(event)] = event; });
  Settle(sorted);

  for (Chunk* chunk = ChunkEndingAt(end); chunk != nullptr;) {
    Free(*std::exchange(chunk, chunk->earlier));
  }
  return sorted;
}

}  // namespace fauxnic
