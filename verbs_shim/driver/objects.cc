#include "verbs_shim/driver/objects.h"

#include <utility>

#include "verbs_shim/driver/qp_attributes.h"

namespace fauxnic::driver {

Qp::Qp(Device& owner, Quota::Share taken, ibv_qp_type kind, const ibv_qp_cap& capacities)
    : device(owner),
      share(std::move(taken)),
      type(kind),
      attributes(InitialAttributes(owner, capacities)) {}

Qp::~Qp() {
  for (const auto& [group, attachment] : groups) device.nic.Leave(group, *model);
  if (xrcd) xrcd->targets.erase(model->number());
}

void Qp::OnEvent(AsyncEvent event) {
  if (event == AsyncEvent::kSendQueueDrained && attributes.en_sqd_async_notify == 0) return;
  for (EventSource* listener : listeners) listener->Raise(static_cast<uint32_t>(event));
}

QpHandle::QpHandle(std::shared_ptr<Qp> named, std::shared_ptr<XrcdHandle> domain,
                   EventSource events)
    : xrcd(std::move(domain)), async_events(std::move(events)), qp(std::move(named)) {
  qp->listeners.push_back(&async_events);
}

void QpHandle::Release() {
  if (qp) std::erase(qp->listeners, &async_events);
  qp.reset();
}

}  // namespace fauxnic::driver
