#include "sim/sweep/fingerprint.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cstdint>
#include <cstring>

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <isa-l/crc64.h>

#include "core/status_macros.h"
#include "verbs_shim/channel/unique_fd.h"

namespace fauxnic {
namespace {

uint64_t Extend(uint64_t hash, std::string_view bytes) {
  return crc64_ecma_refl(hash, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

std::string Digits(uint64_t hash) { return absl::StrCat(absl::Hex(hash, absl::kZeroPad16)); }

std::string LineOf(const std::string& name, const std::string& hash) {
  return absl::StrCat(hash, " ", absl::CEscape(name), "\n");
}

}  // namespace

std::string HashOf(std::string_view bytes) { return Digits(Extend(0, bytes)); }

absl::StatusOr<std::string> HashOfFile(const std::string& path) {
  const auto unreadable = [&] {
    return absl::NotFoundError(absl::StrCat("cannot read ", path, ": ", std::strerror(errno)));
  };
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat about{};
  if (!file || fstat(file.get(), &about) != 0) return unreadable();
  if (!S_ISREG(about.st_mode)) {
    return absl::InvalidArgumentError(absl::StrCat(
        path, ": a sweep reads its inputs many times, so each must be a regular file"));
  }
  uint64_t hash = 0;
  std::array<char, 1 << 16> block;
  while (const ssize_t size = TEMP_FAILURE_RETRY(read(file.get(), block.data(), block.size()))) {
    if (size < 0) return unreadable();
    hash = Extend(hash, std::string_view(block.data(), size));
  }
  return Digits(hash);
}

absl::StatusOr<Fingerprint> FileHasher::Of(std::span<const std::string> paths) {
  Fingerprint fingerprint;
  for (const std::string& path : paths) {
    std::string& hash = known_[path];
    if (hash.empty()) {
      FAUXNIC_ASSIGN_OR_RETURN(hash, HashOfFile(path));
    }
    fingerprint[path] = hash;
  }
  return fingerprint;
}

std::string TextOf(const Fingerprint& fingerprint) {
  std::string text;
  for (const auto& [name, hash] : fingerprint) text += LineOf(name, hash);
  return text;
}

std::vector<std::string> ChangesSince(std::string_view text, const Fingerprint& now) {
  std::vector<std::string> names;
  for (const auto& [name, hash] : now) {
    if (text.find(LineOf(name, hash)) == std::string_view::npos) names.push_back(name);
  }
  return names;
}

}  // namespace fauxnic
