#include "sim/record/ring_reader.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

namespace fauxnic {

using recorder::Head;

std::unique_ptr<RingReader> RingReader::Map(int file) {
  // If it could shrink, reading it could raise SIGBUS.
  const int seals = fcntl(file, F_GET_SEALS);
  struct stat status{};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(file, &status) != 0) return nullptr;
  const size_t capacity = status.st_size - recorder::kRingOffset;
  if (capacity != recorder::kSmallRing && capacity != recorder::kLargeRing) return nullptr;
  Mapping memory = MapShared(file, 0, status.st_size, PROT_READ | PROT_WRITE);
  if (!memory) return nullptr;
  return std::unique_ptr<RingReader>(new RingReader(std::move(memory), capacity));
}

void RingReader::Look() {
  finished_ = header().finished.load(std::memory_order_acquire) != 0;
  published_ = header().published.load(std::memory_order_acquire);
  if (published_ - position_ > capacity_) NoteDamage();
}

std::optional<int64_t> RingReader::NextTime() {
  while (!damaged_ && position_ != published_) {
    Head head{};
    std::memcpy(&head, next(), sizeof(head));
    next_size_ = head.size;
    if (head.size == 0 || head.size % sizeof(Head) != 0 ||
        head.size > std::min<uint64_t>(published_ - position_, capacity_ - offset())) {
      NoteDamage();
    } else if (head.kind == recorder::entry::All::kKindOf<recorder::entry::Padding>) {
      Advance();
    } else {
      return head.time_ns;
    }
  }
  return std::nullopt;
}

bool RingReader::NextIsPending() {
  if (position_ < settled_ || finished_) return false;
  settled_ = header().settled.load(std::memory_order_acquire);
  return position_ >= settled_;
}

// The head is read afresh, since the call may have failed since its time was looked at.
Head RingReader::Take(std::vector<std::byte>& body) {
  Head head{};
  std::memcpy(&head, next(), sizeof(head));
  body.assign(next() + sizeof(head), next() + next_size_);
  Advance();
  return head;
}

void RingReader::Advance() {
  position_ += next_size_;
  header().consumed.store(position_, std::memory_order_release);
}

}  // namespace fauxnic
