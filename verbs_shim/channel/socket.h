#pragma once

#include <sys/types.h>

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "verbs_shim/channel/unique_fd.h"

// Messages with descriptors over a Unix packet socket. Failures are reported through errno.
namespace fauxnic::channel {

inline constexpr size_t kMaxDescriptors = 4;
using Descriptors = std::array<UniqueFd, kMaxDescriptors>;

// An address is an absolute path, or "@" and a name in the abstract namespace, which leaves no file
// behind but is known only within one network namespace.
UniqueFd Listen(const char* address);
UniqueFd Connect(const char* address);

// Sends `header` and `body` as one message, and never raises SIGPIPE.
bool SendMessage(int socket, std::span<const std::byte> header, std::span<const std::byte> body,
                 std::span<const int> descriptors = {});

// Returns the message's whole length, even if it didn't fit; 0 at the end; -1 on an error.
ssize_t ReceiveMessage(int socket, std::span<std::byte> buffer, Descriptors& descriptors);

// Text that is too long for a message travels as a file. Reading gives at most `most` bytes.
UniqueFd FileHolding(std::string_view text);
std::string TextOfFile(int fd, size_t most);

template <typename T>
std::span<const std::byte> BytesOf(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

}  // namespace fauxnic::channel
