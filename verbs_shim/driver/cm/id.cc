#include "verbs_shim/driver/cm/id.h"

#include <endian.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <functional>
#include <utility>

#include "verbs_shim/channel/protocol.h"
#include "verbs_shim/driver/cm/event_channel.h"
#include "verbs_shim/driver/cm/host.h"

namespace fauxnic::driver {
namespace {

constexpr uint32_t kMaxBacklog = 1024;
constexpr uint8_t kDefaultAckTimeout = 17;  // 537 ms.
constexpr uint8_t kMaxAckTimeout = 31;

// The ports choose among a network's equal paths.
uint32_t FlowLabelFor(uint16_t source_port, uint16_t destination_port) {
  return ((source_port * 31U) + destination_port) & 0xfffff;
}

}  // namespace

CmId::CmId(CmHost& host, Quota::Share share, uint16_t port_space, uint8_t qp_type)
    : host_(host),
      share_(std::move(share)),
      qp_type_(qp_type),
      binding_{.id = *this, .space = port_space},
      resolution_(host.device().nic.simulation().events, [this] {
        state_ = State::kBound;
        Raise(EventOf(CmEventType::kAddressError, -ETIMEDOUT));
      }) {}

CmId::~CmId() { host_.ports().Remove(binding_); }

int CmId::SetOption(uint32_t name, std::span<const std::byte> value) {
  if (name > RDMA_OPTION_ID_ACK_TIMEOUT) return ENOSYS;
  const bool is_flag = name == RDMA_OPTION_ID_REUSEADDR || name == RDMA_OPTION_ID_AFONLY;
  if (value.size() != (is_flag ? sizeof(int) : 1)) return EINVAL;
  uint32_t number = 0;
  std::memcpy(&number, value.data(), value.size());
  switch (name) {
    case RDMA_OPTION_ID_TOS: traffic_class_ = number; break;
    case RDMA_OPTION_ID_REUSEADDR:
      if (state_ != State::kIdle && (number == 0 || state_ == State::kListening)) return EINVAL;
      binding_.reusable = number != 0;
      break;
    case RDMA_OPTION_ID_AFONLY:
      if (state_ > State::kBound) return EINVAL;
      one_family_ = binding_.one_family = number != 0;
      break;
    default:
      if (qp_type_ != IBV_QPT_RC && qp_type_ != IBV_QPT_XRC_SEND) return EINVAL;
      if (number > kMaxAckTimeout) return EINVAL;
      ack_timeout_ = number;
  }
  return 0;
}

int CmId::Bind(const SocketAddress& address) {
  if (state_ != State::kIdle) return EINVAL;
  if (!address.is_any() && HostBehind(address.ip) != host_.number()) return EADDRNOTAVAIL;
  binding_.address = address;
  binding_.one_family = one_family_.value_or(address.is_ipv4());
  if (const int error = host_.ports().Add(binding_)) return error;
  has_device_ = !address.is_any();
  path_.route.source = AddressOf(host_.number(), address.is_ipv4());
  state_ = State::kBound;
  return 0;
}

int CmId::Listen(uint32_t backlog) {
  if (state_ != State::kBound) {
    if (const int error = Bind(SocketAddress::Any(true))) return error;
  }
  if (const int error = host_.ports().StartListening(binding_)) return error;
  backlog_ = backlog == 0 ? kMaxBacklog : std::min(backlog, kMaxBacklog);
  state_ = State::kListening;
  return 0;
}

int CmId::ResolveAddress(const std::optional<SocketAddress>& source,
                         const SocketAddress& destination, const std::optional<Target>& target,
                         Time timeout) {
  const bool ipv4 = destination.is_ipv4();
  // Only this call can be repeated for ever, by a program that never reads its failures.
  if (registration.events_unread >= kMaxBacklog) return ENOMEM;
  if (state_ == State::kIdle) {
    if (const int error = Bind(source.value_or(SocketAddress::Any(ipv4)))) return error;
  }
  if (state_ != State::kBound || binding_.address.is_ipv4() != ipv4) return EINVAL;
  if (!target) return ENETUNREACH;
  destination_ = destination;
  if (!target->answers) {
    state_ = State::kResolving;
    resolution_.Set(host_.device().nic.simulation().now() + timeout);
    return 0;
  }
  path_.route.destination = target->gid;
  if (destination.is_any()) destination_->ip = path_.route.destination;
  if (binding_.address.is_any()) binding_.address.ip = path_.route.source;
  has_device_ = true;
  state_ = State::kAddressResolved;
  Raise(EventOf(CmEventType::kAddressResolved));
  return 0;
}

int CmId::ResolveRoute(Time timeout) {
  if (state_ != State::kAddressResolved || !destination_ || timeout == Time()) return EINVAL;
  path_.route.flow_label = FlowLabelFor(binding_.address.port, destination_->port);
  path_.route.traffic_class = traffic_class_;
  path_.route.hop_limit = kDefaultHopLimit;
  path_.mtu = host_.device().active_mtu();
  // 0 means for ever, which is no round trip to tell the other end of.
  path_.ack_timeout = ack_timeout_.value_or(0);
  if (path_.ack_timeout == 0) path_.ack_timeout = kDefaultAckTimeout;
  state_ = State::kRouteResolved;
  Raise(EventOf(CmEventType::kRouteResolved));
  return 0;
}

int CmId::Connect(const rdma_ucm_conn_param& parameters) {
  if (state_ != State::kRouteResolved || !destination_ || parameters.valid == 0) return EINVAL;
  if (qp_type_ == IBV_QPT_XRC_RECV) return EINVAL;
  cm::Message opening = {
      .kind = qp_type_ == IBV_QPT_UD ? cm::Kind::kLookup : cm::Kind::kRequest,
      .service_id = Binding::ServiceId(binding_.space, destination_->port),
      .offer = OfferOf(parameters, qp_type_),
      .path = path_,
      .private_data = cm::EncodeIpHeader({.source = binding_.address.ip,
                                          .destination = destination_->ip,
                                          .source_port = binding_.address.port})};
  std::ranges::copy(PrivateDataOf(parameters.private_data, parameters.private_data_len),
                    std::back_inserter(opening.private_data));
  if (opening.private_data.size() > cm::PrivateCapacityOf(opening.kind)) return EINVAL;
  Adopt(std::make_unique<cm::Association>(host_.manager(), std::move(opening)));
  return 0;
}

// Without parameters, it is the connecting end that accepts the reply.
int CmId::Accept(const rdma_ucm_conn_param& parameters, uint64_t cookie) {
  if (state_ != State::kConnecting) return EINVAL;
  const bool accepted = parameters.valid == 0
                            ? association_->Confirm()
                            : association_->Accept(OfferOf(parameters, qp_type_),
                                                   PrivateDataOf(parameters.private_data,
                                                                 parameters.private_data_len));
  if (!accepted) {
    association_->Reject(cm::RejectReason::kConsumer);
    return EINVAL;
  }
  if (parameters.valid != 0) registration.cookie = cookie;
  return 0;
}

int CmId::Reject(uint8_t reason, cm::PrivateData data) {
  using enum cm::RejectReason;
  const auto chosen = reason == 0 ? kConsumer : static_cast<cm::RejectReason>(reason);
  if (!association_ || (chosen != kConsumer && chosen != kVendorOption)) return EINVAL;
  return association_->Reject(chosen, std::move(data)) ? 0 : EINVAL;
}

int CmId::Notify(uint32_t event) {
  if (!association_ || event != IBV_EVENT_COMM_EST) return EINVAL;
  if (association_->state() == cm::Association::State::kEstablished) return EISCONN;
  return association_->AssumeEstablished() ? 0 : EINVAL;
}

int CmId::Disconnect() {
  if (!association_) return EINVAL;
  association_->Disconnect();
  return 0;
}

// Any address will do here. If it is no group's, attaching the queue pair fails.
std::optional<Route> CmId::RouteToGroup(const SocketAddress& group) const {
  const bool ready = has_device_ && (state_ == State::kBound || state_ == State::kAddressResolved);
  if (!ready || qp_type_ != IBV_QPT_UD || group.is_any()) return std::nullopt;
  return Route{.source = AddressOf(host_.number(), group.is_ipv4()),
               .destination = group.ip,
               .hop_limit = kDefaultHopLimit};
}

rdma_ucm_query_route_resp CmId::Describe() const {
  rdma_ucm_query_route_resp description{};
  if (state_ != State::kIdle) {
    description.src_addr = binding_.address.raw();
    description.dst_addr =
        destination_.value_or(SocketAddress::Any(binding_.address.is_ipv4())).raw();
  }
  description.ibdev_index = UINT32_MAX;  // Unknown, so the library goes by the GUID.
  if (!has_device_) return description;
  description.node_guid = htobe64(host_.device().guid());
  description.port_num = channel::kPortNumber;
  description.num_paths = state_ >= State::kRouteResolved ? 1 : 0;
  description.ib_route[0] = RecordOf(path_);
  return description;
}

std::optional<ib_uverbs_qp_attr> CmId::QpAttributes(uint32_t state) const {
  if (!has_device_ || state > IBV_QPS_ERR) return std::nullopt;
  std::optional<ib_uverbs_qp_attr> attributes = association_ && qp_type_ != IBV_QPT_UD
                                                    ? ConnectedAttributes(*association_, state)
                                                    : UnconnectedAttributes(qp_type_);
  if (!attributes) return std::nullopt;
  attributes->qp_state = state;
  if (ack_timeout_) attributes->timeout = *ack_timeout_;
  return attributes;
}

void CmId::OnOpening(std::unique_ptr<cm::Association> association, const cm::Message& opening,
                     const cm::IpHeader& header) {
  if (qp_type_ != QpTypeToAnswer(opening)) return;
  absl::StatusOr<Quota::Share> share = host_.ids().Take();
  if (!share.ok() || registration.events_unread >= backlog_) {
    association->Ignore();
    return;
  }
  auto requested = std::make_unique<CmId>(host_, *std::move(share), binding_.space, qp_type_);
  requested->binding_.address = {header.destination, binding_.address.port};
  requested->destination_ = {header.source, header.source_port};
  requested->has_device_ = true;
  requested->path_ = association->path();
  requested->Adopt(std::move(association));
  Raise(EventOfOpening(opening), std::move(requested));
}

void CmId::Adopt(std::unique_ptr<cm::Association> association) {
  association_ = std::move(association);
  association_->set_handler(std::bind_front(&CmId::OnNotice, this));
  state_ = State::kConnecting;
}

// After a disconnection only the end of the timewait is news, and it is news only then.
void CmId::OnNotice(cm::Notice notice, const cm::Message& cause) {
  if ((notice == cm::Notice::kTimewaitOver) != (state_ == State::kDisconnected)) return;
  if (notice == cm::Notice::kDisconnected || notice == cm::Notice::kDisconnectUnanswered) {
    state_ = State::kDisconnected;
  }
  Raise(EventOfNotice(notice, cause, path_));
}

void CmId::Raise(rdma_ucm_event_resp event, std::unique_ptr<CmId> requested) {
  if (registration.cookie == 0) return;
  event.uid = registration.cookie;
  event.id = registration.handle;
  registration.events->Push({.about = this, .content = event, .requested = std::move(requested)});
}

}  // namespace fauxnic::driver
