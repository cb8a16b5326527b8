#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>

#include "traces/tools/linker.h"
#include "traces/writer.h"

namespace fauxnic::trace {

// Holds the latest lines of a trace, and of the earlier ones only what those need in order to
// replay. Its memory grows with `bytes` and with what is alive or outstanding, never with the run.
class Tail final : public Sink {
 public:
  Tail(uint64_t bytes, Sink& next) : room_(bytes), next_(next) {}

  void Write(const Record& record) override;

  // Writes the snapshot, and then the latest lines. Nothing may be written after it.
  void Finish();

 private:
  struct Held {
    Record record;
    size_t size;
  };

  void Evict();
  PartSet Sweep();

  uint64_t room_;
  Sink& next_;
  std::deque<Held> latest_;
  uint64_t size_ = 0;
  std::string text_;

  Linker earlier_;
  size_t lines_until_sweep_ = 0;
};

}  // namespace fauxnic::trace
