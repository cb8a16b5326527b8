#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include <absl/container/flat_hash_map.h>

#include "traces/census.h"
#include "traces/writer.h"
#include "verbs_shim/recorder/entries.h"

namespace fauxnic {

// Turns the entries of recorded threads into the lines of a trace. A line that a reader's Census
// would refuse is left out.
class Transcriber {
 public:
  // Processes and threads get their numbers with their first lines.
  struct Process {
    bool is_fabric = false;
    std::optional<uint32_t> number = {};
    uint32_t threads = 0;
    uint32_t latest_thread = 0;
    absl::flat_hash_map<recorder::Address, trace::Handle> handles = {};
  };
  struct Thread {
    Process& process;
    std::optional<uint32_t> number = {};
  };

  explicit Transcriber(trace::Sink& sink) : sink_(sink) {}

  // Returns false if no recorder would have written that.
  bool Transcribe(Thread& thread, Time time, const recorder::Head& head,
                  std::span<const std::byte> body);

  // Destroys the contexts that it left open.
  void End(Process& process, Time time);

  uint64_t left_out() const { return left_out_; }
  const std::string& first_left_out() const { return first_left_out_; }

 private:
  class Translation;

  bool Write(Thread& thread, trace::Record& record);

  trace::Sink& sink_;
  trace::Census census_;
  trace::Handle last_handle_ = trace::kNoHandle;
  uint32_t processes_ = 0;
  uint64_t left_out_ = 0;
  std::string first_left_out_;  // Its op.
};

}  // namespace fauxnic
