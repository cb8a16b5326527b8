#include "verbs_shim/driver/cm/service.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstring>

#include "verbs_shim/driver/cm/event_channel.h"
#include "verbs_shim/driver/cm/host.h"
#include "verbs_shim/driver/errors.h"

namespace fauxnic::driver {
namespace {

std::optional<uint8_t> QpTypeFor(const rdma_ucm_create_id& command) {
  switch (command.ps) {
    case RDMA_PS_TCP: return IBV_QPT_RC;
    case RDMA_PS_UDP:
    case RDMA_PS_IPOIB: return IBV_QPT_UD;
    case RDMA_PS_IB: return command.qp_type;
    default: return std::nullopt;
  }
}

}  // namespace

// One command on its way through.
class CmService::Call {
 public:
  Call(const channel::CmCommand& whole, EventChannel& on, EventChannel* second,
       channel::CmCommand::Reply& reply)
      : command(whole), events(on), other(second), reply_(reply) {}

  // An older library's structure is shorter, and the shim has padded it with zeros.
  template <typename Body>
  Body As() const {
    static_assert(sizeof(Body) <= sizeof(command.body));
    Body body;
    std::memcpy(&body, command.body.data(), sizeof(body));
    return body;
  }

  // Runs `action` on the ID that the command names.
  template <typename Body, typename Action>
  int OnId(Action action) {
    const auto body = As<Body>();
    CmId* const id = events.Find(body.id);
    return id != nullptr ? action(*id, body) : ENOENT;
  }

  template <typename Response>
  int Respond(const Response& response) {
    static_assert(sizeof(response) <= sizeof(reply_.response));
    std::memcpy(reply_.response.data(), &response, sizeof(response));
    reply_.response_size = sizeof(response);
    return 0;
  }

  const channel::CmCommand& command;
  EventChannel& events;
  EventChannel* other;  // Where a migrating ID is now.

 private:
  channel::CmCommand::Reply& reply_;
};

CmService::CmService(Reactor& reactor, std::span<const std::unique_ptr<Device>> devices)
    : reactor_(reactor), devices_(devices), hosts_(devices.size()) {}

CmService::~CmService() = default;

absl::StatusOr<UniqueFd> CmService::Open(HostId host) {
  if (!sink_) sink_.Reset(open("/dev/null", O_WRONLY | O_CLOEXEC));
  std::array<int, 2> ends{};
  if (!sink_ || pipe2(ends.data(), O_CLOEXEC) != 0) return SystemError("open an rdma_cm channel");
  UniqueFd theirs(ends[0]);
  UniqueFd ours(ends[1]);
  struct stat status{};
  if (fcntl(ours.get(), F_SETFL, O_NONBLOCK) != 0 || fstat(ours.get(), &status) != 0 ||
      fchmod(ours.get(), channel::kCmChannelPermissions) != 0) {
    return SystemError("open an rdma_cm channel");
  }
  const PipeId pipe = {status.st_dev, status.st_ino};
  channels_[pipe] = std::make_unique<EventChannel>(reactor_, Start(host), std::move(ours),
                                                   [this, pipe] { channels_.erase(pipe); });
  return theirs;
}

// QP 1 is made on demand, so that it is absent from the results of programs that have no use for
// it.
CmHost& CmService::Start(HostId host) {
  if (!hosts_[host]) hosts_[host] = std::make_unique<CmHost>(*devices_[host]);
  return *hosts_[host];
}

bool CmService::HasChannel(uint64_t inode) const {
  return std::ranges::any_of(channels_,
                             [inode](const auto& entry) { return entry.first.second == inode; });
}

EventChannel* CmService::ChannelOf(int descriptor) const {
  struct stat status{};
  if (descriptor < 0 || fstat(descriptor, &status) != 0) return nullptr;
  const auto found = channels_.find({status.st_dev, status.st_ino});
  return found != channels_.end() ? found->second.get() : nullptr;
}

channel::CmCommand::Reply CmService::Execute(const channel::CmCommand& command,
                                             const channel::Descriptors& descriptors) {
  channel::CmCommand::Reply reply = {.error = EINVAL, .response_size = 0, .response = {}};
  EventChannel* const events = ChannelOf(descriptors[0].get());
  if (events == nullptr) return reply;
  Call call(command, *events, ChannelOf(descriptors[1].get()), reply);
  reply.error = Dispatch(call);
  events->Settle(descriptors[0].get(), sink_.get());
  if (call.other != nullptr) call.other->Settle(descriptors[1].get(), sink_.get());
  return reply;
}

int CmService::Dispatch(Call& call) {
  switch (call.command.operation) {
    case RDMA_USER_CM_CMD_CREATE_ID: return CreateId(call);
    case RDMA_USER_CM_CMD_RESOLVE_IP: return ResolveAddress(call);
    case RDMA_USER_CM_CMD_JOIN_IP_MCAST: return Join(call);
    case RDMA_USER_CM_CMD_LEAVE_MCAST: return Leave(call);
    case RDMA_USER_CM_CMD_GET_EVENT: return GetEvent(call);
    case RDMA_USER_CM_CMD_MIGRATE_ID: return Migrate(call);
    case RDMA_USER_CM_CMD_GET_OPTION: return ENOSYS;
    // Refused its trial of AF_IB, the library keeps to the commands for IP.
    case RDMA_USER_CM_CMD_BIND:
    case RDMA_USER_CM_CMD_RESOLVE_ADDR:
    case RDMA_USER_CM_CMD_JOIN_MCAST:
    case RDMA_USER_CM_CMD_QUERY: return EAFNOSUPPORT;
    default: return DispatchToId(call);
  }
}

int CmService::DispatchToId(Call& call) {
  switch (call.command.operation) {
    case RDMA_USER_CM_CMD_DESTROY_ID:
      return call.OnId<rdma_ucm_destroy_id>([&](CmId& id, const auto& /*body*/) {
        const rdma_ucm_destroy_id_resp response = {id.registration.events_read};
        call.events.Destroy(id);
        return call.Respond(response);
      });
    case RDMA_USER_CM_CMD_SET_OPTION:
      return call.OnId<rdma_ucm_set_option>([&](CmId& id, const auto& body) {
        if (body.level == RDMA_OPTION_IB && body.optname == RDMA_OPTION_IB_PATH) return EOPNOTSUPP;
        if (body.level != RDMA_OPTION_ID) return ENOSYS;
        const std::span value(call.command.option);
        return id.SetOption(body.optname, value.first(std::min<size_t>(body.optlen, value.size())));
      });
    case RDMA_USER_CM_CMD_BIND_IP:
      return call.OnId<rdma_ucm_bind_ip>([](CmId& id, const auto& body) {
        const std::optional<SocketAddress> address = SocketAddress::From(body.addr);
        return address ? id.Bind(*address) : EINVAL;
      });
    case RDMA_USER_CM_CMD_LISTEN:
      return call.OnId<rdma_ucm_listen>(
          [](CmId& id, const auto& body) { return id.Listen(body.backlog); });
    case RDMA_USER_CM_CMD_RESOLVE_ROUTE:
      return call.OnId<rdma_ucm_resolve_route>([](CmId& id, const auto& body) {
        return id.ResolveRoute(std::chrono::milliseconds(body.timeout_ms));
      });
    case RDMA_USER_CM_CMD_QUERY_ROUTE:
      return call.OnId<rdma_ucm_query>(
          [&](CmId& id, const auto& /*body*/) { return call.Respond(id.Describe()); });
    case RDMA_USER_CM_CMD_INIT_QP_ATTR:
      return call.OnId<rdma_ucm_init_qp_attr>([&](CmId& id, const auto& body) {
        const std::optional<ib_uverbs_qp_attr> attributes = id.QpAttributes(body.qp_state);
        return attributes ? call.Respond(*attributes) : EINVAL;
      });
    case RDMA_USER_CM_CMD_CONNECT:
      return call.OnId<rdma_ucm_connect>(
          [](CmId& id, const auto& body) { return id.Connect(body.conn_param); });
    case RDMA_USER_CM_CMD_ACCEPT:
      return call.OnId<rdma_ucm_accept>(
          [](CmId& id, const auto& body) { return id.Accept(body.conn_param, body.uid); });
    case RDMA_USER_CM_CMD_REJECT:
      return call.OnId<rdma_ucm_reject>([](CmId& id, const auto& body) {
        return id.Reject(body.reason, PrivateDataOf(body.private_data, body.private_data_len));
      });
    case RDMA_USER_CM_CMD_NOTIFY:
      return call.OnId<rdma_ucm_notify>(
          [](CmId& id, const auto& body) { return id.Notify(body.event); });
    case RDMA_USER_CM_CMD_DISCONNECT:
      return call.OnId<rdma_ucm_disconnect>(
          [](CmId& id, const auto& /*body*/) { return id.Disconnect(); });
    default: return EINVAL;
  }
}

int CmService::CreateId(Call& call) {
  const auto body = call.As<rdma_ucm_create_id>();
  const std::optional<uint8_t> type = QpTypeFor(body);
  if (!type) return EINVAL;
  constexpr std::array kTypes = {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD, IBV_QPT_XRC_SEND,
                                 IBV_QPT_XRC_RECV};
  if (std::ranges::count(kTypes, *type) == 0) return EOPNOTSUPP;
  CmHost& host = call.events.host();
  absl::StatusOr<Quota::Share> share = host.ids().Take();
  if (!share.ok()) return ENOMEM;
  auto id = std::make_unique<CmId>(host, *std::move(share), body.ps, *type);
  id->registration.cookie = body.uid;
  return call.Respond(rdma_ucm_create_id_resp{Register(call.events, std::move(id))});
}

int CmService::ResolveAddress(Call& call) {
  return call.OnId<rdma_ucm_resolve_ip>([&](CmId& id, const auto& body) {
    const std::optional<SocketAddress> source = SocketAddress::From(body.src_addr);
    const std::optional<SocketAddress> destination = SocketAddress::From(body.dst_addr);
    if (!destination || (!source && body.src_addr.sin6_family != AF_UNSPEC)) return EINVAL;
    return id.ResolveAddress(source, *destination,
                             TargetOf(*destination, call.events.host().number()),
                             std::chrono::milliseconds(body.timeout_ms));
  });
}

std::optional<Target> CmService::TargetOf(const SocketAddress& destination, HostId asker) {
  if (destination.is_multicast()) return Target{.gid = destination.ip, .answers = true};
  const std::optional<HostId> host = destination.is_any() ? asker : HostBehind(destination.ip);
  if (!host) return std::nullopt;
  const bool answers = *host < hosts_.size();
  if (answers) Start(*host);
  return Target{.gid = AddressOf(*host, destination.is_ipv4()), .answers = answers};
}

// It is the library that attaches the queue pair, or for a send-only member doesn't.
int CmService::Join(Call& call) {
  return call.OnId<rdma_ucm_join_ip_mcast>([&](CmId& id, const auto& body) {
    const std::optional<SocketAddress> group = SocketAddress::From(body.addr);
    const std::optional<Route> route = group ? id.RouteToGroup(*group) : std::nullopt;
    if (!route) return EINVAL;
    absl::StatusOr<Quota::Share> share = call.events.host().ids().Take();
    if (!share.ok()) return ENOMEM;
    rdma_ucm_event_resp event = EventOfJoin(*route);
    event.uid = body.uid;
    event.id = NewHandle(call.events);
    call.events.Join(id, *std::move(share), event);
    return call.Respond(rdma_ucm_create_id_resp{event.id});
  });
}

int CmService::Leave(Call& call) {
  const uint32_t handle = call.As<rdma_ucm_destroy_id>().id;
  if (!call.events.HasMembership(handle)) return ENOENT;
  return call.Respond(rdma_ucm_destroy_id_resp{call.events.Leave(handle)});
}

// It is the shim that waits.
int CmService::GetEvent(Call& call) {
  std::optional<EventChannel::Event> event = call.events.Pop();
  if (!event) return EAGAIN;
  if (event->requested) event->content.id = Register(call.events, std::move(event->requested));
  return call.Respond(event->content);
}

int CmService::Migrate(Call& call) {
  if (call.other == nullptr || &call.other->host() != &call.events.host()) return EINVAL;
  CmId* const id = call.other->Find(call.As<rdma_ucm_migrate_id>().id);
  if (id == nullptr) return ENOENT;
  if (call.other != &call.events) {
    const auto taken = [&](uint32_t handle) { return call.events.Uses(handle); };
    if (taken(id->registration.handle) || std::ranges::any_of(id->registration.memberships, taken))
      return EBUSY;
    call.other->Move(*id, call.events);
  }
  return call.Respond(rdma_ucm_migrate_resp{id->registration.events_read});
}

// Handles stay the same when an ID migrates, so all channels share the count.
uint32_t CmService::NewHandle(const EventChannel& events) {
  while (events.Uses(next_handle_)) ++next_handle_;
  return next_handle_++;
}

uint32_t CmService::Register(EventChannel& events, std::unique_ptr<CmId> id) {
  const uint32_t handle = NewHandle(events);
  events.Add(handle, std::move(id));
  return handle;
}

}  // namespace fauxnic::driver
