#include "verbs_shim/driver/cm/abi.h"

#include <algorithm>
#include <cerrno>
#include <cstring>

#include <infiniband/verbs.h>

#include "transport/connection.h"
#include "transport/psn.h"
#include "verbs_shim/channel/protocol.h"

namespace fauxnic::driver {
namespace {

using State = cm::Association::State;
using cm::Transport;

void CopyData(std::span<const std::byte> data, auto& parameters) {
  std::memcpy(parameters.private_data, data.data(), data.size());
  parameters.private_data_len = data.size();
}

// The depths are swapped, to be those that the receiver should use.
void CopyOffer(const cm::Offer& offer, rdma_ucm_conn_param& parameters) {
  parameters.qp_num = offer.qp;
  parameters.responder_resources = offer.initiator_depth;
  parameters.initiator_depth = offer.responder_resources;
  parameters.retry_count = offer.retry_count;
  parameters.rnr_retry_count = offer.rnr_retry;
  parameters.flow_control = offer.flow_control ? 1 : 0;
  parameters.srq = offer.shared_receives ? 1 : 0;
}

ib_uverbs_ah_attr AddressAlong(const Route& route) {
  ib_uverbs_ah_attr address{};
  std::ranges::copy(route.destination.bytes, std::begin(address.grh.dgid));
  address.grh.flow_label = route.flow_label;
  address.grh.sgid_index = route.source.is_ipv4() ? 1 : 2;
  address.grh.hop_limit = route.hop_limit;
  address.grh.traffic_class = route.traffic_class;
  address.is_global = 1;
  address.port_num = channel::kPortNumber;
  return address;
}

rdma_ucm_event_resp EventOfLookupReply(const cm::Message& reply, const cm::Path& path) {
  const bool found = reply.status == cm::LookupStatus::kFound;
  rdma_ucm_event_resp event = EventOf(found ? CmEventType::kEstablished : CmEventType::kUnreachable,
                                      static_cast<int>(reply.status));
  CopyData(reply.private_data, event.param.ud);
  if (found) {
    event.param.ud.qp_num = reply.offer.qp;
    event.param.ud.qkey = reply.offer.queue_key;
    event.param.ud.ah_attr = AddressAlong(path.route);
  }
  return event;
}

}  // namespace

rdma_ucm_event_resp EventOf(CmEventType type, int status) {
  rdma_ucm_event_resp event;
  std::memset(&event, 0, sizeof(event));  // Braces would clear only the union's first member.
  event.event = static_cast<uint32_t>(type);
  event.status = status;
  return event;
}

rdma_ucm_event_resp EventOfOpening(const cm::Message& opening) {
  rdma_ucm_event_resp event = EventOf(CmEventType::kConnectRequest);
  const std::span data = std::span(opening.private_data).subspan(cm::IpHeader::kSize);
  if (opening.kind == cm::Kind::kLookup) {
    CopyData(data, event.param.ud);
  } else {
    CopyData(data, event.param.conn);
    CopyOffer(opening.offer, event.param.conn);
  }
  return event;
}

rdma_ucm_event_resp EventOfNotice(cm::Notice notice, const cm::Message& cause,
                                  const cm::Path& path) {
  switch (notice) {
    case cm::Notice::kEstablished: return EventOf(CmEventType::kEstablished);
    case cm::Notice::kUnanswered: return EventOf(CmEventType::kUnreachable, -ETIMEDOUT);
    case cm::Notice::kDisconnected: return EventOf(CmEventType::kDisconnected);
    case cm::Notice::kDisconnectUnanswered: return EventOf(CmEventType::kDisconnected, -ETIMEDOUT);
    case cm::Notice::kTimewaitOver: return EventOf(CmEventType::kTimewaitExit);
    case cm::Notice::kLookupAnswered: return EventOfLookupReply(cause, path);
    case cm::Notice::kReplied:
    case cm::Notice::kRejected: break;
  }
  rdma_ucm_event_resp event = notice == cm::Notice::kReplied
                                  ? EventOf(CmEventType::kConnectResponse)
                                  : EventOf(CmEventType::kRejected, static_cast<int>(cause.reason));
  CopyData(cause.private_data, event.param.conn);
  CopyOffer(cause.offer, event.param.conn);
  return event;
}

rdma_ucm_event_resp EventOfJoin(const Route& to_group) {
  rdma_ucm_event_resp event = EventOf(CmEventType::kMulticastJoin);
  event.param.ud.qp_num = kMask24;
  event.param.ud.qkey = kDatagramQueueKey;
  event.param.ud.ah_attr = AddressAlong(to_group);
  return event;
}

uint8_t QpTypeToAnswer(const cm::Message& opening) {
  if (opening.kind == cm::Kind::kLookup) return IBV_QPT_UD;
  switch (opening.offer.transport) {
    case Transport::kReliable: return IBV_QPT_RC;
    case Transport::kUnreliable: return IBV_QPT_UC;
    case Transport::kExtended: return IBV_QPT_XRC_RECV;
  }
  return 0;
}

cm::Offer OfferOf(const rdma_ucm_conn_param& parameters, uint8_t qp_type) {
  constexpr uint8_t kMostRetries = 7;
  cm::Offer offer = {.qp = parameters.qp_num & kMask24,
                     .queue_key = kDatagramQueueKey,
                     .responder_resources = parameters.responder_resources,
                     .initiator_depth = parameters.initiator_depth,
                     .retry_count = std::min(parameters.retry_count, kMostRetries),
                     .rnr_retry = std::min(parameters.rnr_retry_count, kMostRetries),
                     .flow_control = parameters.flow_control != 0,
                     .shared_receives = parameters.srq != 0};
  if (qp_type == IBV_QPT_UC) offer.transport = Transport::kUnreliable;
  // XRC goes one way, into shared receive queues.
  if (qp_type == IBV_QPT_XRC_SEND || qp_type == IBV_QPT_XRC_RECV) {
    offer.transport = Transport::kExtended;
    offer.shared_receives = qp_type == IBV_QPT_XRC_RECV;
    (qp_type == IBV_QPT_XRC_SEND ? offer.responder_resources : offer.initiator_depth) = 0;
  }
  return offer;
}

cm::PrivateData PrivateDataOf(const uint8_t* bytes, uint8_t length) {
  const std::span data = std::as_bytes(std::span(bytes, length));
  return {data.begin(), data.end()};
}

ib_user_path_rec RecordOf(const cm::Path& path) {
  constexpr uint8_t kExactly = 2;
  ib_user_path_rec record{};
  std::ranges::copy(path.route.source.bytes, std::begin(record.sgid));
  std::ranges::copy(path.route.destination.bytes, std::begin(record.dgid));
  record.flow_label = htonl(path.route.flow_label);
  record.hop_limit = path.route.hop_limit;
  record.traffic_class = path.route.traffic_class;
  record.reversible = record.numb_path = 1;
  record.pkey = kDefaultPartition;
  record.mtu_selector = record.packet_life_time_selector = kExactly;
  record.mtu = path.mtu;
  record.packet_life_time = std::max(path.ack_timeout - 1, 0);  // Half a round trip.
  return record;
}

ib_uverbs_qp_attr UnconnectedAttributes(uint8_t qp_type) {
  ib_uverbs_qp_attr attributes{};
  attributes.qp_attr_mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
                            (qp_type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
  attributes.port_num = channel::kPortNumber;
  if (qp_type == IBV_QPT_UD) attributes.qkey = kDatagramQueueKey;
  return attributes;
}

std::optional<ib_uverbs_qp_attr> ConnectedAttributes(const cm::Association& association,
                                                     uint32_t state) {
  const State earliest = state == IBV_QPS_INIT ? State::kRequestSent : State::kRequestReceived;
  if (association.state() < earliest || association.state() > State::kEstablished)
    return std::nullopt;
  const cm::Offer& local = association.local();
  const cm::Offer& remote = association.remote();
  ib_uverbs_qp_attr attributes{};
  const bool reliable = local.transport != Transport::kUnreliable;
  const bool one_way = local.transport == Transport::kExtended;
  const bool requests = reliable && (!one_way || association.is_requester());
  const bool responds = reliable && (!one_way || !association.is_requester());
  switch (state) {
    case IBV_QPS_INIT:
      attributes = UnconnectedAttributes(IBV_QPT_RC);
      attributes.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
      if (local.responder_resources > 0) {
        attributes.qp_access_flags |= IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
      }
      break;
    case IBV_QPS_RTR:
      attributes.qp_attr_mask =
          IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
      if (responds) attributes.qp_attr_mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
      attributes.ah_attr = AddressAlong(association.path().route);
      attributes.path_mtu = association.path().mtu;
      attributes.dest_qp_num = remote.qp;
      attributes.rq_psn = local.first_psn;
      attributes.max_dest_rd_atomic = local.responder_resources;
      break;
    case IBV_QPS_RTS:
      attributes.qp_attr_mask = IBV_QP_STATE | IBV_QP_SQ_PSN;
      if (reliable) attributes.qp_attr_mask |= IBV_QP_TIMEOUT;
      if (requests) {
        attributes.qp_attr_mask |= IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
      }
      attributes.sq_psn = remote.first_psn;
      attributes.timeout = association.path().ack_timeout;
      attributes.retry_cnt = local.retry_count;
      attributes.rnr_retry = remote.rnr_retry;
      attributes.max_rd_atomic = local.initiator_depth;
      break;
    default: return std::nullopt;
  }
  return attributes;
}

}  // namespace fauxnic::driver
