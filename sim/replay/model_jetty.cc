#include "sim/replay/model_jetty.h"

#include <utility>

#include "nic_model/jetty/account.h"
#include "sim/replay/qp_attributes.h"
#include "transport/roce_codec.h"

namespace fauxnic::replay::model {
namespace {

bool Has(const trace::CreateQp& line, uint32_t trait) { return (line.traits & trait) != 0; }

JfsSettings SendingOf(const trace::CreateQp& line, const Profile& profile) {
  JfsSettings settings;
  if (Has(line, trace::kInOrder)) settings.assurance = Assurance::kInOrder;
  if (Has(line, trace::kUnreliable)) settings.assurance = Assurance::kUnreliable;
  settings.completes_in_order = Has(line, trace::kAllCompleteInOrder);
  settings.timeout = profile.channel.give_up_after;
  settings.max_send =
      line.max_msg_sz.value_or(Has(line, trace::kUnreliable) ? profile.mtu : kMaxMessageSize);
  settings.max_transfer = line.max_rdma_size.value_or(kMaxMessageSize);
  settings.priority = line.priority;
  settings.marks = false;
  return settings;
}

TargetSettings ReceivingOf(const trace::CreateQp& line, const Context& context) {
  constexpr uint8_t kEfasRnrTimer = 6;
  constexpr uint8_t kUsualRnrTimer = 12;
  TargetSettings settings = {
      .reliable = !Has(line, trace::kUnreliable),
      .guards_memory = Has(line, trace::kGuarded),
      .min_rnr_timer = Has(line, trace::kGuarded) ? kEfasRnrTimer : kUsualRnrTimer,
      .header_room = Has(line, trace::kRouteHeader) ? kRouteHeaderSize : 0};
  if (settings.guards_memory) {
    settings.knows_peer = [&context](HostId host) { return context.addressed.contains(host); };
  }
  return settings;
}

JettyState JettyStateOf(uint32_t state) {
  if (IsReady(state)) return JettyState::kReady;
  return state == IBV_QPS_ERR ? JettyState::kError : JettyState::kReset;
}

}  // namespace

// It has a completion queue of its own, since a queue pair may have the same number.
JettyQueues::JettyQueues(const trace::CreateQp& line, uint32_t own_number,
                         std::shared_ptr<Domain> owner, std::shared_ptr<Rq> shared,
                         std::function<void(const Completion&)> on_completion)
    : shares_receives_(shared != nullptr),
      completions_(owner->context->nic,
                   [deliver = std::move(on_completion)](const Cq& /*cq*/, const Completion& one) {
                     if (one.marker == Marker::kNone) deliver(one);
                   }) {
  domain = std::move(owner);
  nic = &domain->context->nic;
  receives = shared ? std::move(shared) : std::make_shared<Rq>(domain);
  const auto ignore = [](AsyncEvent /*event*/) {};
  const TargetSettings receiving = ReceivingOf(line, *domain->context);
  const std::string_view service = trace::kQpTypes.Find(line.type).value_or("");
  if (line.type == trace::kJfr) {
    jfr_ = std::make_unique<Jfr>(*nic, receives->model, receiving,
                                 Jfr::Address{own_number, service, completions_.model, ignore});
    return;
  }
  const Jfs::Parts parts = {own_number, service, domain->model, sends, completions_.model, ignore};
  if (line.type == trace::kJfs) {
    jfs_ = std::make_unique<Jfs>(*nic, parts, SendingOf(line, nic->profile()));
  } else {
    borrowed_ = receives->jfr.lock();
    if (!borrowed_) jfr_ = std::make_unique<Jfr>(*nic, receives->model, receiving);
    Jfr& jfr = *(borrowed_ ? static_cast<JettyQueues&>(*borrowed_) : *this).jfr_;
    jfs_ = std::make_unique<Jetty>(*nic, parts, SendingOf(line, nic->profile()), jfr,
                                   completions_.model);
  }
  jfs_->Modify(JettyState::kReset);
}

JettyQueues::~JettyQueues() { on_destruction(*this); }

const QpId& JettyQueues::id() const { return jfs_ ? jfs_->id() : jfr_->account()->id(); }

// A trace doesn't say which requests had begun at a suspension, so only the later ones wait.
void JettyQueues::RingSendDoorbell() {
  if (!suspended_) jfs_->RingDoorbell(rung, nic->simulation().now());
}

void JettyQueues::RingReceiveDoorbell() {
  if (!jfs_) return jfr_->RingDoorbell();
  if (jfr_) static_cast<Jetty&>(*jfs_).RingReceiveDoorbell();
}

void JettyQueues::Settle(const trace::ModifyQp& attributes) {
  if (jfr_) {
    jfr_->settings().token = attributes.qkey;
    if (attributes.min_rnr_timer) jfr_->settings().min_rnr_timer = *attributes.min_rnr_timer;
  }
  if (!jfs_) return;
  JfsSettings& settings = jfs_->settings();
  settings.rnr_retry = attributes.rnr_retry.value_or(JfsSettings::kEndlessRetries);
  if (!attributes.timeout) return;
  settings.timeout =
      4096ns * (int64_t{1} << *attributes.timeout) * (attributes.retry_cnt.value_or(0) + 1);
}

void JettyQueues::Modify(const trace::ModifyQp& attributes) {
  const uint32_t state = attributes.state.value_or(IBV_QPS_RESET);
  Settle(attributes);
  const JettyState next = JettyStateOf(state);
  if (!jfs_) return jfr_->Modify(next);
  if (std::exchange(suspended_, state == IBV_QPS_SQD)) RingSendDoorbell();
  // With markers, an error leaves shared receives alone. A trace still has each request flushed.
  jfs_->settings().marks = shares_receives_;
  jfs_->Modify(next);
  jfs_->settings().marks = false;
  if (next == JettyState::kError) RingSendDoorbell();
  if (state != IBV_QPS_RESET || shares_receives_ || !jfr_) return;
  jfr_->Modify(JettyState::kReset);
  jfr_->Modify(JettyState::kReady);
}

void JettyQueues::Retire(uint64_t position) {
  const auto counted = counted_.extract(position);
  if (!counted) return;
  if (counted.mapped() != progress->retired) {
    retired_early_.insert(counted.mapped());
    return;
  }
  ++progress->retired;
  while (retired_early_.erase(progress->retired) > 0) ++progress->retired;
}

void JettyQueues::RetireAll() {
  while (!counted_.empty()) Retire(counted_.begin()->first);
}

}  // namespace fauxnic::replay::model
