#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <absl/status/status.h>

#include "traces/record.h"
#include "traces/writer.h"

namespace fauxnic {

namespace trace {
class Tail;
}

struct RecordingOptions {
  std::string path;
  std::optional<uint64_t> keep = {};  // Bytes of the latest lines.
  bool stops_on_error = false;
  bool model_events = false;
  bool payloads = false;
};

// Where every kind of run sends its records: a file, behind --keep and --stop-on.
class TraceOutput final : public trace::Sink {
 public:
  // It borrows `fd`.
  TraceOutput(int fd, const RecordingOptions& options, trace::Header header);
  ~TraceOutput() override;

  void Write(const trace::Record& record) override;

  // For a live run, in which no line before `now` is still to come. What has been written so far
  // can then be read.
  void Flush(Time now);

  // Returns the first error.
  absl::Status Finish();

  // It wants no more lines, because of --stop-on or because the file can't be written.
  bool ended() const { return ending_.has_value(); }

 private:
  // What --stop-on still lets through: the flushes that follow an error, and its other end.
  struct Aftermath {
    std::string error;
    Time until{};
    size_t bytes_left = 0;
  };

  bool Admits(const trace::Record& record);

  RecordingOptions options_;
  trace::Writer writer_;
  std::unique_ptr<trace::Tail> tail_;
  std::optional<Aftermath> aftermath_;
  std::optional<absl::Status> ending_;
};

}  // namespace fauxnic
