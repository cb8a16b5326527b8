#pragma once

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>

#include "verbs_shim/channel/monotonic_clock.h"
#include "verbs_shim/recorder/ring.h"

// How this process's calls get into the rings. What a call causes is published before the call is
// made, and what it learns before it returns. So if one entry led to another, even in another
// process, it has the earlier time and is the first to be seen. Nothing here changes errno.
namespace fauxnic::recorder {

// False outside a recording, where the library does nothing.
bool IsWanted();
bool KeepsPayloads();

// Leaves the present collector for another, or with null for none. No device may be open.
void RecordTo(const char* address);

// Writes a line on stderr, the first time.
void ExplainNotRecorded(const char* reason);

// Changes when this becomes a new process to the collector: at a fork, or if the program has closed
// the connection along with its other files.
uint32_t Incarnation();
// Finds out about the second of those.
void CheckConnection();

// Null if the thread isn't being recorded.
RingWriter* ThreadRing();

// Notes the start of a wait, unless the thread has been waiting since its last entry.
void BeginWait();
// Returns how long the wait has lasted, or 0.
int64_t EndWait(int64_t now_ns);

// Providers report a failure as an errno value, or as -1.
inline int ErrorOf(int result) {
  if (result >= 0) return result;
  return errno != 0 ? errno : EIO;
}

// For something that has happened.
template <typename Entry>
void Note(const Entry& entry, int error = 0) {
  RingWriter* const ring = ThreadRing();
  if (ring == nullptr) return;
  const int64_t now_ns = MonotonicNanoseconds();
  EndWait(now_ns);
  RingWriter::HeadOf(ring->Append(entry, now_ns)).error = static_cast<uint16_t>(error);
  ring->Settle();
}

// For a call that has returned `object`, which is null if it failed.
template <typename Object>
Object* NoteMaking(Object* object, const auto& entry) {
  Note(entry, object != nullptr ? 0 : ErrorOf(-1));
  return object;
}

// The entries of a call that is about to be made.
class Intent {
 public:
  explicit Intent(RingWriter& ring) : ring_(ring), start_(ring.position()) { EndWait(time_ns_); }

  template <typename Entry>
  Entry& Add(const Entry& entry, size_t extra = 0, bool more = false) {
    Entry& added = ring_.Append(entry, time_ns_, extra);
    RingWriter::HeadOf(added).more = more ? 1 : 0;
    return added;
  }

  // If `call` fails, `count_accepted` says how many entries took effect all the same.
  int CarryOut(auto call, auto count_accepted) {
    const uint64_t end = ring_.position();
    ring_.Publish();
    const int result = call();
    if (result != 0) ring_.MarkFailed(start_, end, count_accepted(), ErrorOf(result));
    ring_.Settle();
    return result;
  }
  int CarryOut(auto call) {
    return CarryOut(call, [] { return 0; });
  }

 private:
  RingWriter& ring_;
  uint64_t start_;
  int64_t time_ns_ = MonotonicNanoseconds();
};

// For a call with one entry.
int Attempt(const auto& entry, auto call) {
  RingWriter* const ring = ThreadRing();
  if (ring == nullptr) return call();
  Intent intent(*ring);
  intent.Add(entry);
  return intent.CarryOut(call);
}

template <typename Object>
int AttemptDestruction(Object* object, int (*destroy)(Object*)) {
  return Attempt(entry::Destroy{AddressOf(object)}, [&] { return destroy(object); });
}

// Threads that share a queue take turns, or their entries could be in another order than the
// queue's. It is fair, since a thread that polls asks again at once.
class Turn {
 public:
  explicit Turn(const void* queue);
  ~Turn() {
    tickets_.served.store(tickets_.served.load(std::memory_order_relaxed) + 1,
                          std::memory_order_release);
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

  struct Tickets {
    std::atomic<uint32_t> drawn;
    std::atomic<uint32_t> served;
  };

 private:
  Tickets& tickets_;
};

}  // namespace fauxnic::recorder
