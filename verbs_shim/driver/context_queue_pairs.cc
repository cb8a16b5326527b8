// Shared receive queues and queue pairs.

#include <algorithm>
#include <optional>
#include <utility>

#include "transport/psn.h"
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
    case IBV_QPT_XRC_SEND: return Service::kExtended;
    default: return absl::UnimplementedError("only RC, UC, UD and XRC queue pairs");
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
  FAUXNIC_ASSIGN_OR_RETURN(const auto xrcd, xrcds_.FindOptional(command.xrcd));
  FAUXNIC_ASSIGN_OR_RETURN(const auto cq, cqs_.FindOptional(command.cq));
  if (!xrcd != !cq) return absl::InvalidArgumentError("an XRC SRQ needs a domain and a CQ");
  FAUXNIC_ASSIGN_OR_RETURN(Quota::Share share, device_.srqs.Take());
  FAUXNIC_ASSIGN_OR_RETURN(const auto srq,
                           MakeReceiveQueue({domain, command.depth, command.max_segments,
                                             command.element, command.cookie},
                                            std::move(share)));
  srq->ring.SetMode(PostingMode::kOpen);
  srq->model.Share();
  if (xrcd) {
    XrcDomain& model = xrcd->xrcd->model;
    uint32_t& number = device_.last_srq_number;
    do {
      number = (number + 1) & kMask24;
    } while (model.Has(number));
    srq->xrcd = xrcd;
    srq->cq = cq;
    srq->membership.emplace(model, number, srq->model, cq->model);
  }
  return channel::CreateSrq::Reply{.handle = srqs_.Add(srq),
                                   .number = xrcd ? device_.last_srq_number : 0,
                                   .ring = Arena::OffsetOf(srq->memory)};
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
  srq->membership.reset();
  return channel::DestroySrq::Reply{.async_events = srq->async_events.Finish(fds.received[0].get()),
                                    .completion_events = 0};
}

Context::Result<channel::CreateQp> Context::Execute(const channel::CreateQp& command) {
  if (dialect_) {
    return absl::UnimplementedError(
        "this NIC has jetties and no queue pairs; for verbs, choose another nic.profile");
  }
  if (command.type == IBV_QPT_XRC_RECV) return CreateXrcTarget(command);
  ibv_qp_cap capacities = command.capacities;
  FAUXNIC_ASSIGN_OR_RETURN(const Service service, ServiceFor(command.type));
  FAUXNIC_RETURN_IF_ERROR(CheckQueueSize(capacities.max_send_wr, capacities.max_send_sge));
  if (capacities.max_inline_data > device_.limits.max_inline_data) {
    return absl::InvalidArgumentError("more inline data than the device allows");
  }
  // The room of an entry's segments serves for inline data too, and programs count on that.
  capacities.max_inline_data =
      std::clamp<uint32_t>(capacities.max_send_sge * sizeof(abi::DataSegment),
                           capacities.max_inline_data, device_.limits.max_inline_data);
  FAUXNIC_ASSIGN_OR_RETURN(const auto domain, domains_.Find(command.domain));
  FAUXNIC_ASSIGN_OR_RETURN(const auto send_cq, cqs_.Find(command.send_cq));
  FAUXNIC_ASSIGN_OR_RETURN(const auto receive_cq, cqs_.Find(command.receive_cq));
  FAUXNIC_ASSIGN_OR_RETURN(auto receives, srqs_.FindOptional(command.srq));
  if (receives && receives->xrcd) return absl::InvalidArgumentError("the SRQ is for XRC");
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
  if (service == Service::kDatagram) {
    source = {.host = device_.nic.host(), .domain = domain->root().handle};
  }

  std::byte* const ring = memory.get();
  const auto qp = std::make_shared<Qp>(device_, std::move(share),
                                       static_cast<ibv_qp_type>(command.type), capacities);
  qp->queues = std::make_unique<QpQueues>(domain, send_cq, receive_cq, receives, std::move(memory),
                                          NativeSendRing(ring, shape, source));
  if (supervision_.checks_buffers) {
    qp->queues->send_ring.Witness(
        std::bind_front(&Context::FingerprintOf, this, std::cref(domain->model())));
  }
  const QueuePairParts parts = {.service = service,
                                .domain = domain->model(),
                                .send_ring = qp->queues->send_ring,
                                .send_completions = send_cq->model,
                                .receive_queue = receives->model,
                                .receive_queue_is_shared = shared,
                                .receive_completions = receive_cq->model,
                                .on_event = std::bind_front(&Qp::OnEvent, qp.get())};
  qp->model = std::make_unique<QueuePair>(device_.nic, parts);
  qps_by_number_.emplace(qp->model->number(), qp->model.get());
  return AddHandle(qp, nullptr, command.element);
}

Context::Result<channel::CreateQp> Context::CreateXrcTarget(const channel::CreateQp& command) {
  FAUXNIC_ASSIGN_OR_RETURN(const auto domain, xrcds_.Find(command.domain));
  FAUXNIC_ASSIGN_OR_RETURN(Quota::Share share, device_.qps.Take());
  const auto qp = std::make_shared<Qp>(device_, std::move(share), IBV_QPT_XRC_RECV, ibv_qp_cap{});
  qp->xrcd = domain->xrcd;
  qp->model = std::make_unique<QueuePair>(
      device_.nic, qp->xrcd->model.TargetParts(std::bind_front(&Qp::OnEvent, qp.get())));
  qp->xrcd->targets.emplace(qp->model->number(), qp);
  return AddHandle(qp, domain, command.element);
}

Context::Result<channel::OpenQp> Context::Execute(const channel::OpenQp& command) {
  FAUXNIC_ASSIGN_OR_RETURN(const auto domain, xrcds_.Find(command.xrcd));
  const auto found = domain->xrcd->targets.find(command.number);
  if (found == domain->xrcd->targets.end()) {
    return absl::InvalidArgumentError("the XRC domain has no such queue pair");
  }
  return AddHandle(found->second.lock(), domain, command.element);
}

channel::CreateQp::Reply Context::AddHandle(const std::shared_ptr<Qp>& qp,
                                            std::shared_ptr<XrcdHandle> xrcd, uint64_t element) {
  const QpQueues* const queues = qp->queues.get();
  return {.handle = qps_.Add(
              std::make_shared<QpHandle>(qp, std::move(xrcd), EventSource(async_events_, element))),
          .number = qp->model->number(),
          .send_ring = queues != nullptr ? Arena::OffsetOf(queues->send_memory) : 0,
          .receive_ring = queues != nullptr ? Arena::OffsetOf(queues->receives->memory) : 0,
          .max_inline_data = qp->attributes.cap.max_inline_data};
}

absl::StatusOr<Qp*> Context::FindQp(channel::Handle handle) const {
  FAUXNIC_ASSIGN_OR_RETURN(const auto found, qps_.Find(handle));
  return found->qp.get();
}

Context::Result<channel::ModifyQp> Context::Modify(const channel::ModifyQp& command,
                                                   const RateLimit& limit) {
  FAUXNIC_ASSIGN_OR_RETURN(Qp* const qp, FindQp(command.handle));
  qp->attributes.qp_state = static_cast<ibv_qp_state>(qp->model->state());
  FAUXNIC_ASSIGN_OR_RETURN(const ibv_qp_attr next, ApplyChange(device_, qp->type, qp->attributes,
                                                               command.attributes, command.mask));
  if (qp->model->draining() && (next.qp_state == IBV_QPS_SQD || next.qp_state == IBV_QPS_RTS)) {
    return absl::InvalidArgumentError("the send queue is still draining");
  }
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
  FAUXNIC_ASSIGN_OR_RETURN(Qp* const qp, FindQp(command.handle));
  ibv_qp_attr attributes = qp->attributes;
  attributes.qp_state = attributes.cur_qp_state = static_cast<ibv_qp_state>(qp->model->state());
  attributes.sq_psn = qp->model->next_send_psn();
  attributes.rq_psn = qp->model->next_receive_psn();
  attributes.sq_draining = qp->model->draining() ? 1 : 0;
  return attributes;
}

// Joining twice is joining once.
Context::Result<channel::JoinGroup> Context::Execute(const channel::JoinGroup& command) {
  FAUXNIC_ASSIGN_OR_RETURN(Qp* const qp, FindQp(command.handle));
  const IpAddress group = {command.group};
  if (qp->type != IBV_QPT_UD || !group.is_multicast()) {
    return absl::InvalidArgumentError("multicast needs a UD queue pair and a group's GID");
  }
  if (qp->groups.contains(group)) return channel::Nothing{};
  FAUXNIC_ASSIGN_OR_RETURN(Quota::Share share, device_.attachments.Take());
  qp->groups.emplace(group, std::move(share));
  device_.nic.Join(group, *qp->model);
  return channel::Nothing{};
}

Context::Result<channel::LeaveGroup> Context::Execute(const channel::LeaveGroup& command) {
  FAUXNIC_ASSIGN_OR_RETURN(Qp* const qp, FindQp(command.handle));
  const IpAddress group = {command.group};
  if (qp->groups.erase(group) == 0) return absl::InvalidArgumentError("it isn't in that group");
  device_.nic.Leave(group, *qp->model);
  return channel::Nothing{};
}

Context::Result<channel::DestroyQp> Context::Execute(const channel::DestroyQp& command,
                                                     Attachments& fds) {
  FAUXNIC_ASSIGN_OR_RETURN(const Qp* const qp, FindQp(command.handle));
  if (!qp->groups.empty()) return absl::FailedPreconditionError("it is in a multicast group");
  FAUXNIC_ASSIGN_OR_RETURN(const auto handle, qps_.Remove(command.handle));
  qps_by_number_.erase(qp->model->number());
  handle->Release();
  return channel::DestroyQp::Reply{
      .async_events = handle->async_events.Finish(fds.received[0].get()), .completion_events = 0};
}

QueuePair* Context::FindQueuePair(uint32_t number) const {
  const auto found = qps_by_number_.find(number);
  return found == qps_by_number_.end() ? nullptr : found->second;
}

}  // namespace fauxnic::driver
