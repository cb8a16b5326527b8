#include "traces/line_source.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <utility>

#include <absl/strings/str_cat.h>

#include "core/quantity.h"
#include "core/status_macros.h"

namespace fauxnic::trace {
namespace {

constexpr size_t kBlockSize = 1 << 16;

absl::Status SystemError(const std::string& action) {
  return absl::NotFoundError(absl::StrCat("cannot ", action, ": ", std::strerror(errno)));
}

absl::StatusOr<std::shared_ptr<const File>> CopyOf(const File& stream) {
  FAUXNIC_ASSIGN_OR_RETURN(std::shared_ptr<const File> copy, File::Temporary(stream.name()));
  std::array<char, kBlockSize> block;
  while (const ssize_t size = read(stream.fd(), block.data(), block.size())) {
    if (size < 0) return SystemError("read " + stream.name());
    for (ssize_t done = 0, written = 0; done < size; done += written) {
      written = write(copy->fd(), &block[done], size - done);
      if (written < 0) return SystemError("keep a temporary copy of " + stream.name());
    }
  }
  return copy;
}

bool IsBlank(std::string_view line) {
  return !line.starts_with('{') && line.find_first_not_of(" \t\f\v\x1a") == std::string_view::npos;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const File>> File::Open(const std::string& path) {
  const int fd = path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                             : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return SystemError("read " + path);
  auto file = std::make_shared<const File>(fd, path == "-" ? "standard input" : path);
  if (lseek(fd, 0, SEEK_CUR) < 0) return CopyOf(*file);
  return file;
}

absl::StatusOr<std::shared_ptr<const File>> File::Temporary(const std::string& name) {
  const char* const folder = std::getenv("TMPDIR");
  std::string path = absl::StrCat(folder != nullptr ? folder : "/tmp", "/fauxnic-XXXXXX");
  const int fd = mkostemp(path.data(), O_CLOEXEC);
  if (fd < 0) return SystemError("make a temporary file like " + path);
  unlink(path.c_str());
  return std::make_shared<const File>(fd, name);
}

File::~File() { close(fd_); }

LineSource::LineSource(std::shared_ptr<const File> file) : file_(std::move(file)) {}

LineSource::~LineSource() { ZSTD_freeDCtx(decompressor_); }

absl::Status LineSource::Error(uint64_t line, const std::string& cause) const {
  return absl::InvalidArgumentError(absl::StrCat(file_->name(), ":", line, ": ", cause));
}

absl::StatusOr<std::optional<std::string_view>> LineSource::Next() {
  while (!rest_.empty() || !ended_) {
    const size_t end = rest_.find('\n');
    if (std::min(end, rest_.size()) > kMaxLineSize) {
      return Error(line_ + 1, "the line is longer than the limit of " + FormatSize(kMaxLineSize));
    }
    line_is_open_ = end == std::string_view::npos;
    if (line_is_open_ && !ended_) {
      FAUXNIC_RETURN_IF_ERROR(Refill());
      continue;
    }
    std::string_view line = rest_.substr(0, end);
    rest_.remove_prefix(line.size() + (line_is_open_ ? 0 : 1));
    if (++line_ == 1 && line.starts_with("\xef\xbb\xbf")) line.remove_prefix(3);
    if (!IsBlank(line)) return line;
  }
  return std::nullopt;
}

absl::Status LineSource::Refill() {
  if (!std::exchange(begun_, true)) FAUXNIC_RETURN_IF_ERROR(Sniff());
  if (!rest_.empty()) std::memmove(text_.data(), rest_.data(), rest_.size());
  text_.resize(std::max(text_.size(), rest_.size() + kBlockSize + kPadding));
  rest_ = {text_.data(), rest_.size()};
  char* const room = &text_[rest_.size()];
  FAUXNIC_ASSIGN_OR_RETURN(const size_t size, decompressor_ != nullptr
                                                  ? Decompress(room, kBlockSize)
                                                  : ReadFile(room, kBlockSize));
  ended_ = size == 0;
  rest_ = {text_.data(), rest_.size() + UnifyLineEnds(room, size)};
  return absl::OkStatus();
}

absl::Status LineSource::Sniff() {
  std::array<char, 4> bytes{};
  FAUXNIC_ASSIGN_OR_RETURN(const size_t size, ReadFile(bytes.data(), bytes.size()));
  offset_ = 0;
  const std::string_view start(bytes.data(), size);
  // pzstd begins with a skippable frame.
  if (start == "\x28\xb5\x2f\xfd" || start == "\x50\x2a\x4d\x18") {
    decompressor_ = ZSTD_createDCtx();
    compressed_.resize(kBlockSize);
  }
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) {
    return Error(1, "the file is UTF-16; save it as UTF-8");
  }
  if (start.starts_with("\x1f\x8b")) return Error(1, "the file is gzip; use zstd, or gunzip it");
  return absl::OkStatus();
}

absl::StatusOr<size_t> LineSource::ReadFile(char* to, size_t room) {
  const ssize_t size = pread(file_->fd(), to, room, static_cast<off_t>(offset_));
  if (size < 0) return SystemError("read " + file_->name());
  offset_ += size;
  return size;
}

absl::StatusOr<size_t> LineSource::Decompress(char* to, size_t room) {
  ZSTD_outBuffer output = {to, room, 0};
  for (bool more = true; output.pos == 0 && more;) {
    if (undecompressed_.empty()) {
      FAUXNIC_ASSIGN_OR_RETURN(const size_t size, ReadFile(compressed_.data(), compressed_.size()));
      undecompressed_ = {compressed_.data(), size};
      more = size > 0;
      if (!more && frame_size_ == 0) break;
    }
    ZSTD_inBuffer input = {undecompressed_.data(), undecompressed_.size(), 0};
    const uint64_t stated = frame_size_ == 0 ? ZSTD_getFrameContentSize(input.src, input.size) : 0;
    const size_t hint = ZSTD_decompressStream(decompressor_, &output, &input);
    if (ZSTD_isError(hint) != 0) {
      return Error(line_ + 1, absl::StrCat("zstd can't go on: ", ZSTD_getErrorName(hint)));
    }
    undecompressed_.remove_prefix(input.pos);
    frame_size_ = std::max<uint64_t>(1, frame_size_ + output.pos);
    if (frame_size_ > kMaxFrameSize ||
        (stated > kMaxFrameSize && stated < ZSTD_CONTENTSIZE_ERROR)) {
      return Error(line_ + 1, absl::StrCat("a zstd frame holds more than the limit of ",
                                           FormatSize(kMaxFrameSize), "; compress it with pzstd"));
    }
    if (hint == 0) frame_size_ = 0;
  }
  return output.pos;
}

// Returns the new size.
size_t LineSource::UnifyLineEnds(char* start, size_t size) {
  if (!after_return_ && std::memchr(start, '\r', size) == nullptr) return size;
  char* out = start;
  for (const char letter : std::string_view(start, size)) {
    if (letter != '\n' || !after_return_) *out++ = letter == '\r' ? '\n' : letter;
    after_return_ = letter == '\r';
  }
  return out - start;
}

}  // namespace fauxnic::trace
