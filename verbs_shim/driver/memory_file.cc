#include "verbs_shim/driver/memory_file.h"

#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/statfs.h>
#include <sys/uio.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <string>
#include <utility>

namespace fauxnic::driver {
namespace {

// Linux 6.11's PROCMAP_QUERY, which older headers lack.
struct MapQuery {
  static constexpr uint64_t kReadable = 1;
  static constexpr uint64_t kWritable = 2;

  uint64_t size = sizeof(MapQuery);
  uint64_t flags = 0;
  uint64_t address = 0;
  uint64_t start = 0;
  uint64_t end = 0;
  std::array<uint64_t, 8> unused{};
};
constexpr unsigned long kMapQuery = _IOWR('f', 17, MapQuery);

// /proc/PID/mem goes through page protections, as a debugger must. This puts them back, so that a
// program gets the same faults on either path. It remembers what it learns, so it serves one batch.
class Protections {
 public:
  Protections(int maps, bool writing) : maps_(maps), writing_(writing) {}

  bool Allow(uint64_t address, size_t size) {
    for (uint64_t next = address; next - address < size; next = allowed_.end) {
      if (!allowed_.Holds(next)) allowed_ = Find(next);
      if (!allowed_.Holds(next)) return false;
    }
    return true;
  }

 private:
  struct Range {
    bool Holds(uint64_t address) const { return start <= address && address < end; }
    uint64_t start = 0;
    uint64_t end = 0;
  };

  Range Find(uint64_t address) {
    MapQuery query{.flags = writing_ ? MapQuery::kWritable : MapQuery::kReadable,
                   .address = address};
    if (ioctl(maps_, kMapQuery, &query) == 0) return {query.start, query.end};
    return errno == ENOENT ? Range{} : FindInText(address);
  }

  // Each line begins "start-end rw".
  Range FindInText(uint64_t address) {
    if (text_.empty()) ReadText();
    // The text is unreadable once the thread that opened it has gone.
    if (text_.empty()) return {0, UINT64_MAX};
    for (size_t line = 0, end = 0; (end = text_.find('\n', line)) != std::string::npos;
         line = end + 1) {
      char* rest = &text_[line];
      Range range;
      range.start = std::strtoull(rest, &rest, 16);
      if (*rest == '-') range.end = std::strtoull(rest + 1, &rest, 16);
      if (!range.Holds(address)) continue;
      const bool allowed = rest + 2 < &text_[end] && (writing_ ? rest[2] == 'w' : rest[1] == 'r');
      return allowed ? range : Range{};
    }
    return {};
  }

  void ReadText() {
    std::array<char, 4096> piece;
    ssize_t length = 0;
    while ((length = pread(maps_, piece.data(), piece.size(), text_.size())) > 0) {
      text_.append(piece.data(), length);
    }
  }

  int maps_;
  bool writing_;
  Range allowed_;
  std::string text_;
};

// Any other file could hold the fabric up for ever.
UniqueFd OnlyFromProc(UniqueFd file) {
  struct statfs mount{};
  if (fstatfs(file.get(), &mount) != 0 || mount.f_type != PROC_SUPER_MAGIC) file.Reset();
  return file;
}

}  // namespace

MemoryFile::MemoryFile(UniqueFd memory, UniqueFd maps)
    : memory_(OnlyFromProc(std::move(memory))), maps_(OnlyFromProc(std::move(maps))) {}

bool MemoryFile::Reaches(uint64_t address) const {
  std::byte ignored{};
  return pread(memory_.get(), &ignored, 1, static_cast<off_t>(address)) == 1;
}

size_t MemoryFile::Copy(std::span<const Transfer> transfers, bool writing) const {
  Protections protections(maps_.get(), writing);
  size_t finished = 0;
  for (const Transfer& transfer : transfers) {
    const uint64_t address = transfer.address;
    const std::span<std::byte> bytes = transfer.bytes;
    if (!protections.Allow(address, bytes.size())) break;
    const size_t head = bytes.size() - (writing ? TailOf(transfer) : 0);
    const std::array<iovec, 2> parts = {
        {{bytes.data(), head}, {bytes.data() + head, bytes.size() - head}}};
    const ssize_t copied = (writing ? pwritev : preadv)(
        memory_.get(), parts.data(), head < bytes.size() ? 2 : 1, static_cast<off_t>(address));
    if (std::cmp_not_equal(copied, bytes.size())) break;
    ++finished;
  }
  return finished;
}

}  // namespace fauxnic::driver
