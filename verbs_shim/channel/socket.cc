#include "verbs_shim/channel/socket.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstring>

namespace fauxnic::channel {
namespace {

struct alignas(cmsghdr) ControlBuffer {
  std::array<char, CMSG_SPACE(kMaxDescriptors * sizeof(int))> bytes{};
};

template <typename Attach>
UniqueFd OpenAt(const char* address, int flags, Attach attach) {
  sockaddr_un name{.sun_family = AF_UNIX, .sun_path = {}};
  const size_t length = std::strlen(address);
  if (address[0] != '@' || length > sizeof(name.sun_path)) {
    errno = EINVAL;
    return {};
  }
  std::memcpy(&name.sun_path[1], address + 1, length - 1);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + length);
  UniqueFd fd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0));
  if (!fd || TEMP_FAILURE_RETRY(attach(fd.get(), reinterpret_cast<sockaddr*>(&name), size)) != 0) {
    return {};
  }
  return fd;
}

iovec IovecOf(std::span<const std::byte> bytes) {
  return {.iov_base = const_cast<std::byte*>(bytes.data()), .iov_len = bytes.size()};
}

}  // namespace

UniqueFd Listen(const char* address) {
  UniqueFd fd = OpenAt(address, SOCK_NONBLOCK, bind);
  if (fd && listen(fd.get(), SOMAXCONN) != 0) return {};
  return fd;
}

UniqueFd Connect(const char* address) { return OpenAt(address, 0, connect); }

bool SendMessage(int socket, std::span<const std::byte> header, std::span<const std::byte> body,
                 std::span<const int> descriptors) {
  std::array parts = {IovecOf(header), IovecOf(body)};
  msghdr message{};
  message.msg_iov = parts.data();
  message.msg_iovlen = parts.size();
  ControlBuffer control;
  if (!descriptors.empty()) {
    message.msg_control = control.bytes.data();
    message.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    cmsghdr* const rights = CMSG_FIRSTHDR(&message);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
  }
  return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) >= 0;
}

ssize_t ReceiveMessage(int socket, std::span<std::byte> buffer, Descriptors& descriptors) {
  iovec part = IovecOf(buffer);
  ControlBuffer control;
  msghdr message{};
  message.msg_iov = &part;
  message.msg_iovlen = 1;
  message.msg_control = control.bytes.data();
  message.msg_controllen = control.bytes.size();
  const ssize_t length =
      TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_TRUNC | MSG_CMSG_CLOEXEC));
  const cmsghdr* const rights = length < 0 ? nullptr : CMSG_FIRSTHDR(&message);
  if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    for (size_t i = 0; i < (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int); ++i) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(rights) + (i * sizeof(int)), sizeof(int));
      descriptors[i].Reset(fd);
    }
  }
  return length;
}

}  // namespace fauxnic::channel
