#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <absl/status/status.h>

#include "traces/record.h"
#include "traces/writer.h"

namespace fauxnic {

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
  TraceOutput(int fd, const RecordingOptions& options, trace::Header header)
      : writer_(fd, options.path, std::move(header)) {}

  void Write(const trace::Record& record) override { writer_.Write(record); }
  absl::Status Finish() { return writer_.Finish(); }

 private:
  trace::Writer writer_;
};

}  // namespace fauxnic
