// The commands that need no context: those of rdma_cm, of faults and of the checker.

#include <netinet/in.h>

#include <rdma/rdma_user_cm.h>

#include "tests/fuzz/client.h"

namespace fauxnic::fuzz {
namespace {

template <typename Command>
Step Controlling(Command command = {}) {
  return [command](Client& client, const Twist& twist) {
    client.control.Call(twist.Applied(command));
  };
}

sockaddr_in6 SocketAddressOf(uint32_t ipv4) {
  const sockaddr_in address = {AF_INET, htons(7000), {htonl(ipv4)}, {}};
  sockaddr_in6 room{};
  std::memcpy(&room, &address, sizeof(address));
  return room;
}

// The line's `which` is the ID, and `fill` gives the rest.
template <typename Body>
Step OfCm(uint32_t operation, void (*fill)(const Client&, Body&) = nullptr) {
  return [=](Client& client, const Twist& twist) {
    for (UniqueFd& events : client.cm_channels) {
      if (!events && client.control.Call(channel::OpenCm{}))
        events = std::move(client.control.received[0]);
      if (!events) return;
    }
    Body body{};
    if constexpr (requires { body.id; }) body.id = twist.which;
    if constexpr (requires { body.uid; }) body.uid = 1;  // Without one it gets no events.
    if (fill != nullptr) fill(client, body);
    body = twist.Applied(body);
    channel::CmCommand command = {operation, {}, {std::byte{1}}};
    std::memcpy(command.body.data(), &body, sizeof(body));
    if (operation == RDMA_USER_CM_CMD_MIGRATE_ID)
      std::swap(client.cm_channels[0], client.cm_channels[1]);
    const auto reply = client.control.Call(
        command, std::array{client.cm_channels[0].get(), client.cm_channels[1].get()});
    if (!reply) return;
    Check(reply->error >= 0 && reply->response_size <= reply->response.size(), "a bad CM reply");
    if (reply->error != 0) client.control.was_refused = true;
  };
}

template <typename Body>
void FillOffer(const Client& client, Body& body) {
  body.conn_param.qp_num = client.queue_pairs.empty() ? 2 : client.queue_pairs.back().number;
  body.conn_param.private_data_len = body.conn_param.valid = 1;
}

void AddCmSteps(Steps& steps) {
  steps.insert({
      {"CmCreate",
       OfCm<rdma_ucm_create_id>(RDMA_USER_CM_CMD_CREATE_ID,
                                [](const Client&, auto& body) { body.ps = RDMA_PS_TCP; })},
      {"CmBind", OfCm<rdma_ucm_bind_ip>(RDMA_USER_CM_CMD_BIND_IP,
                                        [](const Client& client, auto& body) {
                                          body.addr =
                                              SocketAddressOf(Ipv4AddressOf(client.host).ipv4());
                                        })},
      {"CmResolve", OfCm<rdma_ucm_resolve_ip>(RDMA_USER_CM_CMD_RESOLVE_IP,
                                              [](const Client& client, auto& body) {
                                                body.dst_addr = SocketAddressOf(
                                                    Ipv4AddressOf(client.peer->host).ipv4());
                                                body.timeout_ms = 1;
                                              })},
      {"CmJoin", OfCm<rdma_ucm_join_ip_mcast>(
                     RDMA_USER_CM_CMD_JOIN_IP_MCAST,
                     [](const Client&, auto& body) { body.addr = SocketAddressOf(0xef000001); })},
      {"CmOption", OfCm<rdma_ucm_set_option>(RDMA_USER_CM_CMD_SET_OPTION,
                                             [](const Client&, auto& body) { body.optlen = 1; })},
      {"CmRoute",
       OfCm<rdma_ucm_resolve_route>(RDMA_USER_CM_CMD_RESOLVE_ROUTE,
                                    [](const Client&, auto& body) { body.timeout_ms = 1; })},
      {"CmAttributes",
       OfCm<rdma_ucm_init_qp_attr>(RDMA_USER_CM_CMD_INIT_QP_ATTR,
                                   [](const Client&, auto& body) { body.qp_state = IBV_QPS_RTR; })},
      {"CmListen", OfCm<rdma_ucm_listen>(RDMA_USER_CM_CMD_LISTEN)},
      {"CmConnect", OfCm<rdma_ucm_connect>(RDMA_USER_CM_CMD_CONNECT, FillOffer)},
      {"CmAccept", OfCm<rdma_ucm_accept>(RDMA_USER_CM_CMD_ACCEPT, FillOffer)},
      {"CmConfirm", OfCm<rdma_ucm_accept>(RDMA_USER_CM_CMD_ACCEPT)},
      {"CmReject", OfCm<rdma_ucm_reject>(RDMA_USER_CM_CMD_REJECT)},
      {"CmNotify", OfCm<rdma_ucm_notify>(RDMA_USER_CM_CMD_NOTIFY)},
      {"CmDisconnect", OfCm<rdma_ucm_disconnect>(RDMA_USER_CM_CMD_DISCONNECT)},
      {"CmEvent", OfCm<rdma_ucm_get_event>(RDMA_USER_CM_CMD_GET_EVENT)},
      {"CmQuery", OfCm<rdma_ucm_query>(RDMA_USER_CM_CMD_QUERY_ROUTE)},
      {"CmLeave", OfCm<rdma_ucm_destroy_id>(RDMA_USER_CM_CMD_LEAVE_MCAST)},
      {"CmMigrate", OfCm<rdma_ucm_migrate_id>(RDMA_USER_CM_CMD_MIGRATE_ID)},
      {"CmDestroy", OfCm<rdma_ucm_destroy_id>(RDMA_USER_CM_CMD_DESTROY_ID)},
      {"CmClose", [](Client& client, const Twist& /*twist*/) { client.cm_channels[0].Reset(); }},
  });
}

void AddFault(Client& client, const Twist& twist) {
  constexpr auto kFaults = std::to_array<std::string_view>(
      {"drop:nth=2", "corrupt:probability=0.3", "duplicate", "reorder:nth=1", "link-down:for=50us",
       "fatal:host=0", "qp-error:nth=2", "fail-send:nth=2", "fail-receive", "memlock:limit=20KiB",
       "fail-poll", "slow-dma"});
  channel::AddFault command{};
  std::ranges::copy(kFaults[twist.which % kFaults.size()], command.text.begin());
  client.control.Call(twist.Applied(command));
}

// Its text has no stack, whose frames would name files to open.
void Report(Client& client, const Twist& twist) {
  const UniqueFd text = channel::FileHolding("a flaw\nits title\n");
  const channel::Report report = {.flaw = channel::Flaw::kBufferFreed,
                                  .when = static_cast<channel::Report::When>(twist.which),
                                  .key = client.key,
                                  .iova = client.buffer(),
                                  .length = 64};
  client.control.Call(twist.Applied(report), std::array{text.get()});
}

// No command has a body of three bytes.
void SendMalformed(Client& client, const Twist& twist) {
  client.context.at_fault = true;
  const bool taken = client.context.Exchange(static_cast<channel::CommandType>(twist.which),
                                             twist.Applied(std::array<std::byte, 3>{}), {});
  Check(!taken, "a malformed command is taken");
}

}  // namespace

void AddControlSteps(Steps& steps) {
  AddCmSteps(steps);
  steps.insert({
      {"ReadNode", Controlling(channel::ReadNode{{"/sys/class/infiniband/faux0/ports/1/gids/0"}})},
      {"FindListener", Controlling(channel::FindListener{Ipv4AddressOf(0).bytes, 7000})},
      {"AddFault", AddFault},
      {"ClearFaults", Controlling<channel::ClearFaults>()},
      {"Report", Report},
      {"DescribeWaits", Controlling<channel::DescribeWaits>()},
      {"Malformed", SendMalformed},
      {"Close", [](Client& client, const Twist& /*twist*/) { client.context.Close(); }},
  });
}

}  // namespace fauxnic::fuzz
