// The objects of a replay in the model. model_target_requests.cc has the data path.

#include "sim/replay/model_target.h"

#include <algorithm>

#include "core/status_macros.h"
#include "nic_model/jetty/switchboard.h"
#include "sim/network/network_config.h"
#include "sim/replay/model_jetty.h"
#include "sim/replay/qp_attributes.h"
#include "sim/replay/synthesiser.h"

namespace fauxnic::replay {
namespace {

template <typename T>
std::shared_ptr<T> Used(const Step& step, trace::Handle handle) {
  const Node* const node = step.Use(handle);
  return node != nullptr ? std::static_pointer_cast<T>(node->resource) : nullptr;
}

template <typename T>
T& SubjectOf(const Step& step) {
  return static_cast<T&>(*step.subject->resource);
}

Region RegionOf(const trace::Registration& line, const model::Domain& domain) {
  const bool on_demand = (line.access & IBV_ACCESS_ON_DEMAND) != 0;
  return {.domain = &domain.model,
          .address = line.address,
          .iova = line.start(),
          .length = line.length,
          .rights = {static_cast<uint8_t>(line.access)},
          .backing = line.on_device ? Backing::kOnChip
                                    : (on_demand ? Backing::kOnDemand : Backing::kPinned),
          .has_token = line.token.has_value(),
          .token = line.token.value_or(0),
          .page_size = line.page_size.value_or(domain.context->nic.profile().host.page_size)};
}

// Its destination is the trace's own, which Aim replaces unless it is a group's.
Route RouteOf(const trace::Destination& where, const Nic& nic) {
  const IpAddress destination = where.dgid.value_or(Ipv4AddressOf(0));
  return {.source = GidOf(nic.host(), destination.is_ipv4() ? 0 : 2),
          .destination = destination,
          .flow_label = where.flow_label,
          .traffic_class = where.traffic_class,
          .hop_limit = HopLimitFor(where.hop_limit)};
}

}  // namespace

ModelTarget::ModelTarget(Fabric& fabric, const Survey& survey, const Options& options)
    : fabric_(fabric),
      survey_(survey),
      options_(options),
      landings_(fabric.simulation().events, [this](const ProgressPtr& progress) {
        ++progress->writes_landed;
        progress->last_landed_at = fabric_.simulation().now();
        listener().OnProgress(*progress);
      }) {
  fabric.simulation().observers.push_back(this);
}

ModelTarget::~ModelTarget() {
  std::erase(fabric_.simulation().observers, static_cast<Observer*>(this));
  if (fabric_.simulation().decisions == this) fabric_.simulation().decisions = nullptr;
}

Target::Costs ModelTarget::costs() const {
  const Profile::Host& host = fabric_.config().nic.host;
  return {.doorbell = host.doorbell, .post = host.post, .poll = host.poll};
}

NodePtr ModelTarget::FindNode(const QpId& qp) const {
  const auto found = by_serial_.find(qp.serial);
  return found == by_serial_.end() ? nullptr : found->second->node.lock();
}

absl::Status ModelTarget::Call(const Step& step) {
  return std::visit([&](const auto& line) { return this->Do(line, step); }, step.record.body);
}

absl::Status ModelTarget::Do(const trace::Open& /*line*/, const Step& step) {
  Nic& nic = fabric_.nic(survey_.hosts[step.subject->object->host]);
  step.subject->resource = std::make_shared<model::Context>(nic, step.record.process, stores_);
  return absl::OkStatus();
}

absl::Status ModelTarget::Do(const trace::AllocPd& line, const Step& step) {
  std::shared_ptr<model::Domain> domain = Used<model::Domain>(step, line.protecting);
  if (!domain) domain = std::make_shared<model::Domain>(Used<model::Context>(step, line.context));
  step.subject->resource = domain;
  return absl::OkStatus();
}

absl::Status ModelTarget::Do(const trace::OpenXrcd& line, const Step& step) {
  Nic& nic = Used<model::Context>(step, line.context)->nic;
  std::weak_ptr<model::Xrcd>& known = xrcds_[{nic.host(), line.inode}];
  std::shared_ptr<model::Xrcd> xrcd = line.inode != 0 ? known.lock() : nullptr;
  if (!xrcd) known = xrcd = std::make_shared<model::Xrcd>(nic);
  step.subject->resource = xrcd;
  return absl::OkStatus();
}

absl::Status ModelTarget::Do(const trace::RegMr& line, const Step& step) {
  const auto domain = Used<model::Domain>(step, line.pd);
  step.subject->resource = std::make_shared<model::Mr>(domain, RegionOf(line, *domain));
  return absl::OkStatus();
}

absl::Status ModelTarget::Do(const trace::ReregMr& line, const Step& step) {
  auto& region = SubjectOf<model::Mr>(step);
  if (region.model.has_windows()) return absl::FailedPreconditionError("a window is bound to it");
  const auto domain = Used<model::Domain>(step, line.pd);
  region.model.Reregister(RegionOf(line, *domain));
  region.domain = domain;
  return absl::OkStatus();
}

absl::Status ModelTarget::Do(const trace::AllocMw& line, const Step& step) {
  step.subject->resource = std::make_shared<model::Mw>(Used<model::Domain>(step, line.pd),
                                                       static_cast<WindowType>(line.type));
  return absl::OkStatus();
}

absl::Status ModelTarget::Do(const trace::CreateCq& line, const Step& step) {
  Nic& nic = Used<model::Context>(step, line.context)->nic;
  step.subject->resource = std::make_shared<model::Cq>(
      nic, std::bind_front(&ModelTarget::OnCompletion, this, nic.host()));
  return absl::OkStatus();
}

absl::Status ModelTarget::Do(const trace::CreateSrq& line, const Step& step) {
  const auto srq = std::make_shared<model::Rq>(Used<model::Domain>(step, line.pd));
  srq->xrcd = Used<model::Xrcd>(step, line.xrcd);
  srq->cq = Used<model::Cq>(step, line.cq);
  if (srq->xrcd) {
    srq->number = ++srq->xrcd->last_srq_number;
    srq->membership.emplace(srq->xrcd->model, srq->number, srq->model, srq->cq->model);
  }
  step.subject->resource = srq;
  return absl::OkStatus();
}

absl::Status ModelTarget::Do(const trace::CreateQp& line, const Step& step) {
  if (trace::IsJetty(line.type)) return CreateJetty(line, step);
  const auto qp = std::make_shared<model::Qp>();
  qp->nic = &fabric_.nic(survey_.hosts[step.subject->object->host]);
  const auto ignore = [](AsyncEvent /*event*/) {};
  if (line.type == IBV_QPT_XRC_RECV) {
    qp->xrcd = Used<model::Xrcd>(step, line.xrcd);
    qp->model = std::make_unique<QueuePair>(*qp->nic, qp->xrcd->model.TargetParts(ignore));
  } else {
    qp->domain = Used<model::Domain>(step, line.pd);
    qp->send_cq = Used<model::Cq>(step, line.send_cq);
    qp->receive_cq =
        Used<model::Cq>(step, line.recv_cq != trace::kNoHandle ? line.recv_cq : line.send_cq);
    qp->receives = Used<model::Rq>(step, line.srq);
    const bool shared = qp->receives != nullptr;
    if (!shared) qp->receives = std::make_shared<model::Rq>(qp->domain);
    qp->model = std::make_unique<QueuePair>(
        *qp->nic, QueuePairParts{.service = ServiceOf(line.type).value_or(Service::kReliable),
                                 .domain = qp->domain->model,
                                 .send_ring = qp->sends,
                                 .send_completions = qp->send_cq->model,
                                 .receive_queue = qp->receives->model,
                                 .receive_queue_is_shared = shared,
                                 .receive_completions = qp->receive_cq->model,
                                 .on_event = ignore});
  }
  Enrol(qp, line, step.subject);
  return absl::OkStatus();
}

absl::Status ModelTarget::CreateJetty(const trace::CreateQp& line, const Step& step) {
  const auto domain = Used<model::Domain>(step, line.pd);
  const std::optional<uint32_t> number = domain->context->nic.switchboard().FreeNumber();
  if (!number) return absl::ResourceExhaustedError("the host has no number left for a jetty");
  const auto deliver = [this, weak = NodePtr::weak_type(step.subject)](const Completion& one) {
    const NodePtr node = weak.lock();
    if (node && node->resource) Deliver(*node, nullptr, one);
  };
  const auto jetty = std::make_shared<model::JettyQueues>(line, *number, domain,
                                                          Used<model::Rq>(step, line.srq), deliver);
  if (line.type == trace::kJfr) jetty->receives->jfr = jetty;
  Enrol(jetty, line, step.subject);
  return absl::OkStatus();
}

void ModelTarget::Enrol(const std::shared_ptr<model::Queues>& qp, const trace::CreateQp& line,
                        const NodePtr& node) {
  const QpId id = qp->id();
  const bool is_jetty = trace::IsJetty(line.type);
  qp->number = id.number;
  qp->node = node;
  qp->progress = node->progress;
  qp->on_destruction = [this, id, is_jetty, flow = flows_.size()](model::Queues& dying) {
    by_serial_.erase(id.serial);
    if (!is_jetty) {
      by_address_.erase(Address{id.host, id.number});
      severed_.erase({id.host, id.number});
    }
    flows_[flow].destroyed = true;
    RetireAll(dying);
  };
  flows_.push_back({.name = FlowNameOf(line, id.host), .qp = id});
  by_serial_[id.serial] = qp.get();
  if (!is_jetty) by_address_[{id.host, id.number}] = qp.get();
  node->resource = qp;
}

absl::Status ModelTarget::Do(const trace::OpenQp& /*line*/, const Step& step) {
  if (step.peer.qp) step.subject->resource = step.peer.qp->resource;
  if (step.subject->resource) return absl::OkStatus();
  return absl::NotFoundError("the handle that made the queue pair has been destroyed");
}

absl::Status ModelTarget::Do(const trace::CreateAh& line, const Step& step) {
  const auto domain = Used<model::Domain>(step, line.pd);
  const auto ah = std::make_shared<model::Ah>(domain, HostOf(step.peer));
  ah->route = RouteOf(line, domain->context->nic);
  step.subject->resource = ah;
  return absl::OkStatus();
}

absl::Status ModelTarget::Do(const trace::ModifyQp& line, const Step& step) {
  if (step.subject->object->is_jetty()) {
    Ring(*step.subject);
    auto& jetty = SubjectOf<model::JettyQueues>(step);
    jetty.Modify(step.details->attributes);
    if (line.state == IBV_QPS_RESET) RetireAll(jetty);
    return absl::OkStatus();
  }
  auto& qp = SubjectOf<model::Qp>(step);
  const auto state = static_cast<uint32_t>(qp.model->state());
  Ring(*step.subject);
  Settle(step, qp);
  qp.model->Modify(qp.model->state(), qp.settings);
  for (const ibv_qp_state next : MovesBetween(state, line.state.value_or(state))) {
    qp.model->Modify(static_cast<QpState>(next), qp.settings);
  }
  if (line.state != IBV_QPS_RESET) return Limit(step, qp);
  severed_.erase({qp.nic->host(), qp.number});
  RetireAll(qp);
  return absl::OkStatus();
}

// What the transport has begun to use stays as it is, whatever the trace says.
void ModelTarget::Settle(const Step& step, model::Qp& qp) const {
  const Profile& profile = qp.nic->profile();
  const ConnectionSettings before = qp.settings;
  const trace::ModifyQp& attributes = step.details->attributes;
  ConnectionSettings& settings = qp.settings = SettingsOf(
      attributes,
      {.mtu = profile.mtu, .read_depth = static_cast<uint8_t>(profile.limits.max_rd_atom)});
  settings.route = RouteOf(attributes, *qp.nic);
  Aim(step, *qp.nic, settings.route, settings.remote_qp);
  if (qp.model->state() < QpState::kReadyToReceive) return;
  settings.route = before.route;
  settings.remote_qp = before.remote_qp;
  settings.mtu = before.mtu;
  settings.max_reads_in = before.max_reads_in;
  if (qp.model->state() >= QpState::kReadyToSend) settings.max_reads_out = before.max_reads_out;
}

// A named limit holds at both ends, since a read's data leaves from the far one.
absl::Status ModelTarget::Limit(const Step& step, model::Qp& qp) const {
  const trace::ModifyQp& attributes = step.details->attributes;
  RateLimit limit = {.rate = options_.limit.value_or(FromKbps(attributes.rate_limit.value_or(0))),
                     .burst = attributes.max_burst_sz.value_or(0)};
  for (const NodePtr& end : {step.peer.qp, step.subject}) {
    const auto* const made =
        end && !options_.limits.empty() ? end->object->origin.As<trace::CreateQp>() : nullptr;
    if (made == nullptr) continue;
    const auto found = options_.limits.find(FlowNameOf(*made, survey_.hosts[end->object->host]));
    if (found != options_.limits.end()) limit.rate = found->second;
  }
  limit.rate = std::min(limit.rate, qp.nic->port_rate());
  const RateTable::Reference& present = qp.model->limit();
  if (limit.rate == Rate()) {
    if (present) qp.model->SetLimit(nullptr);
  } else if (!present || present->limit != limit) {
    FAUXNIC_ASSIGN_OR_RETURN(RateTable::Reference entry, qp.nic->rate_table().Share(limit));
    qp.model->SetLimit(std::move(entry));
  }
  return absl::OkStatus();
}

HostId ModelTarget::HostOf(const Peer& peer) const {
  return peer.host ? survey_.hosts[*peer.host] : kMaxHosts;
}

// Where the trace has no such queue pair, neither has the model.
void ModelTarget::Aim(const Step& step, const Nic& nic, Route& route, uint32_t& qp) const {
  qp = QpTable::kMulticast;
  if (route.destination.is_multicast()) return;
  const HostId host = step.peer.host ? survey_.hosts[*step.peer.host] : nic.host();
  route.destination = GidOf(host, route.source.is_ipv4() ? 0 : 2);
  if (step.peer.qp && step.peer.qp->resource) qp = step.peer.qp->resource->number;
}

absl::Status ModelTarget::Do(const trace::AttachMcast& line, const Step& step) {
  auto& qp = SubjectOf<model::Qp>(step);
  if (qp.groups.insert(line.gid).second) qp.nic->Join(line.gid, *qp.model);
  return absl::OkStatus();
}

absl::Status ModelTarget::Do(const trace::DetachMcast& line, const Step& step) {
  auto& qp = SubjectOf<model::Qp>(step);
  if (qp.groups.erase(line.gid) > 0) qp.nic->Leave(line.gid, *qp.model);
  return absl::OkStatus();
}

}  // namespace fauxnic::replay
