#include "verbs_shim/preload/netdev_netlink.h"

#include <linux/rtnetlink.h>
#include <net/if_arp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>

#include "verbs_shim/channel/netdev.h"
#include "verbs_shim/hook/next_symbol.h"
#include "verbs_shim/preload/environment.h"
#include "verbs_shim/preload/netdev_calls.h"

namespace fauxnic::shim {
namespace {

namespace netdev = channel::netdev;
using Bytes = std::span<const std::byte>;

// Types that no kernel knows, for all of an answer and for the start of one.
constexpr uint16_t kWholeAnswer = 0xfa00;
constexpr uint16_t kPartOfAnswer = 0xfa01;

// What the kernel puts before the body of a request that it refuses.
struct Refusal {
  nlmsghdr header;
  nlmsgerr body;
};

// What is missing reads as zeros, as it does for the kernel's older callers.
template <typename T>
T Read(Bytes bytes) {
  T value{};
  std::copy_n(bytes.begin(), std::min(sizeof(T), bytes.size()),
              reinterpret_cast<std::byte*>(&value));
  return value;
}

template <typename T>
void Write(std::span<std::byte> bytes, const T& value) {
  std::memcpy(bytes.data(), &value, sizeof(T));
}

Bytes After(Bytes bytes, size_t size) {
  return bytes.subspan(std::min<size_t>(NLMSG_ALIGN(size), bytes.size()));
}

// The value of an attribute of a request whose body starts with a `Fixed`.
template <typename Fixed>
std::optional<Bytes> AttributeOf(Bytes body, uint16_t type) {
  for (Bytes rest = After(body, sizeof(Fixed)); rest.size() >= sizeof(rtattr);) {
    const auto attribute = Read<rtattr>(rest);
    if (attribute.rta_len < sizeof(rtattr) || attribute.rta_len > rest.size()) break;
    if (attribute.rta_type == type) return After(rest.first(attribute.rta_len), sizeof(rtattr));
    rest = After(rest, attribute.rta_len);
  }
  return std::nullopt;
}

bool IsRoutingSocket(int fd) {
  const int error_before = errno;
  const auto is = [fd](int option, int expected) {
    int value = 0;
    socklen_t size = sizeof(value);
    return getsockopt(fd, SOL_SOCKET, option, &value, &size) == 0 && value == expected;
  };
  const bool routing = is(SO_DOMAIN, AF_NETLINK) && is(SO_PROTOCOL, NETLINK_ROUTE);
  errno = error_before;
  return routing;
}

// Messages in answer to one request.
class Answer {
 public:
  explicit Answer(const nlmsghdr& request) : request_(request) {}

  bool is_dump() const { return (request_.nlmsg_flags & NLM_F_DUMP) != 0; }
  bool is_whole() const { return whole_; }

  template <typename Fixed>
  void Begin(uint16_t type, const Fixed& fixed) {
    message_ = size_;
    Append(Header(type, is_dump() ? NLM_F_MULTI : 0));
    Append(fixed);
  }

  void Add(uint16_t type, Bytes value) {
    Append(rtattr{.rta_len = static_cast<uint16_t>(RTA_LENGTH(value.size())), .rta_type = type});
    AppendBytes(value);
  }

  template <typename T>
  void AddValue(uint16_t type, const T& value) {
    Add(type, std::as_bytes(std::span(&value, 1)));
  }

  void AddText(uint16_t type, const char* text) {
    Add(type, std::as_bytes(std::span(text, std::strlen(text) + 1)));
  }

  // Says that the kernel has nothing to add.
  void Finish() {
    whole_ = true;
    if (is_dump()) {
      Begin(NLMSG_DONE, 0);
    } else if ((request_.nlmsg_flags & NLM_F_ACK) != 0) {
      Begin(NLMSG_ERROR, nlmsgerr{.error = 0, .msg = request_});
    }
  }

  bool Post(int fd) {
    if (size_ == sizeof(nlmsghdr)) return false;
    nlmsghdr wrapper = Header(whole_ ? kWholeAnswer : kPartOfAnswer, NLM_F_REQUEST);
    wrapper.nlmsg_len = size_;
    Write(bytes_, wrapper);
    return FAUXNIC_NEXT(send)(fd, bytes_.data(), size_, 0) > 0;
  }

 private:
  nlmsghdr Header(uint16_t type, uint16_t flags) const {
    return {.nlmsg_len = 0,
            .nlmsg_type = type,
            .nlmsg_flags = flags,
            .nlmsg_seq = request_.nlmsg_seq,
            .nlmsg_pid = 0};
  }

  template <typename T>
  void Append(const T& value) {
    AppendBytes(std::as_bytes(std::span(&value, 1)));
  }

  void AppendBytes(Bytes more) {
    std::ranges::copy(more, bytes_.begin() + size_);
    size_ += NLMSG_ALIGN(more.size());
    Write(std::span(bytes_).subspan(message_), size_ - message_);
  }

  nlmsghdr request_;
  std::array<std::byte, 512> bytes_{};
  uint32_t size_ = sizeof(nlmsghdr);  // The wrapper's comes first.
  uint32_t message_ = 0;              // Where the last one starts.
  bool whole_ = false;
};

// One of the netdev's addresses.
struct Subnet {
  Bytes Of(const IpAddress& full) const {
    return std::as_bytes(std::span(full.bytes)).last(family == AF_INET ? 4 : 16);
  }

  IpAddress Prefix() const {
    IpAddress prefix = address;
    const size_t host_bytes = Of(address).size() - (prefix_length / 8);
    std::fill_n(prefix.bytes.rbegin(), host_bytes, 0);
    return prefix;
  }

  bool IsIn(uint8_t wanted) const { return wanted == AF_UNSPEC || wanted == family; }

  uint8_t family;
  uint8_t prefix_length;
  IpAddress address;
};

std::array<Subnet, 2> SubnetsOf(HostId host) {
  return {{{AF_INET, kIpv4PrefixLength, Ipv4AddressOf(host)},
           {AF_INET6, kIpv6PrefixLength, Ipv6AddressOf(host)}}};
}

bool AsksForOurLink(Bytes body, bool dump) {
  const auto wanted = Read<ifinfomsg>(body);
  const auto attribute = [body](uint16_t type) { return AttributeOf<ifinfomsg>(body, type); };
  if (attribute(IFLA_TARGET_NETNSID)) return false;
  if (dump) {
    return wanted.ifi_family != AF_BRIDGE && !attribute(IFLA_MASTER) && !attribute(IFLA_LINKINFO);
  }
  if (wanted.ifi_index != 0) return wanted.ifi_index == netdev::kIndex;
  const auto name = Read<std::array<char, IFNAMSIZ>>(attribute(IFLA_IFNAME).value_or(Bytes()));
  return std::strncmp(name.data(), netdev::kName, name.size()) == 0;
}

void AnswerForLink(HostId host, Bytes body, Answer& answer) {
  constexpr uint8_t kOperationallyUp = 6;  // RFC 2863.
  if (!AsksForOurLink(body, answer.is_dump())) return;
  ifinfomsg link{};
  link.ifi_type = ARPHRD_ETHER;
  link.ifi_index = netdev::kIndex;
  link.ifi_flags = kNetdevFlags;
  answer.Begin(RTM_NEWLINK, link);
  answer.AddText(IFLA_IFNAME, netdev::kName);
  answer.AddValue(IFLA_MTU, netdev::kMtu);
  answer.AddValue(IFLA_TXQLEN, kNetdevQueueLength);
  answer.AddValue(IFLA_OPERSTATE, kOperationallyUp);
  answer.AddValue(IFLA_ADDRESS, MacAddressOf(host));
  answer.AddValue(IFLA_BROADCAST, MacAddress{0xff, 0xff, 0xff, 0xff, 0xff, 0xff});
  if (!answer.is_dump()) answer.Finish();
}

void AnswerForAddresses(HostId host, Bytes body, Answer& answer) {
  const auto wanted = Read<ifaddrmsg>(body);
  if (!answer.is_dump() || (wanted.ifa_index != 0 && wanted.ifa_index != netdev::kIndex)) return;
  for (const Subnet& subnet : SubnetsOf(host)) {
    if (!subnet.IsIn(wanted.ifa_family)) continue;
    answer.Begin(RTM_NEWADDR, ifaddrmsg{.ifa_family = subnet.family,
                                        .ifa_prefixlen = subnet.prefix_length,
                                        .ifa_flags = IFA_F_PERMANENT,
                                        .ifa_scope = RT_SCOPE_UNIVERSE,
                                        .ifa_index = netdev::kIndex});
    answer.Add(IFA_ADDRESS, subnet.Of(subnet.address));
    if (subnet.family != AF_INET) continue;
    answer.Add(IFA_LOCAL, subnet.Of(subnet.address));
    answer.AddText(IFA_LABEL, netdev::kName);
  }
  if (wanted.ifa_index != 0) answer.Finish();
}

void AnswerForRoutes(HostId host, Bytes body, Answer& answer) {
  const auto interface = Read<int>(AttributeOf<rtmsg>(body, RTA_OIF).value_or(Bytes()));
  if (!answer.is_dump() || (interface != 0 && interface != netdev::kIndex)) return;
  for (const Subnet& subnet : SubnetsOf(host)) {
    if (!subnet.IsIn(Read<rtmsg>(body).rtm_family)) continue;
    rtmsg route{};
    route.rtm_family = subnet.family;
    route.rtm_dst_len = subnet.prefix_length;
    route.rtm_table = RT_TABLE_MAIN;
    route.rtm_protocol = RTPROT_KERNEL;
    route.rtm_scope = RT_SCOPE_LINK;
    route.rtm_type = RTN_UNICAST;
    answer.Begin(RTM_NEWROUTE, route);
    answer.Add(RTA_DST, subnet.Of(subnet.Prefix()));
    answer.Add(RTA_PREFSRC, subnet.Of(subnet.address));
    answer.AddValue(RTA_OIF, netdev::kIndex);
  }
  if (interface != 0) answer.Finish();
}

// Moves the messages to the front. The room that this leaves becomes a meaningless attribute of
// the last.
void Unwrap(std::span<std::byte> datagram, const Refusal& refusal) {
  const size_t size = datagram.size() - sizeof(Refusal);
  std::memmove(datagram.data(), datagram.data() + sizeof(Refusal), size);
  std::ranges::fill(datagram.subspan(size), std::byte{0});
  Write(datagram.subspan(size), rtattr{.rta_len = sizeof(Refusal), .rta_type = 0});
  for (size_t start = 0; start < size;) {
    auto header = Read<nlmsghdr>(datagram.subspan(start));
    const size_t end = start + std::max<size_t>(header.nlmsg_len, sizeof(header));
    header.nlmsg_pid = refusal.header.nlmsg_pid;
    if (end == size) header.nlmsg_len += sizeof(Refusal);
    Write(datagram.subspan(start), header);
    start = end;
  }
}

}  // namespace

bool AnswerNetlinkRequest(int fd, const void* data, size_t size) {
  if (data == nullptr || size <= sizeof(nlmsghdr)) return false;
  const Bytes request(static_cast<const std::byte*>(data), size);
  const auto header = Read<nlmsghdr>(request);
  const auto compose = header.nlmsg_type == RTM_GETLINK    ? AnswerForLink
                       : header.nlmsg_type == RTM_GETADDR  ? AnswerForAddresses
                       : header.nlmsg_type == RTM_GETROUTE ? AnswerForRoutes
                                                           : nullptr;
  if (compose == nullptr || header.nlmsg_len > size) return false;
  const std::optional<HostId> host = CurrentHost();
  if (!host || !IsRoutingSocket(fd)) return false;

  Answer answer(header);
  compose(*host, After(request.first(header.nlmsg_len), sizeof(header)), answer);
  return answer.Post(fd) && answer.is_whole();
}

void UnwrapNetlinkAnswer(int fd, void* buffer, size_t capacity, ssize_t length) {
  if (length < static_cast<ssize_t>(sizeof(Refusal)) || buffer == nullptr) return;
  const std::span datagram(static_cast<std::byte*>(buffer), std::min<size_t>(length, capacity));
  auto refusal = Read<Refusal>(datagram);
  const nlmsghdr& wrapper = refusal.body.msg;
  const bool ours = refusal.header.nlmsg_type == NLMSG_ERROR &&
                    (wrapper.nlmsg_type == kWholeAnswer || wrapper.nlmsg_type == kPartOfAnswer);
  if (!ours || !IsRoutingSocket(fd)) return;
  if (datagram.size() + sizeof(nlmsghdr) == sizeof(Refusal) + wrapper.nlmsg_len) {
    Unwrap(datagram, refusal);
    return;
  }
  // The body is gone, as it is with NETLINK_CAP_ACK. Such a socket sees no netdev.
  if (wrapper.nlmsg_type == kPartOfAnswer) refusal.header.nlmsg_type = NLMSG_NOOP;
  refusal.body.error = -ENODEV;
  Write(datagram, refusal);
}

}  // namespace fauxnic::shim
