// Shared receive queues and queue pairs.

#include <optional>
#include <utility>

#include "verbs_shim/driver/context.h"
#include "verbs_shim/driver/objects.h"
#include "verbs_shim/driver/qp_attributes.h"
#include "verbs_shim/driver/rate_limits.h"

namespace fauxnic::driver {
namespace {

static_assert(static_cast<int>(QpState::kError) == IBV_QPS_ERR);
static_assert(static_cast<int>(AsyncEvent::kLastReceiveReached) == IBV_EVENT_QP_LAST_WQE_REACHED);
static_assert(static_cast<int>(WorkStatus::kRnrRetriesExceeded) == IBV_WC_RNR_RETRY_EXC_ERR);

absl::StatusOr<Service> ServiceFor(uint32_t qp_type) {
  switch (qp_type) {
    case IBV_QPT_RC: return Service::kReliable;
    case IBV_QPT_UC: return Service::kUnreliable;
    case IBV_QPT_UD: return Service::kDatagram;
    default: return absl::UnimplementedError("only RC, UC and UD queue pairs");
  }
}

}  // namespace

absl::Status Context::CheckQueueSize(uint32_t depth, uint32_t max_segments) const {
  if (depth <= device_.limits.max_qp_wr && max_segments <= device_.limits.max_sge) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("more work requests or SGEs than the device allows");
}

absl::StatusOr<std::shared_ptr<Rq>> Context::MakeReceiveQueue(const ReceiveQueueSpec& spec,
                                                              Quota::Share share) {
  FAUXNIC_RETURN_IF_ERROR(CheckQueueSize(spec.depth, spec.max_segments));
  const WorkRingShape shape = {
      .depth = spec.depth, .max_segments = spec.max_segments, .cookie = spec.cookie};
  FAUXNIC_ASSIGN_OR_RETURN(Arena::Block memory, arena_.Allocate(NativeReceiveRing::SizeFor(shape)));
  return std::shared_ptr<Rq>(new Rq{.share = std::move(share),
                                    .domain = spec.domain,
                                    .async_events = {async_events_, spec.element},
                                    .memory = std::move(memory),
                                    .shape = shape});
}

Context::Result<channel::CreateSrq> Context::Execute(const channel::CreateSrq& command) {
  if (command.depth == 0) return absl::InvalidArgumentError("max_wr must be at least 1");
  FAUXNIC_ASSIGN_OR_RETURN(const auto domain, domains_.Find(command.domain));
  FAUXNIC_ASSIGN_OR_RETURN(Quota::Share share, device_.srqs.Take());
  FAUXNIC_ASSIGN_OR_RETURN(const auto srq,
                           MakeReceiveQueue({domain, command.depth, command.max_segments,
                                             command.element, command.cookie},
                                            std::move(share)));
  srq->ring.SetMode(PostingMode::kOpen);
  return channel::CreateSrq::Reply{.handle = srqs_.Add(srq), .ring = Arena::OffsetOf(srq->memory)};
}

Context::Result<channel::ModifySrq> Context::Execute(const channel::ModifySrq& command) {
  FAUXNIC_ASSIGN_OR_RETURN(const auto srq, srqs_.Find(command.handle));
  if ((command.mask & ~(IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT)) != 0) {
    return absl::InvalidArgumentError("unknown attribute");
  }
  if ((command.mask & IBV_SRQ_MAX_WR) != 0) return absl::UnimplementedError("no SRQ resizing");
  if ((command.mask & IBV_SRQ_LIMIT) != 0) {
    if (command.attributes.srq_limit > srq->shape.depth) {
      return absl::InvalidArgumentError("srq_limit is above max_wr");
    }
    srq->model.set_limit(command.attributes.srq_limit);
  }
  return channel::Nothing{};
}

Context::Result<channel::QuerySrq> Context::Execute(const channel::QuerySrq& command) {
  FAUXNIC_ASSIGN_OR_RETURN(const auto srq, srqs_.Find(command.handle));
  return ibv_srq_attr{.max_wr = srq->shape.depth,
                      .max_sge = srq->shape.max_segments,
                      .srq_limit = srq->model.limit()};
}

Context::Result<channel::DestroySrq> Context::Execute(const channel::DestroySrq& command,
                                                      Attachments& fds) {
  FAUXNIC_ASSIGN_OR_RETURN(const auto srq, srqs_.Remove(command.handle));
  return channel::DestroySrq::Reply{.async_events = srq->async_events.Finish(fds.received[0].get()),
                                    .completion_events = 0};
}

Context::Result<channel::CreateQp> Context::Execute(const channel::CreateQp& command) {
  const ibv_qp_cap& capacities = command.capacities;
  FAUXNIC_ASSIGN_OR_RETURN(const Service service, ServiceFor(command.type));
  FAUXNIC_RETURN_IF_ERROR(CheckQueueSize(capacities.max_send_wr, capacities.max_send_sge));
  if (capacities.max_inline_data > device_.limits.max_inline_data) {
    return absl::InvalidArgumentError("more inline data than the device allows");
  }
  FAUXNIC_ASSIGN_OR_RETURN(const auto domain, domains_.Find(command.domain));
  FAUXNIC_ASSIGN_OR_RETURN(const auto send_cq, cqs_.Find(command.send_cq));
  FAUXNIC_ASSIGN_OR_RETURN(const auto receive_cq, cqs_.Find(command.receive_cq));
  FAUXNIC_ASSIGN_OR_RETURN(auto receives, srqs_.FindOptional(command.srq));
  FAUXNIC_ASSIGN_OR_RETURN(Quota::Share share, device_.qps.Take());

  const bool shared = receives != nullptr;
  if (!shared) {
    FAUXNIC_ASSIGN_OR_RETURN(
        receives, MakeReceiveQueue({domain, capacities.max_recv_wr, capacities.max_recv_sge,
                                    command.element, command.receive_cookie},
                                   nullptr));
  }
  const WorkRingShape shape = {.depth = capacities.max_send_wr,
                               .max_segments = capacities.max_send_sge,
                               .max_inline = capacities.max_inline_data,
                               .cookie = command.send_cookie};
  FAUXNIC_ASSIGN_OR_RETURN(Arena::Block memory, arena_.Allocate(NativeSendRing::SizeFor(shape)));
  std::optional<NativeSendRing::DatagramSource> source;
  if (service == Service::kDatagram)
    source = {.host = device_.nic.host(), .domain = command.domain};

  std::byte* const ring = memory.get();
  const std::shared_ptr<Qp> qp(new Qp{.share = std::move(share),
                                      .service = service,
                                      .domain = domain,
                                      .send_cq = send_cq,
                                      .receive_cq = receive_cq,
                                      .receives = receives,
                                      .async_events = {async_events_, command.element},
                                      .attributes = InitialAttributes(device_, capacities),
                                      .send_memory = std::move(memory),
                                      .send_ring = {ring, shape, source}});
  const QueuePairParts parts = {.service = service,
                                .domain = domain->model,
                                .send_ring = qp->send_ring,
                                .send_completions = send_cq->model,
                                .receive_queue = receives->model,
                                .receive_queue_is_shared = shared,
                                .receive_completions = receive_cq->model,
                                .on_event = std::bind_front(&Qp::OnEvent, qp.get())};
  qp->model = std::make_unique<QueuePair>(device_.nic, parts);
  qps_by_number_.emplace(qp->model->number(), qp->model.get());
  return channel::CreateQp::Reply{.handle = qps_.Add(qp),
                                  .number = qp->model->number(),
                                  .send_ring = Arena::OffsetOf(qp->send_memory),
                                  .receive_ring = Arena::OffsetOf(receives->memory)};
}

Context::Result<channel::ModifyQp> Context::Modify(const channel::ModifyQp& command,
                                                   const RateLimit& limit) {
  FAUXNIC_ASSIGN_OR_RETURN(const auto qp, qps_.Find(command.handle));
  qp->attributes.qp_state = static_cast<ibv_qp_state>(qp->model->state());
  FAUXNIC_ASSIGN_OR_RETURN(const ibv_qp_attr next, ApplyChange(device_, qp->service, qp->attributes,
                                                               command.attributes, command.mask));
  if ((command.mask & IBV_QP_RATE_LIMIT) != 0) {
    FAUXNIC_ASSIGN_OR_RETURN(RateTable::Reference entry,
                             LimitForQp(device_.nic.rate_table(), limit));
    qp->model->SetLimit(std::move(entry));
  }
  qp->attributes = next;
  qp->model->Modify(static_cast<QpState>(next.qp_state), SettingsFrom(device_, next));
  return channel::Nothing{};
}

Context::Result<channel::ModifyQp> Context::Execute(const channel::ModifyQp& command) {
  return Modify(command, {.rate = FromKbps(command.attributes.rate_limit)});
}

Context::Result<channel::LimitQp> Context::Execute(const channel::LimitQp& command) {
  const ibv_qp_rate_limit_attr& limit = command.attributes;
  if (limit.comp_mask != 0) return absl::InvalidArgumentError("comp_mask must be 0");
  channel::ModifyQp change = {
      .handle = command.handle, .mask = IBV_QP_RATE_LIMIT, .attributes = {}};
  change.attributes.rate_limit = limit.rate_limit;
  return Modify(change, {.rate = FromKbps(limit.rate_limit),
                         .burst = limit.max_burst_sz,
                         .typical_packet = limit.typical_pkt_sz});
}

Context::Result<channel::QueryQp> Context::Execute(const channel::QueryQp& command) {
  FAUXNIC_ASSIGN_OR_RETURN(const auto qp, qps_.Find(command.handle));
  ibv_qp_attr attributes = qp->attributes;
  attributes.qp_state = attributes.cur_qp_state = static_cast<ibv_qp_state>(qp->model->state());
  attributes.sq_psn = qp->model->next_send_psn();
  attributes.rq_psn = qp->model->next_receive_psn();
  attributes.sq_draining = qp->model->draining() ? 1 : 0;
  return attributes;
}

Context::Result<channel::DestroyQp> Context::Execute(const channel::DestroyQp& command,
                                                     Attachments& fds) {
  FAUXNIC_ASSIGN_OR_RETURN(const auto qp, qps_.Remove(command.handle));
  qps_by_number_.erase(qp->model->number());
  qp->model.reset();
  return channel::DestroyQp::Reply{.async_events = qp->async_events.Finish(fds.received[0].get()),
                                   .completion_events = 0};
}

QueuePair* Context::FindQueuePair(uint32_t number) const {
  const auto found = qps_by_number_.find(number);
  return found == qps_by_number_.end() ? nullptr : found->second;
}

}  // namespace fauxnic::driver
