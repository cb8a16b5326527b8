#include "sim/replay/planner.h"

#include <algorithm>
#include <utility>

#include "sim/replay/qp_attributes.h"
#include "sim/replay/script.h"

namespace fauxnic::replay {
namespace {

// No write lands sooner after its post.
Time FastestLandingOf(uint64_t length) {
  return 500ns + Time(static_cast<int64_t>(length) * Rate::Gbps(800).TimeFor(1).count());
}

// Of messages that fail, only one that is too long for its receive is known to have had it.
bool GetsAReceive(const Step& step) {
  return step.failure == nullptr || (step.fails && step.failure->status == IBV_WC_REM_INV_REQ_ERR);
}

// A jetty goes on after a failure, so the receive that this one didn't use is the next one's.
bool IsTurnedAway(const Step& step) {
  return step.subject->object->is_jetty() && !GetsAReceive(step);
}

}  // namespace

void Planner::Plan(const trace::Meaning& meaning, const Thread& thread, Step& step) {
  const trace::Record& record = step.record;
  const auto [history, is_new] = histories_.try_emplace(&thread);
  history_ = &history->second;
  if (is_new) {
    history_->process = &processes_[record.process];
    history_->process->threads.push_back(history_);
  }
  step_ = &step;
  landed_by_.reset();
  step.mark = std::make_shared<Mark>(++ordinal_, record.time, &thread);
  step.anchor = history_->last;
  const Node* const chained = std::exchange(history_->chained, nullptr);

  step.subject = NodeOf(meaning.subject);
  if (const auto* const send = record.As<trace::PostSend>()) {
    step.continues = chained == step.subject.get();
    Plan(*send, meaning);
  } else if (const auto* const receive = record.As<trace::PostRecv>()) {
    Plan(*receive, meaning);
  } else if (const auto* const completion = record.As<trace::Completion>()) {
    Plan(*completion, meaning);
  } else {
    PlanCall(meaning);
  }
  SetThinkTime();
  history_->last = step.mark;
}

// Every line needs several, and mostly those that the lines before did.
NodePtr Planner::NodeOf(const trace::ObjectPtr& object) {
  if (!object) return nullptr;
  NodePtr& recent = recent_nodes_[object->serial % recent_nodes_.size()];
  if (recent && recent->object == object) return recent;
  const auto found = nodes_.find(object->serial);
  return found == nodes_.end() ? nullptr : recent = found->second;
}

void Planner::Forget(const trace::Object& object) {
  nodes_.erase(object.serial);
  recent_nodes_[object.serial % recent_nodes_.size()].reset();
}

void Planner::After(const MarkPtr& mark) {
  if (!mark || mark->thread == step_->mark->thread) return;
  if (!mark->done()) step_->after.push_back(mark);
  if (!step_->anchor || mark->ordinal > step_->anchor->ordinal) step_->anchor = mark;
}

// Lines about one object keep their order, whichever threads they are on.
void Planner::Touch(Node& node) {
  After(node.last_use);
  node.last_use = step_->mark;
}

// Any process may destroy an object, and must not do so under another's call.
void Planner::Mention(Node& node) {
  std::erase_if(node.mentions,
                [&](const MarkPtr& mark) { return mark->thread == step_->mark->thread; });
  node.mentions.push_back(step_->mark);
}

NodePtr Planner::Resolve(const trace::ObjectPtr& object) {
  NodePtr node = NodeOf(object);
  if (node) After(node->last_change);
  return node;
}

void Planner::ResolveLocalKeys(const trace::Segments& segments, uint32_t host) {
  for (const Segment& segment : segments) {
    step_->local_keys.push_back(Resolve(census_.FindLocalKey(host, segment.key)));
  }
}

void Planner::Plan(const trace::PostSend& line, const trace::Meaning& meaning) {
  Node& qp = *step_->subject;
  const auto& made = meaning.subject->made<trace::CreateQp>();
  const uint64_t request = meaning.request.value_or(0);
  Touch(qp);
  if (history_->process->threads.size() > 1) {
    for (const trace::Handle handle : {made.send_cq, made.recv_cq}) {
      if (const NodePtr cq = NodeOf(census_.Find(handle))) After(cq->last_use);
    }
  }
  const bool may_be_inline =
      line.sends() || line.opcode < IBV_WR_SEND || line.opcode == IBV_WR_ATOMIC_WRITE;
  if ((line.flags & IBV_SEND_INLINE) == 0 || !may_be_inline) {
    ResolveLocalKeys(line.segments, meaning.subject->host);
  }
  if (const Failure* const failure = foresight_.FailureOf(*meaning.subject, request)) {
    step_->failure = failure;
    step_->fails = true;
  }
  if (meaning.subject->is_jetty()) {
    NoteStraggler();
    step_->request = step_->counts() ? qp.counted++ : qp.counted;
  } else {
    step_->request = request;
    step_->failure = qp.failure = step_->fails ? step_->failure : qp.failure;
  }
  AimRequest(line, meaning);

  if (meaning.subject->is_jetty() ? step_->counts() : step_->failure == nullptr) {
    NoteUsers(step_->request);
  }
  if (!step_->continues) AwaitWrite();
  NoteWrite(line, meaning);
  if (IsSignalled(line, *meaning.subject)) ++qp.unpolled;
  if (line.more) history_->chained = &qp;
}

void Planner::NoteStraggler() {
  const auto found = foresight_.stragglers.find(step_->record.line);
  if (found == foresight_.stragglers.end()) return;
  step_->held_until = found->second;
  straggling_senders_.emplace(found->second, step_->subject);
}

void Planner::AimRequest(const trace::PostSend& line, const trace::Meaning& meaning) {
  const trace::Object& qp = *meaning.subject;
  if (line.is_local()) {
    step_->remote_key = Resolve(census_.FindRemoteKey(qp.host, line.rkey));
    return;
  }
  if (qp.is_connectionless()) {
    step_->helper = Resolve(census_.Find(line.ah));
    step_->peer.host = census_.FindHost(census_.DestinationOf(line, qp).first);
  } else {
    step_->peer.host = meaning.peer ? meaning.peer->host : census_.FindHost(qp.attributes);
  }
  const std::optional<uint32_t> host = step_->peer.host;
  const NodePtr& peer = step_->peer.qp = Resolve(meaning.peer);
  if (!host) return;
  if (line.reaches_memory() || line.opcode == IBV_WR_SEND_WITH_INV) {
    step_->remote_key = Resolve(census_.FindRemoteKey(*host, line.rkey));
  }
  NodePtr queue = peer && peer->object->srq ? NodeOf(peer->object->srq) : peer;
  if (qp.type == IBV_QPT_XRC_SEND) {
    queue = step_->helper = Resolve(census_.FindSrq(*host, line.remote_srqn));
  }
  if (queue && line.takes_a_receive() && !IsTurnedAway(*step_)) {
    ClaimReceive(*queue, qp.is_reliable());
    if (queue->object->kind == trace::Kind::kSrq && GetsAReceive(*step_)) {
      step_->srq = queue->object->serial;
    }
  }
  if (peer && peer->object->has(trace::kGuarded) && line.reaches_memory()) {
    After(NodeOf(census_.Find(peer->object->context))->last_address);
  }
  // The best that can be said of a peer that wasn't recorded is that it answers.
  if (peer && IsSynthesised(step_->record)) After(peer->last_use);
}

// A message waits for the receive that it will use, unless it came first in the recording too.
void Planner::ClaimReceive(Node& queue, bool waits) {
  if (!queue.unclaimed_receives.empty()) {
    After(queue.unclaimed_receives.Pop());
  } else if (waits) {
    ++queue.messages_early;
  }
}

// A request to a peer that is gone will never finish, and nothing should wait for it.
void Planner::NoteUsers(uint64_t request) {
  const NodePtr& peer = step_->peer.qp;
  const bool needs_peer = step_->subject->object->type != IBV_QPT_UD &&
                          !step_->subject->object->has(trace::kUnreliable) &&
                          !std::get<trace::PostSend>(step_->record.body).is_local();
  if (needs_peer && (!peer || peer->object->attributes.state == IBV_QPS_ERR)) return;
  const auto note = [&](const NodePtr& node) {
    if (node) node->users[step_->subject->progress] = request + 1;
  };
  for (const NodePtr& key : step_->local_keys) note(key);
  note(step_->subject);
  note(peer);
  note(step_->helper);
  note(step_->remote_key);
}

void Planner::AwaitWrite() {
  const std::optional<Write>& write = history_->process->write;
  const uint64_t since = std::exchange(history_->last_action, ordinal_);
  if (!write || write->mark->ordinal <= since) return;
  if (!write->confirmed_at && step_->record.time < write->plausible_from) return;
  step_->landing = write->landing;
  landed_by_ = write->confirmed_at.value_or(step_->record.time);
}

void Planner::NoteWrite(const trace::PostSend& line, const trace::Meaning& meaning) {
  Node& qp = *step_->subject;
  const bool writes = line.opcode == IBV_WR_RDMA_WRITE || line.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
  const uint64_t length = std::min(trace::LengthOf(line.segments), kMaxMessageSize);
  if (!writes || length == 0 || IsTurnedAway(*step_)) return;
  ++qp.writes;
  if (!meaning.peer || line.opcode != IBV_WR_RDMA_WRITE) return;
  std::optional<Write>& write = processes_[meaning.peer->origin.process].write;
  write.reset();
  if (step_->failure != nullptr || !step_->peer.qp) return;
  write = {
      .mark = step_->mark,
      .landing = {.queue = qp.progress, .writes = qp.writes, .retired = step_->request + 1},
      // Behind a backlog, only its completion can tell that it has landed.
      .plausible_from = qp.unpolled > 1 ? kNever : step_->record.time + FastestLandingOf(length)};
}

void Planner::Plan(const trace::PostRecv& line, const trace::Meaning& meaning) {
  Node& queue = *step_->subject;
  Touch(queue);
  ResolveLocalKeys(line.segments, meaning.subject->host);
  if (!IsSynthesised(step_->record)) ++queue.receives_pending;
  if (queue.messages_early > 0) {
    --queue.messages_early;
  } else {
    queue.unclaimed_receives.Push(step_->mark);
  }
}

void Planner::Plan(const trace::Completion& line, const trace::Meaning& meaning) {
  // Only a receiving XRC queue pair is used after the handle that made it has gone.
  if (!step_->subject) step_->subject = NodeOf(census_.Find(line.qp));
  Node& qp = *step_->subject;
  step_->receive = meaning.receive;
  step_->request_line = meaning.request_line;
  Touch(qp);
  trace::Handle cq = line.cq;
  if (const auto* const made = meaning.subject->origin.As<trace::CreateQp>();
      cq == trace::kNoHandle) {
    cq = meaning.receive ? made->recv_cq : made->send_cq;
  }
  step_->helper = Resolve(census_.Find(cq));
  if (step_->helper) step_->helper->last_use = step_->mark;

  if (meaning.receive) {
    const NodePtr srq = NodeOf(meaning.subject->srq);
    Node& queue = srq ? *srq : qp;
    if (srq) Touch(*srq);
    // Messages that no line aimed at this queue, such as a group's, have used receives too.
    queue.receives_pending = std::max<int64_t>(0, queue.receives_pending - 1);
    while (std::cmp_greater(queue.unclaimed_receives.size(), queue.receives_pending)) {
      queue.unclaimed_receives.Pop();
    }
    history_->process->write.reset();
    return;
  }
  if (qp.unpolled > 0) --qp.unpolled;
  const trace::ObjectPtr peer = meaning.subject->peer.lock();
  if (!peer || !meaning.request) return;
  std::optional<Write>& write = processes_[peer->origin.process].write;
  if (write && write->landing.queue == qp.progress &&
      write->landing.retired <= *meaning.request + 1 && !write->confirmed_at) {
    write->confirmed_at = step_->record.time;
  }
}

void Planner::PlanCall(const trace::Meaning& meaning) {
  const trace::Record& record = step_->record;
  Details& details = *(step_->details = std::make_unique<Details>());
  bool makes = false;
  ForEachHandle(record, [&](std::string_view /*key*/, trace::Handle handle, trace::Kind /*kind*/,
                            trace::Role role) {
    makes = makes || role == trace::Role::kMade;
    if (role != trace::Role::kUsed) return;
    const NodePtr& used = details.uses.emplace_back(handle, Resolve(census_.Find(handle))).second;
    if (used) Mention(*used);
  });
  const bool is_event = record.As<trace::AsyncEvent>() || record.As<trace::CmEvent>() ||
                        record.As<trace::CqEvent>() || record.As<trace::ArmCq>();
  if (is_event) {
    step_->subject = nullptr;
    return;
  }

  AwaitWrite();
  if (makes) {
    step_->subject = nodes_[meaning.subject->serial] = std::make_shared<Node>();
    step_->subject->object = meaning.subject;
    if (meaning.subject->kind == trace::Kind::kQp)
      step_->subject->progress = std::make_shared<Progress>(ordinal_);
    if (meaning.subject->real) step_->peer.qp = Resolve(meaning.subject->real);
  }
  if (const auto* const address = record.As<trace::CreateAh>()) {
    step_->peer.host = census_.FindHost(*address);
    NodeOf(census_.Find(meaning.subject->context))->last_address = step_->mark;
  }
  if (!step_->subject) step_->subject = details.uses.front().second;
  Node& subject = *step_->subject;
  Touch(subject);
  subject.last_change = step_->mark;
  // A straggler is posted with this line, which so is one about its sender too.
  while (const auto sender = straggling_senders_.extract(record.line)) Touch(*sender.mapped());
  if (const auto* const change = record.As<trace::ModifyQp>()) {
    details.attributes = meaning.subject->attributes;
    step_->peer = {census_.FindHost(details.attributes), Resolve(meaning.subject->peer.lock())};
    if (change->state == IBV_QPS_RESET) {
      subject.failure = nullptr;
      subject.unclaimed_receives = {};
      subject.receives_pending = subject.messages_early = subject.unpolled = 0;
    }
  }
  if (!TakesDown(record)) return;

  for (const History* const thread : history_->process->threads) After(thread->last);
  AwaitUsers(subject);
  if (record.As<trace::Destroy>() == nullptr) return;
  for (const trace::ObjectPtr& object : meaning.destroyed) {
    Node& member = *details.destroyed.emplace_back(NodeOf(object));
    Touch(member);
    AwaitUsers(member);
    Forget(*object);
  }
  Forget(*meaning.subject);
}

// A program tells its peer that it has finished by means that no trace shows.
void Planner::AwaitUsers(Node& node) {
  for (const MarkPtr& mark : std::exchange(node.mentions, {})) After(mark);
  const size_t first = step_->details->retirements.size();
  for (const auto& [queue, count] : std::exchange(node.users, {})) {
    if (queue->retired < count) step_->details->retirements.push_back({queue, count});
  }
  // The map's order changes from run to run, and the order of waking must not.
  std::ranges::sort(step_->details->retirements.begin() + first, step_->details->retirements.end(),
                    {}, [](const Retirement& retirement) { return retirement.queue->ordinal; });
}

void Planner::SetThinkTime() {
  const trace::Record& record = step_->record;
  const Time since = step_->anchor ? step_->anchor->recorded_at : Time::zero();
  Time& think = step_->think = record.time - std::max(since, landed_by_.value_or(since));
  if (const auto* const completion = record.As<trace::Completion>()) {
    think -= std::min(think, completion->waited.value_or(think));
  }
  const bool waits = record.As<trace::CqEvent>() || record.As<trace::AsyncEvent>();
  if (waits || (IsSynthesised(record) && record.As<trace::PostSend>() == nullptr)) think = {};
}

}  // namespace fauxnic::replay
