// The data path of a replay in the model.

#include <algorithm>

#include "sim/model_trace/work_lines.h"
#include "sim/replay/model_jetty.h"
#include "sim/replay/model_target.h"
#include "sim/replay/qp_attributes.h"
#include "transport/opcode.h"
#include "transport/syndrome.h"

namespace fauxnic::replay {
namespace {

constexpr uint32_t kNoKey = 0;
constexpr uint64_t kLargestInline = 4096;

model::Queues& QpOf(const Node& node) { return static_cast<model::Queues&>(*node.resource); }

// A bind changes a window's last byte, and here by as much as it did in the trace.
uint32_t KeyFor(const NodePtr& node, uint32_t recorded) {
  if (!node || !node->resource) return kNoKey;
  const auto* const window = node->object->origin.As<trace::AllocMw>();
  if (window == nullptr) return static_cast<const model::Mr&>(*node->resource).model.key();
  const uint32_t first = static_cast<const model::Mw&>(*node->resource).model.first_key();
  return (first & ~0xffU) | ((first + recorded - window->rkey) & 0xff);
}

void Translate(const trace::Segments& recorded, const Step& step, std::vector<Segment>& segments) {
  segments.assign(recorded.begin(), recorded.end());
  for (size_t i = 0; i < segments.size(); ++i) segments[i].key = KeyFor(step.local_keys[i], 0);
}

void SetBinding(const trace::PostSend& line, const Step& step, SendRequest& request) {
  request.binding = {.rights = static_cast<uint8_t>(line.mw_access & 0xf),
                     .zero_based = (line.mw_access & IBV_ACCESS_ZERO_BASED) != 0};
  if (line.segments.empty()) return;
  const NodePtr& region = step.local_keys.front();
  request.binding.address = line.segments.front().address;
  request.binding.length = line.segments.front().length;
  request.binding.region_key = KeyFor(region, 0);
  const NodePtr& window = step.remote_key;
  if (!region || !window || !window->resource || window->object->kind != trace::Kind::kMw) return;
  auto& regions = static_cast<model::Mw&>(*window->resource).regions;
  if (std::ranges::count(regions, region->resource) == 0) regions.push_back(region->resource);
}

void SetData(const trace::PostSend& line, const Step& step, SendRequest& request) {
  request.segments.clear();
  request.inline_data.clear();
  request.length = line.is_local() ? 0 : trace::LengthOf(line.segments);
  if (line.opcode == IBV_WR_ATOMIC_WRITE && line.segments.empty()) request.length = kAtomicSize;
  if (line.opcode == IBV_WR_BIND_MW) {
    SetBinding(line, step, request);
  } else if (step.local_keys.empty()) {
    request.malformed = request.length > kLargestInline;
    if (!request.malformed) request.inline_data.resize(request.length);
  } else if (!line.is_local()) {
    Translate(line.segments, step, request.segments);
  }
}

}  // namespace

absl::Status ModelTarget::PostReceive(const Step& step) {
  const auto& line = std::get<trace::PostRecv>(step.record.body);
  const bool shared = line.srq != trace::kNoHandle;
  model::Rq& queue =
      shared ? static_cast<model::Rq&>(*step.subject->resource) : *QpOf(*step.subject).receives;
  ReceiveRequest& request = queue.ring.Add();
  request.id = line.wr_id;
  request.length = trace::LengthOf(line.segments);
  Translate(line.segments, step, request.segments);
  if (!shared) QpOf(*step.subject).RingReceiveDoorbell();
  if (const auto jfr = queue.jfr.lock()) jfr->RingReceiveDoorbell();
  return absl::OkStatus();
}

absl::Status ModelTarget::PostSend(const Step& step) {
  const auto& line = std::get<trace::PostSend>(step.record.body);
  model::Queues& qp = QpOf(*step.subject);
  if (!qp.ready_to_send()) {
    return absl::FailedPreconditionError("the queue pair is not ready to send");
  }
  const bool is_jetty = step.subject->object->is_jetty();
  if (is_jetty && step.counts()) static_cast<model::JettyQueues&>(qp).Count(step.request);
  if (step.srq) qp.messages[qp.sends.posted()] = {step.record.line, *step.srq};
  SendRequest& request = qp.sends.Add();
  request.id = line.wr_id;
  request.tag = step.record.line;
  request.operation = OperationOf(line.opcode).value_or(Operation::kSend);
  request.signalled = IsSignalled(line, *step.subject->object);
  request.solicited = (line.flags & IBV_SEND_SOLICITED) != 0;
  request.fenced = (line.flags & IBV_SEND_FENCE) != 0;
  request.invalidates = line.opcode == IBV_WR_SEND_WITH_INV;
  request.malformed = false;
  request.immediate.reset();
  if (line.has_immediate()) request.immediate = line.immediate;
  request.remote_address = line.remote_address;
  request.remote_key = KeyFor(step.remote_key, line.rkey);
  request.swap_or_add = line.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ? line.compare_add : line.swap;
  request.compare = line.opcode == IBV_WR_ATOMIC_CMP_AND_SWP ? line.compare_add : 0;
  SetData(line, step, request);

  const Resource* const helper = step.helper ? step.helper->resource.get() : nullptr;
  request.remote_srq = helper != nullptr ? helper->number : 0;
  if (is_jetty) AimAtJetty(step, request);
  if (step.subject->object->type != IBV_QPT_UD) return absl::OkStatus();
  const auto* const ah = static_cast<const model::Ah*>(helper);
  request.malformed = request.malformed || ah == nullptr || ah->domain != qp.domain;
  if (request.malformed) return absl::OkStatus();
  request.datagram = {.route = ah->route, .queue_key = line.remote_qkey};
  Aim(step, *qp.nic, request.datagram.route, request.datagram.qp);
  return absl::OkStatus();
}

// The network loses a request that is for a host which it doesn't have.
void ModelTarget::AimAtJetty(const Step& step, SendRequest& request) const {
  const auto& line = std::get<trace::PostSend>(step.record.body);
  const bool lost = step.fails && step.failure->status == IBV_WC_RETRY_EXC_ERR &&
                    options_.errors == Errors::kInject;
  const Resource* const target = step.peer.qp ? step.peer.qp->resource.get() : nullptr;
  request.datagram.route.destination = Ipv4AddressOf(HostOf(lost ? Peer() : step.peer));
  request.datagram.qp = target != nullptr ? target->number : QpTable::kMulticast;
  request.datagram.queue_key = line.remote_qkey;
  request.placing = Placing::kUnordered;
  if ((line.flags & trace::kRelaxed) != 0) request.placing = Placing::kRelaxed;
  if ((line.flags & trace::kStrong) != 0) request.placing = Placing::kStrong;
  request.completes_in_order = (line.flags & trace::kCompletesInOrder) != 0;
}

void ModelTarget::Ring(Node& qp) {
  model::Queues& ours = QpOf(qp);
  if (std::exchange(ours.rung, ours.sends.posted()) != ours.sends.posted()) ours.RingSendDoorbell();
}

void ModelTarget::OnCompletion(HostId host, const model::Cq& cq, const Completion& completion) {
  const auto found = by_address_.find(Address{host, completion.qp});
  const NodePtr node = found == by_address_.end() ? nullptr : found->second->node.lock();
  if (node) Deliver(*node, &cq, completion);
}

void ModelTarget::Deliver(Node& qp, const model::Cq* cq, const Completion& completion) {
  const Arrival& detail = completion.detail;
  Arrived arrived = {
      .completion = {.wr_id = completion.id, .status = static_cast<uint32_t>(detail.status)},
      .cq = cq};
  // To EFA, a queue pair with another Q_Key isn't there.
  if (detail.failure == fauxnic::Failure::kWrongQueueToken && qp.object->has(trace::kGuarded)) {
    arrived.completion.status = IBV_WC_REM_OP_ERR;
  }
  if (detail.status == WorkStatus::kSuccess) {
    arrived.completion.opcode = OpcodeOf(completion);
    arrived.completion.immediate = detail.immediate;
    if (completion.receive) arrived.completion.byte_len = detail.length;
    if (completion.datagram || (completion.receive && qp.object->is_jetty()))
      arrived.completion.src_qp = detail.source_qp;
  }
  listener().OnCompletion(qp, completion.receive, arrived);
}

void ModelTarget::On(Time /*now*/, const event::SendCompleted& event) {
  const auto found = by_serial_.find(event.qp.serial);
  if (found == by_serial_.end()) return;
  found->second->Retire(event.position);
  found->second->messages.erase(event.position);
  listener().OnProgress(*found->second->progress);
}

// It follows the store of the same packet.
void ModelTarget::On(Time /*now*/, const event::PacketReceived& event) {
  const Opcode opcode = kOpcodesOfServices[event.opcode];
  const auto answered = std::exchange(answered_, std::nullopt);
  if (opcode.kind == PacketKind::kAcknowledge && syndrome::IsReceiverNotReady(event.syndrome)) {
    return answered ? ReportRefusal(answered->qp, answered->request)
                    : ReportRefusal(event.qp, std::nullopt);
  }
  if (opcode.kind != PacketKind::kWrite || !opcode.last || event.bytes_stored == 0) return;
  const auto found = by_serial_.find(event.sender);
  if (found != by_serial_.end()) landings_.Push(stores_.last_lands_at, found->second->progress);
}

// On a connection, it can only be the first message that is refused.
void ModelTarget::ReportRefusal(const QpId& sender, std::optional<uint64_t> position) {
  const NodePtr node = FindNode(sender);
  if (!node || !node->resource) return;
  const auto& messages = QpOf(*node).messages;
  const auto found = position ? messages.find(*position) : messages.begin();
  if (found != messages.end()) listener().OnRefusal(*node, found->second.line, found->second.srq);
}

void ModelTarget::RetireAll(model::Queues& qp) {
  qp.messages.clear();
  qp.RetireAll();
  listener().OnProgress(*qp.progress);
}

void ModelTarget::Sever(Node& qp, bool only_answers) {
  const model::Queues& ours = QpOf(qp);
  severed_[{ours.nic->host(), ours.number}] = only_answers;
  if (!other_decisions_)
    other_decisions_ = std::exchange(fabric_.simulation().decisions, static_cast<Decisions*>(this));
}

PacketFate ModelTarget::FateOf(Time now, const Packet& packet) {
  const bool answer = OpcodeOf(packet).is_response();
  const auto sender = by_serial_.find(packet.sender);
  auto found = severed_.end();
  if (answer) {
    found = severed_.find({HostAt(packet.route.destination).value_or(0), packet.destination_qp});
  } else if (sender != by_serial_.end()) {
    found = severed_.find({sender->second->nic->host(), sender->second->number});
  }
  if (found != severed_.end() && found->second == answer && !IsOfJetties(ServiceOf(packet)))
    return {.lost = true};
  Decisions* const others = other_decisions_.value_or(nullptr);
  return others != nullptr ? others->FateOf(now, packet) : PacketFate{};
}

}  // namespace fauxnic::replay
