#pragma once

#include <netinet/in.h>  // Before the kernel's header, which then leaves its types alone.

#include <cstdint>

#include <rdma/rdma_user_cm.h>

#include "transport/cm/association.h"

// Between the connection manager's terms and the structures that librdmacm exchanges with Linux.
namespace fauxnic::driver {

// The numbers are those of `rdma_cm_event_type`, which the kernel's headers leave out.
enum class CmEventType : uint8_t {
  kAddressResolved = 0,
  kAddressError = 1,
  kRouteResolved = 2,
  kConnectRequest = 4,
  kConnectResponse = 5,
  kUnreachable = 7,
  kRejected = 8,
  kEstablished = 9,
  kDisconnected = 10,
  kMulticastJoin = 12,
  kTimewaitExit = 15,
};

// Every UD queue pair of rdma_cm has this one.
inline constexpr uint32_t kDatagramQueueKey = 0x01234567;

rdma_ucm_event_resp EventOf(CmEventType type, int status = 0);
rdma_ucm_event_resp EventOfOpening(const cm::Message& opening);
rdma_ucm_event_resp EventOfNotice(cm::Notice notice, const cm::Message& cause,
                                  const cm::Path& path);
rdma_ucm_event_resp EventOfJoin(const Route& to_group);

// The type of queue pair that can take up a request or a lookup.
uint8_t QpTypeToAnswer(const cm::Message& opening);
cm::Offer OfferOf(const rdma_ucm_conn_param& parameters, uint8_t qp_type);
cm::PrivateData PrivateDataOf(const uint8_t* bytes, uint8_t length);
ib_user_path_rec RecordOf(const cm::Path& path);

// What moves a queue pair to INIT before it has a peer.
ib_uverbs_qp_attr UnconnectedAttributes(uint8_t qp_type);
// What moves it to `state`, or nothing if the association is too early or too late to say.
std::optional<ib_uverbs_qp_attr> ConnectedAttributes(const cm::Association& association,
                                                     uint32_t state);

}  // namespace fauxnic::driver
