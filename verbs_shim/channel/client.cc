#include "verbs_shim/channel/client.h"

#include <sys/socket.h>

#include <algorithm>
#include <cstring>

#include "verbs_shim/channel/no_cancellation.h"

namespace fauxnic::channel {

int Client::Open(const char* address, uint32_t host) {
  socket_ = Connect(address);
  ucred fabric{};
  socklen_t size = sizeof(fabric);
  if (!socket_ || getsockopt(fd(), SOL_SOCKET, SO_PEERCRED, &fabric, &size) != 0) {
    if (errno == EMFILE) return Complain(EMFILE, "this process has too many open files");
    if (errno == EACCES) return Complain(EACCES, "this user may not use the fabric's socket");
    return address[0] == '@'
               ? Complain(EIO, "the fabric has ended, or is in another network namespace")
               : Complain(EIO, "the fabric has ended, or its socket is out of sight");
  }
  // The fabric checks too. This side keeps a stranger from posing as one that has ended.
  if (fabric.uid != geteuid()) return Complain(EACCES, "the fabric belongs to another user");
  const int error = Call(Hello{.version = kProtocolVersion, .host = host}, greeting_);
  if (fabric.pid == 0) greeting_.fabric_pid = 0;
  return error;
}

void Client::Finish() {
  const NoCancellation uninterrupted;
  Descriptors ignored;
  if (shutdown(fd(), SHUT_WR) == 0) ReceiveMessage(fd(), {}, ignored);
}

int Client::Tell(const Report& report, std::string_view text) {
  const UniqueFd file = FileHolding(text);
  Nothing nothing;
  return file ? Call(report, nothing, {.send = std::array{file.get()}}) : errno;
}

int Client::Exchange(CommandType type, std::span<const std::byte> command,
                     std::span<std::byte> reply, const CallOptions& options) {
  const NoCancellation uninterrupted;
  const CommandHeader header{
      .type = type, .thread = options.thread, .sequence = sequence_++, .time_ps = options.time_ps};
  if (!SendMessage(fd(), BytesOf(header), command, options.send)) {
    return errno == EBADF && socket_ ? Complain(EBADF, "a descriptor of the device was closed")
                                     : Complain(EIO, "the fabric has ended");
  }

  struct {
    ReplyHeader header;
    std::array<char, kMaxMessageSize - sizeof(ReplyHeader)> body;
  } message;
  Descriptors ignored;
  const ssize_t length = ReceiveMessage(fd(), std::as_writable_bytes(std::span(&message, 1)),
                                        options.receive != nullptr ? *options.receive : ignored);
  if (length < static_cast<ssize_t>(sizeof(ReplyHeader)))
    return Complain(EIO, "the fabric has ended");
  const size_t body_size = std::min(length - sizeof(ReplyHeader), message.body.size());
  if (message.header.error != 0) {
    return Complain(message.header.error, {message.body.data(), body_size});
  }
  if (body_size != reply.size()) return Complain(EPROTO, "the fabric's reply has the wrong size");
  std::memcpy(reply.data(), message.body.data(), body_size);
  return 0;
}

int Client::Complain(int error, std::span<const char> text) {
  complaint_ = {};
  std::copy_n(text.begin(), std::min(text.size(), complaint_.size() - 1), complaint_.begin());
  return error;
}

}  // namespace fauxnic::channel
