#include "verbs_shim/channel/socket.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <string>

namespace fauxnic::channel {
namespace {

struct alignas(cmsghdr) ControlBuffer {
  std::array<char, CMSG_SPACE(kMaxDescriptors * sizeof(int))> bytes{};
};

// Returns the size of `name`, or 0. A path that it can't hold goes by way of `folder`.
socklen_t Spell(const char* address, sockaddr_un& name, UniqueFd& folder) {
  constexpr size_t kRoom = sizeof(name.sun_path);
  if (address[0] != '@' && address[0] != '/') {
    errno = EINVAL;
    return 0;
  }
  size_t length = std::snprintf(name.sun_path, kRoom, "%s", address);
  if (length >= kRoom && address[0] == '/') {
    const char* const slash = std::strrchr(address, '/');
    folder.Reset(open(std::string(address, slash + 1).c_str(), O_PATH | O_CLOEXEC));
    if (!folder) return 0;
    length = std::snprintf(name.sun_path, kRoom, "/proc/thread-self/fd/%d%s", folder.get(), slash);
  }
  if (length >= kRoom) {
    errno = ENAMETOOLONG;
    return 0;
  }
  if (address[0] == '@') name.sun_path[0] = '\0';
  return offsetof(sockaddr_un, sun_path) + length;
}

template <typename Attach>
UniqueFd OpenAt(const char* address, int flags, Attach attach) {
  sockaddr_un name{.sun_family = AF_UNIX, .sun_path = {}};
  UniqueFd folder;
  const socklen_t size = Spell(address, name, folder);
  if (size == 0) return {};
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

UniqueFd FileHolding(std::string_view text) {
  UniqueFd file(memfd_create("fauxnic-text", MFD_CLOEXEC));
  if (file && pwrite(file.get(), text.data(), text.size(), 0) != std::ssize(text)) file.Reset();
  return file;
}

std::string TextOfFile(int fd, size_t most) {
  std::string text(most, '\0');
  text.resize(std::max<ssize_t>(pread(fd, text.data(), most, 0), 0));
  return text;
}

}  // namespace fauxnic::channel
