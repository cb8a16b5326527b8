#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include "core/fifo.h"
#include "traces/tools/causes.h"

namespace fauxnic::trace {

// All that several traces will do, so that no line waits for what never comes.
struct Prospects {
  static absl::StatusOr<Prospects> Of(const std::vector<FilePtr>& files,
                                      const Directory& directory);

  struct Total {
    uint64_t count = 0;
    std::optional<uint32_t> only_in = {};  // The trace, unless there are several.
  };
  Total TotalOf(const Happening& happening) const;
  // How many more messages were received than their senders' traces have.
  uint64_t UnsentMessages() const;

  absl::flat_hash_map<Happening, Total> totals;
  absl::flat_hash_map<Happening, std::map<uint32_t, Causes::Use>> last_uses;  // By each trace.
};

// Puts the lines of several traces in one order: by their times, except that none comes before
// its causes. A clock that proves to be behind is moved on.
class Interleaver {
 public:
  using Visit = absl::FunctionRef<void(uint32_t trace, const Cursor& cursor, Time time)>;
  // For two traces, the least by which the second's offset must exceed the first's.
  using Leads = std::map<std::pair<uint32_t, uint32_t>, Time>;

  // Both must outlive it. An offset is added to the times of its trace.
  Interleaver(const Directory& directory, const Prospects& prospects, std::vector<Time> offsets);

  absl::Status Run(const std::vector<FilePtr>& files, Visit visit);

  const std::vector<Time>& offsets() const { return offsets_; }
  const Leads& leads() const { return leads_; }
  // How many lines had to go before a cause, since every trace was waiting for another.
  uint64_t contradictions() const { return contradictions_; }

 private:
  struct Input {
    Cursor cursor;
    Causes causes;
    Causes::OfLine line = {};
    bool ended = false;
  };
  struct Stamp {
    uint32_t trace;
    Time own_time;
    Time time;
  };
  struct History {
    uint64_t count = 0;
    Fifo<Stamp> latest;
  };
  // From the mildest. A destruction waits for others' completions only to be safe.
  enum class Wait : uint8_t { kNone, kForUsers, kForCause };

  static absl::Status Advance(Input& input);
  bool Binds(const Causes::Cause& cause) const;
  const std::map<uint32_t, Causes::Use>* UsersOf(const Happening& ended) const;
  Wait WaitOf(uint32_t trace) const;
  std::optional<uint32_t> Choose();
  Time Admit(uint32_t trace);
  void NoteLead(uint32_t cause, Time cause_time, uint32_t effect);

  const Directory& directory_;
  const Prospects& prospects_;
  std::vector<Time> offsets_;
  std::vector<Input> inputs_;
  absl::flat_hash_map<Happening, History> histories_;
  Leads leads_;
  Time now_ = Time::min();
  uint64_t contradictions_ = 0;
};

}  // namespace fauxnic::trace
