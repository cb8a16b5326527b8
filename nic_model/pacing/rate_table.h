#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include <absl/status/statusor.h>

#include "core/units.h"

namespace fauxnic {

inline constexpr Rate kLowestLimit = Rate::BitsPerSecond(1'000);

struct RateLimit {
  auto operator<=>(const RateLimit&) const = default;

  Rate rate;
  uint32_t burst = 0;           // In bytes; 0 leaves it to the scheduler.
  uint16_t typical_packet = 0;  // A hint that the model needs only to tell entries apart.
};

// How far ahead of its rate a flow may start a packet, if it is to stay within `burst` bytes.
Time CreditFor(uint64_t burst, Rate rate, uint32_t packet_size);

// The limits that a NIC can hold, for all of its programs. Queue pairs that share an entry each get
// its whole rate.
class RateTable {
 public:
  struct Entry {
    uint16_t index = 0;  // From 1, since 0 stands for no limit.
    RateLimit limit;
    bool dedicated = false;
  };
  // An entry is free again when its last reference goes, which must be before the table does.
  using Reference = std::shared_ptr<const Entry>;

  // Without a highest rate, the NIC holds no limits.
  RateTable(uint32_t size, std::optional<Rate> highest) : size_(size), highest_(highest) {}
  RateTable(const RateTable&) = delete;
  RateTable& operator=(const RateTable&) = delete;

  std::optional<Rate> highest() const { return highest_; }

  // Each fails as Unimplemented if the NIC holds no limits, as InvalidArgument for a rate out of
  // range, and as ResourceExhausted if the table is full.
  absl::StatusOr<Reference> Share(const RateLimit& limit) { return Take(limit, false); }
  absl::StatusOr<Reference> Dedicate(const RateLimit& limit) { return Take(limit, true); }

 private:
  absl::StatusOr<Reference> Take(const RateLimit& limit, bool dedicated);
  void Free(const Entry* entry);

  uint32_t size_;
  std::optional<Rate> highest_;
  std::map<RateLimit, std::weak_ptr<const Entry>> shared_;
  uint16_t highest_index_ = 0;  // So far.
  std::set<uint16_t> freed_;
};

}  // namespace fauxnic
