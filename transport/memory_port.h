#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "core/packet.h"
#include "transport/work.h"

namespace fauxnic {

// The numbers are those of `ibv_access_flags`. Reading one's own region needs no right.
enum class Access : uint8_t {
  kLocalRead = 0,
  kLocalWrite = 1,
  kRemoteWrite = 2,
  kRemoteRead = 4,
  kRemoteAtomic = 8,
  kBindWindow = 16,
};

constexpr bool IsRemote(Access access) { return access >= Access::kRemoteWrite; }
constexpr bool Writes(Access access) {
  return access != Access::kLocalRead && access != Access::kRemoteRead;
}

struct AccessRights {
  constexpr bool Allow(Access access) const {
    return (bits & static_cast<uint8_t>(access)) == static_cast<uint8_t>(access);
  }

  uint8_t bits = 0;
};

// Where a packet's payload comes from or goes: `offset` bytes into a list of segments.
struct Placement {
  std::span<const Segment> segments;
  uint64_t offset = 0;
  Access access = Access::kLocalRead;
};

struct AtomicUpdate {
  uint64_t swap_or_add = 0;
  std::optional<uint64_t> compare;  // Absent for fetch-and-add.
  Combining combining = Combining::kAdd;
};

class SyncListener {
 public:
  virtual ~SyncListener() = default;

  // Answers the oldest unanswered Sync. `stored` is false if a store before it faulted.
  virtual void OnSynced(bool stored) = 0;
};

// The transport's way to host memory. Everything asked for here takes model time, so the transport
// shows no effect of it (a completion, a reply) until a later Sync has been answered.
class MemoryPort {
 public:
  virtual ~MemoryPort() = default;

  // Checks key, protection domain, bounds and rights. An empty segment always passes.
  virtual bool Permits(const Segment& segment, Access access) = 0;

  // Whether a peer that shows `token` may use a key that Permits has passed.
  virtual bool Admits(uint32_t key, uint32_t token) = 0;

  // Whether the first `length` bytes can be reached now. If not, a page fault is fetching them.
  virtual bool PageIn(std::span<const Segment> segments, uint64_t length, Access access) = 0;

  // Start moving `payload_size` bytes, and return false if a key forbids it. The NIC holds a
  // loading packet back until its payload has come.
  virtual bool Load(const Placement& from, Packet& packet) = 0;
  virtual bool Store(const Placement& to, PacketPtr packet) = 0;

  // Returns the old value, or nothing if the key forbids it or memory faults.
  virtual std::optional<uint64_t> Update(const Segment& word, const AtomicUpdate& update) = 0;

  // Change a memory window at once, and return false if that isn't allowed.
  virtual bool Bind(uint32_t key, const WindowBinding& binding) = 0;
  virtual bool Invalidate(uint32_t key, bool by_peer) = 0;

  // What is asked for next belongs to a packet that leaves the receive pipeline then.
  virtual void StartAt(Time time) = 0;
  virtual void Sync(SyncListener& listener) = 0;
};

}  // namespace fauxnic
