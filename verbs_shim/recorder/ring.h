#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "verbs_shim/channel/mapping.h"
#include "verbs_shim/recorder/entries.h"

// Each thread writes to a ring of its own, in a memfd that it hands to the collector. So whatever
// it has published outlives it.
namespace fauxnic::recorder {

// Positions count bytes, and never wrap.
struct RingHeader {
  alignas(64) std::atomic<uint64_t> published;
  // The entries from here on are of a call that is under way, and may yet be given an error.
  std::atomic<uint64_t> settled;
  std::atomic<uint32_t> finished;  // The thread has ended.

  alignas(64) std::atomic<uint64_t> consumed;
  std::atomic<uint32_t> closed;  // The collector wants no more.
};

inline constexpr size_t kRingOffset = 4096;
inline constexpr size_t kSmallRing = 4 << 20;
inline constexpr size_t kLargeRing = 32 << 20;

struct Message {
  enum Kind : uint32_t { kNewRing, kRingIsFull };

  Kind kind = kNewRing;  // That comes with its memfd.
  uint32_t version = kProtocolVersion;
};

// A process's connection to the collector, whose end is the end of the process.
class Connection {
 public:
  // Fails with errno, which is EACCES if the collector is another user's.
  static std::optional<Connection> Open(const char* address);

  // It is -1 if the program has closed it, whatever may now have its number.
  int fd() const;

 private:
  Connection(int fd, ino_t inode) : fd_(fd), inode_(inode) {}

  int fd_;
  ino_t inode_;
};

class RingWriter {
 public:
  // Null, with errno, on failure. `capacity` is a power of two.
  static std::unique_ptr<RingWriter> Open(const Connection& connection, size_t capacity);
  ~RingWriter() { header().finished.store(1, std::memory_order_release); }
  RingWriter(const RingWriter&) = delete;
  RingWriter& operator=(const RingWriter&) = delete;

  // Waits for room if it must, and leaves `extra` bytes after the entry.
  template <typename Entry>
  Entry& Append(const Entry& entry, int64_t time_ns, size_t extra = 0) {
    const auto size = static_cast<uint32_t>((sizeof(Entry) + extra + (2 * sizeof(Head)) - 1) /
                                            sizeof(Head) * sizeof(Head));
    if (position_ + size > limit_) [[unlikely]]
      MakeRoom(size);
    Head& head = HeadAt(position_) = {size, entry::All::kKindOf<Entry>, 0, 0, time_ns};
    position_ += size;
    return *new (&head + 1) Entry(entry);
  }
  static Head& HeadOf(auto& entry) { return reinterpret_cast<Head*>(&entry)[-1]; }

  void Publish() { header().published.store(position_, std::memory_order_release); }
  void Settle() {
    header().settled.store(position_, std::memory_order_release);
    Publish();
  }

  // Gives an error to the entries between two positions, but for the first `accepted`.
  void MarkFailed(uint64_t from, uint64_t to, size_t accepted, int error);

  uint64_t position() const { return position_; }
  // Entries can still be appended, but nobody will read them.
  bool abandoned() const { return abandoned_; }

 private:
  RingWriter(const Connection& connection, Mapping memory, size_t capacity)
      : connection_(connection), memory_(std::move(memory)), capacity_(capacity) {}

  RingHeader& header() { return *reinterpret_cast<RingHeader*>(memory_.get()); }
  Head& HeadAt(uint64_t position) {
    return *reinterpret_cast<Head*>(memory_.get() + kRingOffset + (position & (capacity_ - 1)));
  }
  void MakeRoom(uint32_t size);
  uint64_t AwaitRoomUpTo(uint64_t end);

  Connection connection_;
  Mapping memory_;
  size_t capacity_;
  uint64_t position_ = 0;
  uint64_t limit_ = 0;  // Up to here there is room, and no wrap.
  bool abandoned_ = false;
};

}  // namespace fauxnic::recorder
