#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "verbs_shim/recorder/ring.h"

namespace fauxnic {

// The collector's end of one thread's ring. A program can write anything there at any time, so
// whatever is checked has been copied first.
class RingReader {
 public:
  // Null if the file is no ring.
  static std::unique_ptr<RingReader> Map(int file);
  ~RingReader() { header().closed = 1; }
  RingReader(const RingReader&) = delete;
  RingReader& operator=(const RingReader&) = delete;

  // Takes note of how much has been published. Nothing beyond that is read.
  void Look();

  // The time of the next entry, if there is one.
  std::optional<int64_t> NextTime();
  // Whether the next entry's call is still under way.
  bool NextIsPending();
  // Those that have been seen will be taken as they are.
  void StopWaitingForCalls() { settled_ = published_; }

  // Returns the next entry's head, and puts the rest of it in `body`.
  recorder::Head Take(std::vector<std::byte>& body);

  // Nothing more will be read from it.
  void NoteDamage() { damaged_ = true; }
  bool damaged() const { return damaged_; }
  bool exhausted() const { return damaged_ || (finished_ && position_ == published_); }
  uint64_t position() const { return position_; }

 private:
  RingReader(Mapping memory, size_t capacity) : memory_(std::move(memory)), capacity_(capacity) {}

  recorder::RingHeader& header() { return *reinterpret_cast<recorder::RingHeader*>(memory_.get()); }
  size_t offset() const { return position_ & (capacity_ - 1); }
  const std::byte* next() const { return memory_.get() + recorder::kRingOffset + offset(); }
  void Advance();

  Mapping memory_;
  size_t capacity_;
  uint64_t position_ = 0;
  uint64_t published_ = 0;
  uint64_t settled_ = 0;
  uint32_t next_size_ = 0;  // As NextTime found it.
  bool finished_ = false;
  bool damaged_ = false;
};

}  // namespace fauxnic
