#pragma once

#include <deque>
#include <memory>

#include <absl/status/statusor.h>

#include "sim/replay/foresight.h"
#include "sim/replay/synthesiser.h"
#include "traces/census.h"
#include "traces/reader.h"

namespace fauxnic::replay {

// The lines that a replay performs: a trace's own, less those that had no effect, and among them
// those of its missing peers.
class Script {
 public:
  // `foresight` must outlive it.
  static absl::StatusOr<std::unique_ptr<Script>> Open(std::shared_ptr<const trace::File> file,
                                                      const Foresight& foresight);
  Script(std::unique_ptr<trace::Reader> reader, const Foresight& foresight)
      : reader_(std::move(reader)), synthesiser_(census_, foresight) {}

  // Returns false at the end.
  absl::StatusOr<bool> Next(trace::Record& record, trace::Meaning& meaning);

  const trace::Reader& reader() const { return *reader_; }
  const trace::Census& census() const { return census_; }

 private:
  absl::StatusOr<bool> Fetch(trace::Record& record);

  std::unique_ptr<trace::Reader> reader_;
  trace::Census census_;
  Synthesiser synthesiser_;
  std::deque<trace::Record> pending_;
};

// Whether the line ends a queue pair's work, or a key's use.
bool TakesDown(const trace::Record& record);

}  // namespace fauxnic::replay
