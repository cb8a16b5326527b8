#include "verbs_shim/driver/efa/efa_objects.h"

#include <utility>

#include "core/status_macros.h"
#include "verbs_shim/driver/qp_attributes.h"

namespace fauxnic::driver::efa {
namespace {

channel::efa::QpMemory ViewOf(const Arena::Block& memory, const channel::efa::CreateQp& shape) {
  return {memory.get(), shape.capacities.max_send_wr, shape.receive_depth};
}

TargetSettings ReceivingAs(ibv_qp_type type, const AddressBook& addresses) {
  constexpr uint8_t kRnrTimer = 6;  // 80 us. A program can't choose.
  return {.reliable = type != IBV_QPT_UD,
          .guards_memory = true,
          .min_rnr_timer = kRnrTimer,
          .header_room = type == IBV_QPT_UD ? abi::efa::kUdHeaderRoom : 0,
          .knows_peer = [&addresses](HostId host) { return addresses.NumberOf(host).has_value(); }};
}

JfsSettings SendingAs(ibv_qp_type type, const Profile& profile) {
  JfsSettings settings;
  settings.assurance = type == IBV_QPT_UD ? Assurance::kUnreliable : Assurance::kReliable;
  settings.completes_in_order = false;
  settings.timeout = profile.channel.give_up_after;
  settings.max_send = channel::efa::kMaxSendSize;
  settings.max_transfer = channel::efa::kMaxRdmaSize;
  settings.marks = false;
  return settings;
}

JettyState JettyStateIn(ibv_qp_state state) {
  switch (state) {
    case IBV_QPS_RTR:
    case IBV_QPS_RTS: return JettyState::kReady;
    case IBV_QPS_SQD: return JettyState::kSuspended;
    case IBV_QPS_ERR: return JettyState::kError;
    default: return JettyState::kReset;
  }
}

}  // namespace

Qp::Qp(Device& device, Parts parts, const channel::efa::CreateQp& shape, uint32_t number)
    : device_(device),
      parts_(std::move(parts)),
      type_(static_cast<ibv_qp_type>(shape.type)),
      attributes_(InitialAttributes(device, shape.capacities)),
      send_ring_(ViewOf(parts_.memory, shape), parts_.domain->addresses),
      receive_ring_(ViewOf(parts_.memory, shape), parts_.domain->addresses, shape.capacities),
      receives_(parts_.domain->domain->model(), receive_ring_, parts_.async_events.Handler()),
      jfr_(device.nic, receives_, ReceivingAs(type_, parts_.domain->addresses)),
      jetty_(device.nic,
             {.number = number,
              .service = type_ == IBV_QPT_UD ? "UD" : "SRD",
              .domain = parts_.domain->domain->model(),
              .ring = send_ring_,
              .completions = parts_.send_cq->model,
              .on_event = parts_.async_events.Handler()},
             SendingAs(type_, device.nic.profile()), jfr_, parts_.receive_cq->model) {
  jetty_.Modify(JettyState::kReset);
}

ibv_qp_attr Qp::attributes() const {
  ibv_qp_attr current = attributes_;
  if (jetty_.state() == JettyState::kError) current.qp_state = IBV_QPS_ERR;
  return current;
}

absl::Status Qp::Modify(const ibv_qp_attr& change, uint32_t mask) {
  const ibv_qp_attr before = attributes();
  FAUXNIC_ASSIGN_OR_RETURN(attributes_, ApplyChange(device_, type_, before, change, mask));
  if (before.qp_state == IBV_QPS_RESET) attributes_.rnr_retry = JfsSettings::kEndlessRetries;
  jetty_.settings().rnr_retry = attributes_.rnr_retry;
  jfr_.settings().token = attributes_.qkey;
  jetty_.Modify(JettyStateIn(attributes_.qp_state));
  if (attributes_.qp_state == IBV_QPS_RESET) {
    jfr_.Modify(JettyState::kReset);
    jfr_.Modify(JettyState::kReady);
    send_ring_.Rewind();
    receive_ring_.Rewind();
  }
  return absl::OkStatus();
}

}  // namespace fauxnic::driver::efa
