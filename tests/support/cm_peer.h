#pragma once

#include <cerrno>
#include <cstdint>
#include <memory>
#include <string>

#include <rdma/rdma_cma.h>

#include "tests/support/verbs_peer.h"

// Plain librdmacm, wrapped for tests. A helper that can't do its job throws.
namespace fauxnic::test {

// Of either family.
class Address {
 public:
  Address(const std::string& ip, uint16_t port);
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage_); }

 private:
  sockaddr_storage storage_{};
};

std::string IpOf(const sockaddr* address);

struct DestroyCmObject {
  void operator()(rdma_event_channel* channel) const { rdma_destroy_event_channel(channel); }
  void operator()(rdma_cm_id* id) const { rdma_destroy_ep(id); }
};
using Id = std::unique_ptr<rdma_cm_id, DestroyCmObject>;

uint16_t PortOf(const Id& id);
void AddQp(const Id& id);
// It points into `data`.
rdma_conn_param Parameters(const std::string& data);

inline int ErrnoOf(int result) { return result == 0 ? 0 : errno; }

// These three give 0 or errno.
int Bind(const Id& id, const std::string& ip, uint16_t port);
int Connect(const Id& id, const std::string& data = "");
template <typename T>
int SetOption(const Id& id, int name, T value) {
  return ErrnoOf(rdma_set_option(id.get(), RDMA_OPTION_ID, name, &value, sizeof(value)));
}

ibv_qp_attr Query(const Id& id);

// A copy, so that the event itself is acknowledged at once.
struct CmEvent : rdma_cm_event {
  std::string data;
};

// Returns what arrives. For UD, `found` is the event that says where to.
std::string Carry(const Id& from, const Id& to, std::string text, CmEvent* found = nullptr);

class CmChannel {
 public:
  CmChannel();

  rdma_event_channel* get() const { return channel_.get(); }
  bool has_event() const { return Readable(channel_->fd, 0ms); }
  CmEvent Next(rdma_cm_event_type expected) const;

  Id NewId(rdma_port_space space = RDMA_PS_TCP) const;
  Id Listen(const std::string& ip, rdma_port_space space = RDMA_PS_TCP, int backlog = 0) const;
  void FindRoute(const Id& id, const std::string& ip, uint16_t port) const;
  // These two leave the ID with a route and a queue pair.
  void Resolve(const Id& id, const std::string& ip, uint16_t port) const;
  Id IdTowards(const std::string& ip, uint16_t port, rdma_port_space space = RDMA_PS_TCP) const;

 private:
  std::unique_ptr<rdma_event_channel, DestroyCmObject> channel_;
};

// A listener, and a client with a route to it.
struct CmPair {
  explicit CmPair(const std::string& ip = "127.0.0.1", rdma_port_space space = RDMA_PS_TCP);

  void SendRequest(const std::string& data = "") const;
  CmEvent TakeRequest();
  void SendReply(const std::string& data = "") const;
  void Establish();
  void Disconnect() const;

  CmChannel passive;
  CmChannel active;
  Id listener;
  Id client;
  Id server;
};

}  // namespace fauxnic::test
