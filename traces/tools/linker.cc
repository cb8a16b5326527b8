#include "traces/tools/linker.h"

#include <algorithm>
#include <utility>

#include "core/status_macros.h"
#include "transport/roce_codec.h"

namespace fauxnic::trace {
namespace {

// Once this many more messages wait than the queues can account for, the oldest was lost.
constexpr size_t kMostUnaccounted = 4096;
// No device's queue is deeper, so the oldest receive must by then have been used.
constexpr size_t kDeepestQueue = 1 << 20;

bool HasFailed(const Part& post) {
  const auto* completion = post.lines.back().record.As<Completion>();
  return completion != nullptr && completion->status != IBV_WC_SUCCESS;
}

}  // namespace

absl::StatusOr<PartId> Linker::Apply(const Record& record) {
  FAUXNIC_ASSIGN_OR_RETURN(const Meaning meaning, census_.Apply(record));
  PartId id = ++fresh_;
  needs_.clear();
  NeedHandles(record);
  if (record.error == 0) {
    if (meaning.subject && !objects_.contains(meaning.subject->serial)) Make(*meaning.subject);
    id = std::visit([&](const auto& line) { return this->Link(line, meaning); }, record.body);
  }
  if (id == fresh_) parts_[id].needs = needs_;
  parts_[id].lines.push_back({fresh_, record});
  return id;
}

void Linker::Finish() {
  // The order matters to those that share an SRQ.
  std::vector<Serial> serials;
  serials.reserve(queues_.size());
  for (const auto& [serial, queues] : queues_) serials.push_back(serial);
  std::ranges::sort(serials);
  for (const Serial serial : serials) PairTheRest(queues_[serial]);
}

std::vector<PartId> Linker::OpenParts() const {
  std::vector<PartId> open;
  for (const auto& [serial, object] : objects_) {
    open.insert(open.end(), {object.made, object.amended, object.armed});
  }
  for (const auto& [serial, queues] : queues_) {
    for (size_t i = 0; i < queues.sends.size(); ++i) open.push_back(queues.sends[i]);
    for (const Receive& receive : queues.receives) open.push_back(receive.part);
    for (const Message& message : queues.inbox) open.push_back(message.part);
  }
  for (const auto& [gid, member] : groups_) open.push_back(member.attached);
  return open;
}

// Objects.

void Linker::Make(const Object& object) {
  objects_[object.serial].made = fresh_;
  NeedObject(object.real);
  if (object.srq) queues_[object.serial].shared_receives = object.srq->serial;
  if (const auto* srq = object.origin.As<CreateSrq>(); srq != nullptr && srq->xrcd != kNoHandle) {
    xrc_queues_[object.serial] = srq->cq;
  }
}

// A receiving XRC queue pair may outlast its first handle, as in the Census.
void Linker::Forget(const Object& object) {
  if (const auto found = queues_.find(object.serial); found != queues_.end()) {
    PairTheRest(found->second);
    queues_.erase(found);
  }
  xrc_queues_.erase(object.serial);
  std::erase_if(groups_, [&](const auto& entry) { return entry.second.qp == object.id; });
  if (object.type != IBV_QPT_XRC_RECV || object.real) objects_.erase(object.serial);
}

PartId Linker::Amend(const Object& object) { return objects_[object.serial].amended = fresh_; }

PartId Linker::Link(const Destroy& /*line*/, const Meaning& meaning) {
  const PartId made = objects_[meaning.subject->serial].made;
  for (const ObjectPtr& object : meaning.destroyed) Forget(*object);
  Forget(*meaning.subject);
  return made;
}

PartId Linker::Link(const ModifyQp& line, const Meaning& meaning) {
  const Object& qp = *meaning.subject;
  PartId connection = objects_[qp.serial].amended;
  if (connection == kNoPart) connection = Amend(qp);
  Need(connection, objects_[census_.Find(line.qp)->serial].made);
  if (meaning.peer) Need(connection, objects_[meaning.peer->serial].made);
  if (line.state == IBV_QPS_RESET) {
    Queues& queues = queues_[qp.serial];
    PairTheRest(queues);
    queues.sends = {};
    queues.receives.clear();
    queues.failed = false;
    objects_[qp.serial].amended = kNoPart;
  }
  return connection;
}

PartId Linker::Link(const ReregMr& /*line*/, const Meaning& meaning) {
  return Amend(*meaning.subject);
}

PartId Linker::Link(const ResizeCq& /*line*/, const Meaning& meaning) {
  return Amend(*meaning.subject);
}

PartId Linker::Link(const ModifySrq& line, const Meaning& meaning) {
  if (line.max_wr) return Amend(*meaning.subject);
  return line.srq_limit ? objects_[meaning.subject->serial].armed = fresh_ : fresh_;
}

PartId Linker::Link(const AttachMcast& line, const Meaning& /*meaning*/) {
  for (auto [entry, end] = groups_.equal_range(line.gid); entry != end; ++entry) {
    if (entry->second.qp == line.qp) return fresh_;
  }
  groups_.emplace(line.gid, Member{line.qp, fresh_});
  return fresh_;
}

PartId Linker::Link(const DetachMcast& line, const Meaning& /*meaning*/) {
  for (auto [entry, end] = groups_.equal_range(line.gid); entry != end; ++entry) {
    if (entry->second.qp == line.qp) return groups_.extract(entry).mapped().attached;
  }
  return fresh_;
}

PartId Linker::Link(const ArmCq& /*line*/, const Meaning& meaning) {
  return objects_[meaning.subject->serial].armed = fresh_;
}

PartId Linker::Link(const CqEvent& /*line*/, const Meaning& meaning) {
  const PartId armed = std::exchange(objects_[meaning.subject->serial].armed, kNoPart);
  return armed == kNoPart ? fresh_ : armed;
}

// Needs.

void Linker::Need(PartId part, PartId needed) {
  auto& needs = part == fresh_ ? needs_ : parts_[part].needs;
  if (needed != kNoPart && std::ranges::find(needs, needed) == needs.end()) needs.push_back(needed);
}

void Linker::NeedEachOther(PartId one, PartId other) {
  Need(one, other);
  Need(other, one);
}

void Linker::NeedObject(const ObjectPtr& object) {
  const auto found = object ? objects_.find(object->serial) : objects_.end();
  if (found == objects_.end()) return;
  Need(fresh_, found->second.made);
  Need(fresh_, found->second.amended);
}

// A change doesn't need the one that it replaces, or none could ever be dropped.
void Linker::NeedHandles(const Record& record) {
  ForEachHandle(record, [&](std::string_view /*key*/, Handle id, Kind /*kind*/, Role role) {
    const ObjectPtr object = role == Role::kUsed ? census_.Find(id) : nullptr;
    if (object) Need(fresh_, objects_[object->serial].made);
  });
}

void Linker::NeedRegions(const Segments& segments, uint32_t host) {
  for (const Segment& segment : segments) NeedObject(census_.FindLocalKey(host, segment.key));
}

void Linker::NeedRemoteKey(const PostSend& request, uint32_t host) {
  const ObjectPtr target = census_.FindRemoteKey(host, request.rkey);
  if (!target) return;
  if (request.opcode == IBV_WR_BIND_MW) {
    Need(fresh_, objects_[target->serial].made);
    Amend(*target);
    objects_[target->serial].bound = true;
    return;
  }
  NeedObject(target);
  // A binding ends with its first invalidation.
  Standing& window = objects_[target->serial];
  if (!request.reaches_memory() && std::exchange(window.bound, false)) Need(window.amended, fresh_);
}

// A failure is why a connection's later requests are flushed, at both of its ends.
void Linker::Blame(const Object& qp, PartId failure) {
  const PartId connection = qp.destroyed ? kNoPart : objects_[qp.serial].amended;
  if (connection != kNoPart && !std::exchange(queues_[qp.serial].failed, true)) {
    Need(connection, failure);
  }
}

// Operations.

PartId Linker::Link(const PostSend& line, const Meaning& meaning) {
  const Object& qp = *meaning.subject;
  Fifo<PartId>& sends = queues_[qp.serial].sends;
  sends.Push(fresh_);
  if (sends.size() > qp.sends.size()) sends.DropFront();

  NeedObject(meaning.subject);
  if ((line.flags & IBV_SEND_INLINE) == 0) NeedRegions(line.segments, qp.host);
  if (line.is_local()) {
    NeedRemoteKey(line, qp.host);
  } else if (meaning.peer) {
    Deliver(line, qp, meaning.peer);
  } else if (const auto group = census_.DestinationOf(line, qp).first.dgid) {
    for (auto [entry, end] = groups_.equal_range(*group); entry != end; ++entry) {
      Need(fresh_, entry->second.attached);
      Deliver(line, qp, census_.Find(entry->second.qp));
    }
  }
  return fresh_;
}

void Linker::Deliver(const PostSend& request, const Object& from, const ObjectPtr& to) {
  const bool is_xrc = to->type == IBV_QPT_XRC_RECV;
  const ObjectPtr mailbox = is_xrc ? census_.FindSrq(to->host, request.remote_srqn) : to;
  NeedObject(to);
  if (is_xrc) NeedObject(mailbox);
  if (request.reaches_memory() || request.opcode == IBV_WR_SEND_WITH_INV) {
    NeedRemoteKey(request, to->host);
  }
  if (!request.takes_a_receive() || !mailbox || mailbox->destroyed) return;

  Queues& queues = queues_[mailbox->serial];
  const uint64_t header = to->type == IBV_QPT_UD || to->has(kRouteHeader) ? kRouteHeaderSize : 0;
  queues.inbox.push_back(
      {fresh_, from.serial, to->serial, from.qpn, header + LengthOf(request.segments),
       request.has_immediate() ? std::optional(request.immediate) : std::nullopt});
  const size_t accounted = ReceivesFor(queues).receives.size() + from.sends.size();
  if (queues.inbox.size() > accounted + kMostUnaccounted) queues.inbox.pop_front();
}

PartId Linker::Link(const PostRecv& line, const Meaning& meaning) {
  NeedObject(meaning.subject);
  NeedRegions(line.segments, meaning.subject->host);
  std::deque<Receive>& receives = queues_[meaning.subject->serial].receives;
  if (receives.size() == kDeepestQueue) receives.pop_front();
  receives.push_back({fresh_, line.wr_id});
  return fresh_;
}

PartId Linker::Link(const Completion& line, const Meaning& meaning) {
  const Object* const qp = meaning.subject.get();
  PartId post = fresh_;
  if (meaning.request) {
    post = CompleteSend(*qp, *meaning.request);
  } else if (meaning.receive || (qp == nullptr && (line.opcode.value_or(0) & IBV_WC_RECV) != 0)) {
    post = CompleteReceive(line, qp);
  }
  // A receive from an SRQ has only now met its queue pair.
  NeedObject(meaning.subject);
  if (post != fresh_) {
    for (const PartId needed : needs_) Need(post, needed);
  }
  if (qp != nullptr && line.status != IBV_WC_SUCCESS && line.status != IBV_WC_WR_FLUSH_ERR) {
    Blame(*qp, post);
    if (const ObjectPtr peer = qp->peer.lock()) Blame(*peer, post);
  }
  return post;
}

// Unsignalled requests hold their places in the queue until a later one completes.
PartId Linker::CompleteSend(const Object& qp, uint64_t request) {
  Fifo<PartId>& sends = queues_[qp.serial].sends;
  const PartId completed = sends[sends.size() - (qp.sends_posted - request)];
  while (sends.size() > qp.sends.size()) {
    const PartId earlier = sends.Pop();
    if (earlier != completed && !qp.is_jetty()) Need(earlier, completed);
  }
  return completed;
}

PartId Linker::CompleteReceive(const Completion& line, const Object* qp) {
  const bool is_xrc = qp == nullptr || qp->type == IBV_QPT_XRC_RECV;
  Queues* const mailbox = is_xrc ? FindXrcQueue(line) : &queues_[qp->serial];
  if (mailbox == nullptr) return fresh_;

  // The queue pairs of an SRQ may be polled in any order.
  PartId post = fresh_;
  if (std::deque<Receive>& receives = ReceivesFor(*mailbox).receives; !receives.empty()) {
    auto used = receives.end();
    if (is_xrc || qp->srq) used = std::ranges::find(receives, line.wr_id, &Receive::wr_id);
    if (used == receives.end()) used = receives.begin();
    post = used->part;
    receives.erase(used);
  }
  if (line.status == IBV_WC_WR_FLUSH_ERR) return post;

  std::deque<Message>& inbox = mailbox->inbox;
  const auto is_from_sender = [&](const Message& message) {
    if (qp == nullptr) return true;
    if (qp->is_jetty() && line.status == IBV_WC_SUCCESS && line.immediate != message.immediate)
      return false;
    return message.to == qp->serial &&
           (!qp->is_connectionless() || line.src_qp.value_or(message.from_qpn) == message.from_qpn);
  };
  auto arrived = std::ranges::find_if(inbox, [&](const Message& message) {
    return is_from_sender(message) && line.byte_len.value_or(message.byte_len) == message.byte_len;
  });
  if (arrived == inbox.end()) arrived = std::ranges::find_if(inbox, is_from_sender);
  if (arrived == inbox.end()) return post;
  NeedEachOther(post, arrived->part);

  if (qp != nullptr && qp->is_jetty()) {
    inbox.erase(arrived);
    return post;
  }
  // What the same sender sent before it was lost.
  const Serial sender = arrived->from;
  const auto is_over = [&](const Message& message) { return message.from == sender; };
  ++arrived;
  inbox.erase(std::remove_if(inbox.begin(), arrived, is_over), arrived);
  return post;
}

Linker::Queues* Linker::FindXrcQueue(const Completion& line) {
  for (const auto& [serial, cq] : xrc_queues_) {
    Queues& queues = queues_[serial];
    if (line.cq != kNoHandle && line.cq != cq) continue;
    if (std::ranges::find(queues.receives, line.wr_id, &Receive::wr_id) != queues.receives.end()) {
      return &queues;
    }
  }
  return nullptr;
}

Linker::Queues& Linker::ReceivesFor(Queues& queues) {
  const auto shared =
      queues.shared_receives ? queues_.find(*queues.shared_receives) : queues_.end();
  return shared == queues_.end() ? queues : shared->second;
}

void Linker::PairTheRest(Queues& queues) {
  std::deque<Receive>& receives = ReceivesFor(queues).receives;
  for (const Message& message : queues.inbox) {
    if (receives.empty() || HasFailed(parts_[message.part])) continue;
    NeedEachOther(message.part, receives.front().part);
    receives.pop_front();
  }
  queues.inbox.clear();
}

}  // namespace fauxnic::trace
