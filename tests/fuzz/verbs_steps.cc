// The commands of a context, and EFA's and URMA's in their place where those have their own.

#include <fcntl.h>

#include "tests/fuzz/client.h"
#include "verbs_shim/channel/urma.h"

namespace fauxnic::fuzz {
namespace {

namespace efa = channel::efa;
namespace urma = channel::urma;

constexpr uint32_t kQueueDepth = 16;
constexpr ibv_qp_cap kCapacities = {kQueueDepth, kQueueDepth, 2, 2, 32};
constexpr std::array<uint8_t, 16> kGroup = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 255, 255, 239, 0, 0, 1};

ibv_ah_attr AddressOfPeer(const Client& client) {
  ibv_ah_attr address{};
  address.is_global = 1;
  address.port_num = channel::kPortNumber;
  std::ranges::copy(Ipv4AddressOf(client.peer->host).bytes, address.grh.dgid.raw);
  return address;
}

void CreateRegion(Client& client, const Twist& twist) {
  channel::CreateRegion region = client.Region();
  if (twist.which == 1) region.access |= IBV_ACCESS_ON_DEMAND;
  if (twist.which == 2) region.access |= IBV_ACCESS_RELAXED_ORDERING;
  if (twist.which == 3) region = {1, region.access | IBV_ACCESS_ZERO_BASED, 0, 64, 0, 0, 1};
  region = twist.Applied(region);
  client.NoteRegistered(region);
  if (const auto reply = client.context.Call(region)) client.key = reply->key;
}

void ModifyRegion(Client& client, const Twist& twist) {
  const auto command = twist.Applied(channel::ModifyRegion{twist.which, client.Region()});
  client.NoteRegistered(command.becomes);
  client.context.Call(command);
}

void CreateDeviceMemory(Client& client, const Twist& twist) {
  const auto command = twist.Applied(channel::CreateDeviceMemory{client.buffer(), 4096});
  if (client.context.Call(command))
    client.fabric.memory().AllowStores(command.address, command.length);
}

void CreateAddress(Client& client, const Twist& twist) {
  if (client.interface == Interface::kEfa) {
    const efa::CreateAddress command = {1, Ipv4AddressOf(client.peer->host).bytes};
    if (const auto reply = client.context.Call(twist.Applied(command)))
      client.efa_address = reply->number;
    return;
  }
  channel::CreateAddress command = {1, AddressOfPeer(client)};
  if (twist.which == 1) std::ranges::copy(kGroup, command.attributes.grh.dgid.raw);
  if (const auto reply = client.context.Call(twist.Applied(command)))
    client.address = reply->vector;
}

void CreateCq(Client& client, const Twist& twist) {
  std::vector<uint64_t>& headers = client.completion_headers;
  if (client.interface == Interface::kEfa) {
    if (const auto reply = client.context.Call(twist.Applied(efa::CreateCq{64, 32, 1, 1, 1})))
      headers.push_back(reply->memory + offsetof(efa::CqPage, header));
  } else if (client.interface == Interface::kUrma) {
    if (const auto reply = client.context.Call(twist.Applied(urma::CreateJfc{64, 1, 1, 2})))
      headers.push_back(reply->ring);
  } else if (const auto reply = client.context.Call(twist.Applied(channel::CreateCq{64, 1, 1}))) {
    headers.push_back(reply->ring);
  }
}

void ResizeCq(Client& client, const Twist& twist) {
  if (const auto reply = client.context.Call(twist.Applied(channel::ResizeCq{twist.which, 32})))
    client.completion_headers.push_back(reply->ring);
}

void NoteReceives(Client& client, uint32_t number, uint64_t ring, uint32_t depth,
                  uint32_t segments) {
  if (ring == 0) return;
  client.receive_queues.push_back(
      {.number = number, .ring = ring, .depth = depth, .stride = abi::ReceiveStride(segments)});
}

// `which` is its XRC domain.
void CreateSrq(Client& client, const Twist& twist) {
  const auto command = twist.Applied(
      channel::CreateSrq{1, kQueueDepth, 2, 3, 4, twist.which, std::min(twist.which, 1U)});
  if (const auto reply = client.context.Call(command)) {
    client.srq_number = reply->number;
    NoteReceives(client, 0, reply->ring, command.depth, command.max_segments);
  }
}

void CreateEfaQp(Client& client, const Twist& twist) {
  const auto command =
      twist.Applied(efa::CreateQp{twist.which, 1, 1, 1, kCapacities, 2 * kQueueDepth, 5});
  const auto reply = client.context.Call(command);
  if (!reply) return;
  const WorkQueue queue = {.handle = reply->handle,
                           .number = reply->number,
                           .type = IBV_QPT_UD,
                           .ring = reply->memory,
                           .layout = Interface::kEfa,
                           .efa = {client.arena.At(reply->memory), command.capacities.max_send_wr,
                                   command.receive_depth}};
  for (auto* list : {&client.queue_pairs, &client.send_queues, &client.receive_queues})
    list->push_back(queue);
}

// `which` is its type.
void CreateQp(Client& client, const Twist& twist) {
  if (client.interface == Interface::kEfa) return CreateEfaQp(client, twist);
  const auto command =
      twist.Applied(channel::CreateQp{twist.which, 1, 1, 1, 0, kCapacities, 5, 6, 7});
  const auto reply = client.context.Call(command);
  if (!reply) return;
  const ibv_qp_cap& size = command.capacities;
  client.queue_pairs.push_back({reply->handle, reply->number, command.type, reply->send_ring,
                                size.max_send_wr,
                                abi::SendStride(size.max_send_sge, reply->max_inline_data)});
  if (reply->send_ring != 0) client.send_queues.push_back(client.queue_pairs.back());
  // With an SRQ these sizes mean nothing, and its ring is known already.
  if (command.srq != channel::kNoHandle) return;
  NoteReceives(client, reply->number, reply->receive_ring, size.max_recv_wr, size.max_recv_sge);
}

uint32_t MaskFor(ibv_qp_state state, uint32_t type) {
  const bool datagram = type == IBV_QPT_UD;
  const bool responds = type == IBV_QPT_RC || type == IBV_QPT_XRC_RECV;
  const bool retries = type == IBV_QPT_RC || type == IBV_QPT_XRC_SEND;
  switch (state) {
    case IBV_QPS_INIT:
      return IBV_QP_PKEY_INDEX | IBV_QP_PORT | (datagram ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
    case IBV_QPS_RTR:
      return (datagram ? 0 : IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN) |
             (responds ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0);
    case IBV_QPS_RTS:
      return IBV_QP_SQ_PSN | (retries || responds ? IBV_QP_TIMEOUT : 0) |
             (retries ? IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC : 0);
    default: return 0;
  }
}

// Moves the latest queue pair to the state `which`, towards the peer's latest.
void ModifyQp(Client& client, const Twist& twist) {
  if (client.queue_pairs.empty() || client.peer->queue_pairs.empty()) return;
  const WorkQueue& qp = client.queue_pairs.back();
  ibv_qp_attr wish{};
  wish.qp_state = static_cast<ibv_qp_state>(twist.which % 8);
  wish.path_mtu = IBV_MTU_256;
  wish.qkey = Client::kQueueKey;
  wish.dest_qp_num = client.peer->queue_pairs.back().number;
  wish.qp_access_flags =
      IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
  wish.ah_attr = AddressOfPeer(client);
  wish.port_num = wish.min_rnr_timer = 1;
  wish.timeout = wish.retry_cnt = wish.rnr_retry = wish.max_rd_atomic = wish.max_dest_rd_atomic = 3;
  const auto command = twist.Applied(
      channel::ModifyQp{qp.handle, IBV_QP_STATE | MaskFor(wish.qp_state, qp.type), wish});
  if (client.interface == Interface::kEfa) {
    client.context.Call(efa::ModifyQp{command});
  } else {
    client.context.Call(command);
  }
}

// Takes both hosts' latest queue pairs to RTS.
void Connect(Client& client, const Twist& twist) {
  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    ModifyQp(*client.peer, {state});
    ModifyQp(client, state == twist.which ? twist : Twist{state});
  }
}

// For these two, `which` is the mode.
void CreateJfr(Client& client, const Twist& twist) {
  const auto command =
      twist.Applied(urma::CreateJfr{1, 1, 0, kQueueDepth, 2, twist.which, 1, 0, 0, 3, 4});
  if (const auto reply = client.context.Call(command))
    NoteReceives(client, reply->number, reply->ring, command.depth, command.max_segments);
}

void CreateJetty(Client& client, const Twist& twist) {
  const auto jfr = static_cast<channel::Handle>(client.receive_queues.size());
  const auto command = twist.Applied(
      urma::CreateJfs{1, 1, jfr, 1, 0, kQueueDepth, 2, 32, twist.which, 2, 0, 3, 6, 0, 1, 5, 6});
  if (const auto reply = client.context.Call(command)) {
    client.queue_pairs.push_back({reply->handle, reply->number, 0, reply->ring, command.depth,
                                  abi::SendStride(command.max_segments, command.max_inline),
                                  Interface::kUrma});
    client.send_queues.push_back(client.queue_pairs.back());
  }
}

// The dialects give the same numbers to different commands.
Step OnlyOn(Interface interface, Step step) {
  return [interface, step = std::move(step)](Client& client, const Twist& twist) {
    if (client.interface == interface) step(client, twist);
  };
}

void OpenQp(Client& client, const Twist& twist) {
  if (client.queue_pairs.empty()) return;
  client.context.Call(twist.Applied(channel::OpenQp{1, client.queue_pairs.back().number, 8}));
}

void CreateWindow(Client& client, const Twist& twist) {
  if (const auto reply = client.context.Call(twist.Applied(channel::CreateWindow{1, twist.which})))
    client.window_key = reply->key;
}

void PrefetchPages(Client& client, const Twist& twist) {
  client.context.Call(
      twist.Applied(channel::Prefetch{{client.buffer(), 8192, client.key}, 1, 1, 1}));
}

}  // namespace

void AddVerbsSteps(Steps& steps) {
  steps.insert({
      {"EnableDma", Sending(channel::EnableDma{ClientMemory::kCanary})},
      {"QueryDevice", Sending<channel::QueryDevice>()},
      {"QueryPort", Sending(channel::QueryPort{channel::kPortNumber})},
      {"QueryClock", Sending<channel::QueryClock>()},
      {"Consult", Sending<channel::Consult>()},
      {"CreateDomain", Sending<channel::CreateDomain>()},
      {"DestroyDomain", Sending<channel::DestroyDomain>()},
      {"CreateRegion", CreateRegion},
      {"ModifyRegion", ModifyRegion},
      {"DestroyRegion", Sending<channel::DestroyRegion>()},
      {"Prefetch", PrefetchPages},
      {"CreateWindow", CreateWindow},
      {"DestroyWindow", Sending<channel::DestroyWindow>()},
      {"CreateDeviceMemory", CreateDeviceMemory},
      {"DestroyDeviceMemory", Sending<channel::DestroyDeviceMemory>()},
      {"CreateAddress", CreateAddress},
      {"DestroyAddress", Sending<channel::DestroyAddress>()},
      {"CreateChannel", Sending<channel::CreateChannel>()},
      {"CreateCq", CreateCq},
      {"ResizeCq", ResizeCq},
      {"DestroyCq", Sending<channel::DestroyCq>()},
      {"OpenXrcd", Sending(channel::OpenXrcd{O_CREAT})},
      {"CloseXrcd", Sending<channel::CloseXrcd>()},
      {"CreateSrq", CreateSrq},
      {"ModifySrq", Sending(channel::ModifySrq{0, IBV_SRQ_LIMIT, {0, 0, 1}})},
      {"QuerySrq", Sending<channel::QuerySrq>()},
      {"DestroySrq", Sending<channel::DestroySrq>()},
      {"CreateQp", CreateQp},
      {"OpenQp", OpenQp},
      {"ModifyQp", ModifyQp},
      {"Connect", Connect},
      {"QueryQp", Sending<channel::QueryQp>()},
      {"DestroyQp", Sending<channel::DestroyQp>()},
      {"JoinGroup", Sending(channel::JoinGroup{0, kGroup})},
      {"LeaveGroup", Sending(channel::LeaveGroup{0, kGroup})},
      {"LimitQp", Sending(channel::LimitQp{0, {1'000'000, 0, 0, 0}})},
      {"CreateRateEntry", Sending(channel::CreateRateEntry{{htobe32(100), 0, 0, 0, {}}, 0})},
      {"DestroyRateEntry", Sending<channel::DestroyRateEntry>()},
      {"CreateRoot", Sending<channel::CreateElement>()},
      {"CreateLeaf", Sending(channel::CreateElement{1, 1, {3, 2, 1000}})},
      {"ModifyElement", Sending(channel::ModifyElement{0, {3, 5, 2000}})},
      {"DestroyElement", Sending<channel::DestroyElement>()},
      {"AttachQp", Sending(channel::AttachQp{0, 2, 2})},
  });
}

void AddDialectSteps(Steps& steps) {
  constexpr Interface kEfa = Interface::kEfa;
  constexpr Interface kUrma = Interface::kUrma;
  steps.insert({
      {"DestroyEfaAddress", OnlyOn(kEfa, Sending<efa::DestroyAddress>())},
      {"DestroyEfaCq", OnlyOn(kEfa, Sending<efa::DestroyCq>())},
      {"QueryEfaQp", OnlyOn(kEfa, Sending<efa::QueryQp>())},
      {"DestroyEfaQp", OnlyOn(kEfa, Sending<efa::DestroyQp>())},
      {"DescribeDevice", OnlyOn(kUrma, Sending<urma::DescribeDevice>())},
      {"WakeJfc", OnlyOn(kUrma, Sending<urma::WakeJfc>())},
      {"DestroyJfc", OnlyOn(kUrma, Sending<urma::DestroyJfc>())},
      {"CreateJfr", OnlyOn(kUrma, CreateJfr)},
      {"ModifyJfr", OnlyOn(kUrma, Sending(urma::ModifyJfr{0, 3, 1, 2}))},
      {"DestroyJfr", OnlyOn(kUrma, Sending<urma::DestroyJfr>())},
      {"CreateJetty", OnlyOn(kUrma, CreateJetty)},
      {"ModifyJfs", OnlyOn(kUrma, Sending(urma::ModifyJfs{0, 1, 3}))},
      {"FlushJfs", OnlyOn(kUrma, Sending<urma::FlushJfs>())},
      {"DestroyJfs", OnlyOn(kUrma, Sending<urma::DestroyJfs>())},
  });
}

}  // namespace fauxnic::fuzz
