#include "verbs_shim/driver/listeners.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <string>

#include <rdma/rdma_user_cm.h>

#include "verbs_shim/driver/cm/service.h"

namespace fauxnic::driver {
namespace {

template <typename T, size_t Size>
T StartOf(const std::array<std::byte, Size>& bytes) {
  static_assert(sizeof(T) <= Size);
  T value;
  std::memcpy(&value, bytes.data(), sizeof(value));
  return value;
}

channel::Descriptors NameOf(int channel) {
  const std::string path = "/proc/self/fd/" + std::to_string(channel);
  return {UniqueFd(open(path.c_str(), O_PATH | O_CLOEXEC))};
}

}  // namespace

bool Covers(const SocketAddress& bound, const SocketAddress& wanted) {
  if (bound.port != wanted.port) return false;
  return bound.is_any() ? wanted.is_ipv4() || !bound.is_ipv4() : bound.ip == wanted.ip;
}

void Listeners::Note(const channel::CmCommand& command, int channel, HostId host) {
  if (command.operation == RDMA_USER_CM_CMD_LISTEN) {
    ForgetClosed();
    const uint32_t id = StartOf<rdma_ucm_listen>(command.body).id;
    channel::Descriptors name = NameOf(channel);
    if (const std::optional<SocketAddress> address = AddressOf(id, name)) {
      by_id_[id] = {HostBehind(address->ip).value_or(host), *address, std::move(name)};
    }
  } else if (command.operation == RDMA_USER_CM_CMD_MIGRATE_ID) {
    const auto moved = by_id_.find(StartOf<rdma_ucm_migrate_id>(command.body).id);
    if (moved != by_id_.end()) moved->second.channel = NameOf(channel);
  } else if (command.operation == RDMA_USER_CM_CMD_DESTROY_ID) {
    by_id_.erase(StartOf<rdma_ucm_destroy_id>(command.body).id);
  }
}

bool Listeners::Has(HostId host, const SocketAddress& address) {
  ForgetClosed();
  return std::ranges::any_of(by_id_, [&](const auto& entry) {
    return entry.second.host == host && Covers(entry.second.address, address);
  });
}

std::optional<SocketAddress> Listeners::AddressOf(uint32_t id,
                                                  const channel::Descriptors& channel) {
  const rdma_ucm_query body = {.response = 0, .id = id, .option = 0};
  channel::CmCommand query{};
  query.operation = RDMA_USER_CM_CMD_QUERY_ROUTE;
  std::memcpy(query.body.data(), &body, sizeof(body));
  const channel::CmCommand::Reply reply = cm_.Execute(query, channel);
  if (reply.error != 0) return std::nullopt;
  return SocketAddress::From(StartOf<rdma_ucm_query_route_resp>(reply.response).src_addr);
}

void Listeners::ForgetClosed() {
  std::erase_if(by_id_, [&](auto& entry) { return !AddressOf(entry.first, entry.second.channel); });
}

}  // namespace fauxnic::driver
