#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include <absl/status/status.h>

#include "traces/record.h"

struct ZSTD_CCtx_s;

namespace fauxnic::trace {

// Without its line end.
void AppendLine(const Record& record, std::string& text);
std::string LineOf(const Record& record);

// Takes a trace's records in order.
class Sink {
 public:
  virtual ~Sink() = default;

  virtual void Write(const Record& record) = 0;
};

// Writes a trace as it comes. The first error ends that, and Flush reports it.
class Writer final : public Sink {
 public:
  // It borrows `fd`. `path` is for messages, and if it ends in ".zst" asks for compression.
  Writer(int fd, std::string path, Header header);
  ~Writer() override;
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  void Write(const Record& record) override;

  // All that was written so far can then be read, even if nothing follows.
  absl::Status Flush();
  // Marks the trace as whole.
  absl::Status Finish();

 private:
  enum class Urgency : uint8_t { kNone, kFlush, kLast };

  void Drain(Urgency urgency);
  void WriteToFile(std::string_view bytes);

  int fd_;
  std::string path_;
  ZSTD_CCtx_s* compressor_ = nullptr;
  size_t frame_size_ = 0;
  std::string pending_;
  absl::Status status_;
};

}  // namespace fauxnic::trace
