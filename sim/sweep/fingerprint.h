#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

namespace fauxnic {

// Sixteen hexadecimal digits. They are to notice changes, not to resist forgery.
std::string HashOf(std::string_view bytes);
absl::StatusOr<std::string> HashOfFile(const std::string& path);

// The hash of each thing that a result depends on, by its name in messages.
using Fingerprint = std::map<std::string, std::string>;

// Reads each file once, however many points share it.
class FileHasher {
 public:
  absl::StatusOr<Fingerprint> Of(std::span<const std::string> paths);

 private:
  Fingerprint known_;
};

// A line for each, with its hash and its name.
std::string TextOf(const Fingerprint& fingerprint);

// The names of what isn't in `text` as it is now.
std::vector<std::string> ChangesSince(std::string_view text, const Fingerprint& now);

}  // namespace fauxnic
