#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <span>

#include "core/event_queue.h"
#include "transport/cm/association.h"
#include "verbs_shim/driver/cm/abi.h"
#include "verbs_shim/driver/cm/port_table.h"
#include "verbs_shim/driver/device.h"

namespace fauxnic::driver {

class CmHost;
class EventChannel;

// The kernel's half of an `rdma_cm_id`. Programs tell its failures apart by errno, so calls give 0
// or the value that Linux does.
class CmId {
 public:
  // How the program knows it, and what the program has yet to hear.
  struct Registration {
    EventChannel* events = nullptr;  // Null until the program has read the request that made it.
    uint32_t handle = 0;
    uint64_t cookie = 0;  // Without one it raises no events: a requested ID's comes with accepting.
    uint32_t events_unread = 0;
    uint32_t events_read = 0;
    std::set<uint32_t> memberships;  // Of multicast groups, by handle.
  };

  CmId(CmHost& host, Quota::Share share, uint16_t port_space, uint8_t qp_type);
  ~CmId();
  CmId(const CmId&) = delete;
  CmId& operator=(const CmId&) = delete;

  int SetOption(uint32_t name, std::span<const std::byte> value);
  int Bind(const SocketAddress& address);
  int Listen(uint32_t backlog);
  // There is no `target` if no route leads to `destination`.
  int ResolveAddress(const std::optional<SocketAddress>& source, const SocketAddress& destination,
                     const std::optional<Target>& target, Time timeout);
  int ResolveRoute(Time timeout);
  int Connect(const rdma_ucm_conn_param& parameters);
  int Accept(const rdma_ucm_conn_param& parameters, uint64_t cookie);
  int Reject(uint8_t reason, cm::PrivateData data);
  int Notify(uint32_t event);
  int Disconnect();

  // Nothing if the ID can't join that group.
  std::optional<Route> RouteToGroup(const SocketAddress& group) const;
  rdma_ucm_query_route_resp Describe() const;
  std::optional<ib_uverbs_qp_attr> QpAttributes(uint32_t state) const;

  // For a listener.
  void OnOpening(std::unique_ptr<cm::Association> association, const cm::Message& opening,
                 const cm::IpHeader& header);

  Registration registration;

 private:
  enum class State : uint8_t {
    kIdle,
    kBound,
    kListening,
    kResolving,
    kAddressResolved,
    kRouteResolved,
    kConnecting,  // And connected, or refused.
    kDisconnected,
  };

  void Adopt(std::unique_ptr<cm::Association> association);
  void OnNotice(cm::Notice notice, const cm::Message& cause);
  void Raise(rdma_ucm_event_resp event, std::unique_ptr<CmId> requested = nullptr);

  CmHost& host_;
  Quota::Share share_;
  const uint8_t qp_type_;
  State state_ = State::kIdle;
  Binding binding_;
  std::optional<SocketAddress> destination_;
  bool has_device_ = false;
  cm::Path path_;
  uint32_t backlog_ = 0;
  std::optional<bool> one_family_;
  uint8_t traffic_class_ = 0;
  std::optional<uint8_t> ack_timeout_;
  Timer resolution_;
  std::unique_ptr<cm::Association> association_;
};

}  // namespace fauxnic::driver
