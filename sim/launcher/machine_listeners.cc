#include "sim/launcher/machine_listeners.h"

#include <linux/netlink.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>

#include <rdma/rdma_netlink.h>

#include "verbs_shim/channel/unique_fd.h"

namespace fauxnic {
namespace {

using driver::SocketAddress;

// "0100007F:1C06". The address is in words of 32 bits, each as this machine reads it from memory.
SocketAddress ParseProcAddress(const std::string& text) {
  constexpr size_t kWordDigits = 8;
  const size_t colon = text.find(':');
  std::array<uint32_t, 4> words{};
  for (size_t i = 0; i < std::min(words.size(), colon / kWordDigits); ++i) {
    words[i] = std::stoul(text.substr(i * kWordDigits, kWordDigits), nullptr, 16);
  }
  return {.ip = colon == kWordDigits ? IpAddress::FromIpv4(ntohl(words[0]))
                                     : std::bit_cast<IpAddress>(words),
          .port = static_cast<uint16_t>(std::stoul(text.substr(colon + 1), nullptr, 16))};
}

// The rest is zeros if `bytes` is too short.
template <typename T>
T StartOf(std::string_view bytes) {
  T value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof(value));
  return value;
}

// The values of the netlink attributes of one type.
std::vector<std::string_view> AttributesOf(std::string_view bytes, uint16_t type) {
  std::vector<std::string_view> values;
  while (true) {
    const auto header = StartOf<nlattr>(bytes);
    if (header.nla_len < sizeof(header) || header.nla_len > bytes.size()) return values;
    if ((header.nla_type & NLA_TYPE_MASK) == type) {
      values.push_back(bytes.substr(sizeof(header), header.nla_len - sizeof(header)));
    }
    bytes.remove_prefix(std::min<size_t>(NLA_ALIGN(header.nla_len), bytes.size()));
  }
}

template <typename T>
T AttributeOf(std::string_view bytes, uint16_t type) {
  const std::vector<std::string_view> values = AttributesOf(bytes, type);
  return values.empty() ? T{} : StartOf<T>(values.front());
}

// The attributes of all the replies to a dump. A dump of the devices ignores `device`.
std::string Dump(const UniqueFd& netlink, uint16_t command, uint32_t device) {
  const struct {
    nlmsghdr header;
    nlattr attribute;
    uint32_t device;
  } request = {{sizeof(request), static_cast<uint16_t>(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command)),
                NLM_F_REQUEST | NLM_F_DUMP, 0, 0},
               {sizeof(nlattr) + sizeof(device), RDMA_NLDEV_ATTR_DEV_INDEX},
               device};
  std::string attributes;
  if (send(netlink.get(), &request, sizeof(request), 0) < 0) return attributes;
  std::string buffer(1 << 16, '\0');
  for (ssize_t length = 0; (length = recv(netlink.get(), buffer.data(), buffer.size(), 0)) > 0;) {
    for (std::string_view rest(buffer.data(), length); !rest.empty();) {
      const auto header = StartOf<nlmsghdr>(rest);
      if (header.nlmsg_type == NLMSG_DONE || header.nlmsg_type == NLMSG_ERROR) return attributes;
      attributes += rest.substr(sizeof(header), header.nlmsg_len - sizeof(header));
      rest.remove_prefix(std::min<size_t>(NLMSG_ALIGN(header.nlmsg_len), rest.size()));
    }
  }
  return attributes;
}

}  // namespace

std::vector<SocketAddress> TcpListeners() {
  std::vector<SocketAddress> listeners;
  for (const char* const path : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream table(path);
    for (std::string line; std::getline(table, line);) {
      std::string number;
      std::string local;
      std::string remote;
      int state = 0;
      std::istringstream(line) >> number >> local >> remote >> std::hex >> state;
      if (state == TCP_LISTEN) listeners.push_back(ParseProcAddress(local));
    }
  }
  return listeners;
}

// As `rdma resource show cm_id` does it.
std::vector<SocketAddress> RdmaListeners() {
  constexpr uint8_t kListening = 8;  // Of the kernel's `enum rdma_cm_state`.
  const UniqueFd netlink(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_RDMA));
  std::vector<SocketAddress> listeners;
  const std::string devices = Dump(netlink, RDMA_NLDEV_CMD_GET, 0);
  for (const std::string_view device : AttributesOf(devices, RDMA_NLDEV_ATTR_DEV_INDEX)) {
    const std::string reply =
        Dump(netlink, RDMA_NLDEV_CMD_RES_CM_ID_GET, StartOf<uint32_t>(device));
    for (const std::string_view table : AttributesOf(reply, RDMA_NLDEV_ATTR_RES_CM_ID)) {
      for (const std::string_view id : AttributesOf(table, RDMA_NLDEV_ATTR_RES_CM_ID_ENTRY)) {
        const auto address =
            SocketAddress::From(AttributeOf<sockaddr_in6>(id, RDMA_NLDEV_ATTR_RES_SRC_ADDR));
        if (address && AttributeOf<uint8_t>(id, RDMA_NLDEV_ATTR_RES_STATE) == kListening) {
          listeners.push_back(*address);
        }
      }
    }
  }
  return listeners;
}

}  // namespace fauxnic
