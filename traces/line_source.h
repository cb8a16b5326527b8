#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

struct ZSTD_DCtx_s;

namespace fauxnic::trace {

inline constexpr size_t kMaxLineSize = 1 << 20;
inline constexpr uint64_t kMaxFrameSize = 1 << 30;  // Once decompressed.

// A trace's bytes, which any number of readers can go through. A pipe is first copied to a
// temporary file for that.
class File {
 public:
  // The path "-" is standard input.
  static absl::StatusOr<std::shared_ptr<const File>> Open(const std::string& path);
  // It takes over `fd`.
  File(int fd, std::string name) : fd_(fd), name_(std::move(name)) {}
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  // One that nobody else can see, for a Writer to fill.
  static absl::StatusOr<std::shared_ptr<const File>> Temporary(const std::string& name);

  int fd() const { return fd_; }
  const std::string& name() const { return name_; }

 private:
  int fd_;
  std::string name_;
};

// Goes through a file's lines in bounded memory, however they end and whether or not it is zstd.
class LineSource {
 public:
  // This much can be read beyond any line, as simdjson needs.
  static constexpr size_t kPadding = 64;

  explicit LineSource(std::shared_ptr<const File> file);
  ~LineSource();
  LineSource(const LineSource&) = delete;
  LineSource& operator=(const LineSource&) = delete;

  // The next that isn't blank, which lasts until the next call; or nothing at the end.
  absl::StatusOr<std::optional<std::string_view>> Next();

  uint64_t line() const { return line_; }
  // Whether the file ended within the last line, and whether within a zstd frame.
  bool line_is_open() const { return line_is_open_; }
  bool frame_is_open() const { return frame_size_ > 0 && ended_; }

  // Such as "run.jsonl:3: cause".
  absl::Status Error(uint64_t line, const std::string& cause) const;

 private:
  absl::Status Refill();
  absl::Status Sniff();
  absl::StatusOr<size_t> ReadFile(char* to, size_t room);
  absl::StatusOr<size_t> Decompress(char* to, size_t room);
  size_t UnifyLineEnds(char* start, size_t size);

  std::shared_ptr<const File> file_;
  uint64_t offset_ = 0;
  bool begun_ = false;
  bool ended_ = false;

  ZSTD_DCtx_s* decompressor_ = nullptr;
  std::vector<char> compressed_;
  std::string_view undecompressed_;
  uint64_t frame_size_ = 0;  // So far, and at least 1 within a frame.

  std::vector<char> text_;
  std::string_view rest_;
  bool after_return_ = false;
  uint64_t line_ = 0;
  bool line_is_open_ = false;
};

}  // namespace fauxnic::trace
