#include "verbs_shim/driver/cm/host.h"

#include <functional>
#include <utility>

#include "verbs_shim/driver/cm/id.h"

namespace fauxnic::driver {

CmHost::CmHost(Device& device)
    : device_(device),
      qp_(device.nic,
          [this](const Route& back, const cm::Datagram& datagram) {
            manager_.OnDatagram(back, datagram);
          }),
      manager_(device.nic.simulation(),
               {.guid = device.guid(), .ack_delay = device.attributes().local_ca_ack_delay},
               std::bind_front(&ManagementQp::Send, &qp_),
               std::bind_front(&CmHost::OnOpening, this)) {}

void CmHost::OnOpening(std::unique_ptr<cm::Association> association, const cm::Message& opening) {
  const std::optional<cm::IpHeader> header = cm::DecodeIpHeader(opening.private_data);
  CmId* const listener =
      header ? ports_.FindListener(opening.service_id, header->destination) : nullptr;
  if (header && listener != nullptr) {
    listener->OnOpening(std::move(association), opening, *header);
  } else {
    association->Reject(ports_.HasListener(opening.service_id) ? cm::RejectReason::kConsumer
                                                               : cm::RejectReason::kNoSuchService);
  }
}

}  // namespace fauxnic::driver
