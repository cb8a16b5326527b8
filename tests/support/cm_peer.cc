#include "tests/support/cm_peer.h"

#include <arpa/inet.h>
#include <netdb.h>

#include <array>
#include <cstring>

#include <rdma/rdma_verbs.h>

namespace fauxnic::test {

Address::Address(const std::string& ip, uint16_t port) {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST;
  addrinfo* found = nullptr;
  Require(getaddrinfo(ip.c_str(), std::to_string(port).c_str(), &hints, &found) == 0, "parsing");
  std::memcpy(&storage_, found->ai_addr, found->ai_addrlen);
  freeaddrinfo(found);
}

std::string IpOf(const sockaddr* address) {
  std::array<char, NI_MAXHOST> text{};
  getnameinfo(address, sizeof(sockaddr_in6), text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

uint16_t PortOf(const Id& id) { return ntohs(rdma_get_src_port(id.get())); }

void AddQp(const Id& id) {
  ibv_qp_init_attr recipe{};
  recipe.cap = {4, 4, 1, 1, 64};
  recipe.qp_type = id->qp_type;
  Require(rdma_create_qp(id.get(), nullptr, &recipe) == 0, "creating a queue pair");
}

rdma_conn_param Parameters(const std::string& data) {
  rdma_conn_param parameters{};
  parameters.private_data = data.data();
  parameters.private_data_len = data.size();
  parameters.retry_count = parameters.rnr_retry_count = 7;
  return parameters;
}

int Bind(const Id& id, const std::string& ip, uint16_t port) {
  return ErrnoOf(rdma_bind_addr(id.get(), Address(ip, port).get()));
}

int Connect(const Id& id, const std::string& data) {
  rdma_conn_param parameters = Parameters(data);
  return ErrnoOf(rdma_connect(id.get(), &parameters));
}

ibv_qp_attr Query(const Id& id) {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr recipe{};
  Require(ibv_query_qp(id->qp, &attributes, IBV_QP_STATE, &recipe) == 0, "querying");
  return attributes;
}

std::string Carry(const Id& from, const Id& to, std::string text, CmEvent* found) {
  std::string buffer(128, 0);
  const Owned<ibv_mr> region = Own(rdma_reg_msgs(to.get(), buffer.data(), buffer.size()));
  Require(rdma_post_recv(to.get(), nullptr, buffer.data(), buffer.size(), region.get()) == 0,
          "post");
  constexpr int kFlags = IBV_SEND_INLINE | IBV_SEND_SIGNALED;
  Owned<ibv_ah> ah;
  if (found != nullptr) ah = Own(ibv_create_ah(from->pd, &found->param.ud.ah_attr));
  Require((found != nullptr ? rdma_post_ud_send(from.get(), nullptr, text.data(), text.size(),
                                                nullptr, kFlags, ah.get(), found->param.ud.qp_num)
                            : rdma_post_send(from.get(), nullptr, text.data(), text.size(), nullptr,
                                             kFlags)) == 0,
          "sending");
  Require(Peer::Next(from->send_cq).status == IBV_WC_SUCCESS, "completing");
  return buffer.substr(0, Peer::Next(to->recv_cq).byte_len).substr(found != nullptr ? kGrhSize : 0);
}

CmChannel::CmChannel() : channel_(rdma_create_event_channel()) {
  Require(channel_ != nullptr, "creating an event channel");
}

CmEvent CmChannel::Next(rdma_cm_event_type expected) const {
  const std::string awaiting = std::string("awaiting ") + rdma_event_str(expected);
  rdma_cm_event* event = nullptr;
  Require(Readable(channel_->fd, 30'000ms) && rdma_get_cm_event(get(), &event) == 0, awaiting);
  // Both kinds of parameters start with the private data.
  const rdma_conn_param& parameters = event->param.conn;
  CmEvent copy = {*event, ""};
  if (parameters.private_data_len > 0) {
    copy.data.assign(static_cast<const char*>(parameters.private_data),
                     parameters.private_data_len);
  }
  rdma_ack_cm_event(event);
  Require(copy.event == expected, awaiting + ", which was " + rdma_event_str(copy.event));
  return copy;
}

Id CmChannel::NewId(rdma_port_space space) const {
  rdma_cm_id* id = nullptr;
  Require(rdma_create_id(get(), &id, nullptr, space) == 0, "creating an ID");
  return Id(id);
}

Id CmChannel::Listen(const std::string& ip, rdma_port_space space, int backlog) const {
  Id id = NewId(space);
  Require(Bind(id, ip, 0) == 0, "binding");
  Require(rdma_listen(id.get(), backlog) == 0, "listening");
  return id;
}

void CmChannel::FindRoute(const Id& id, const std::string& ip, uint16_t port) const {
  Require(rdma_resolve_addr(id.get(), nullptr, Address(ip, port).get(), 2000) == 0, "resolving");
  Next(RDMA_CM_EVENT_ADDR_RESOLVED);
  Require(rdma_resolve_route(id.get(), 2000) == 0, "routing");
  Next(RDMA_CM_EVENT_ROUTE_RESOLVED);
}

void CmChannel::Resolve(const Id& id, const std::string& ip, uint16_t port) const {
  FindRoute(id, ip, port);
  AddQp(id);
}

Id CmChannel::IdTowards(const std::string& ip, uint16_t port, rdma_port_space space) const {
  Id id = NewId(space);
  Resolve(id, ip, port);
  return id;
}

CmPair::CmPair(const std::string& ip, rdma_port_space space)
    : listener(passive.Listen(ip, space)), client(active.IdTowards(ip, PortOf(listener), space)) {}

void CmPair::SendRequest(const std::string& data) const {
  Require(Connect(client, data) == 0, "connecting");
}

CmEvent CmPair::TakeRequest() {
  CmEvent request = passive.Next(RDMA_CM_EVENT_CONNECT_REQUEST);
  server.reset(request.id);
  AddQp(server);
  return request;
}

void CmPair::SendReply(const std::string& data) const {
  rdma_conn_param parameters = Parameters(data);
  Require(rdma_accept(server.get(), &parameters) == 0, "accepting");
}

void CmPair::Establish() {
  SendRequest();
  TakeRequest();
  SendReply();
  active.Next(RDMA_CM_EVENT_ESTABLISHED);
  passive.Next(RDMA_CM_EVENT_ESTABLISHED);
}

void CmPair::Disconnect() const {
  Require(rdma_disconnect(client.get()) == 0, "disconnecting");
  passive.Next(RDMA_CM_EVENT_DISCONNECTED);
  Require(rdma_disconnect(server.get()) == 0, "answering a disconnection");
  active.Next(RDMA_CM_EVENT_DISCONNECTED);
}

}  // namespace fauxnic::test
