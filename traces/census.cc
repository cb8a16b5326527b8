#include "traces/census.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <string>

#include <absl/strings/str_cat.h>

#include "core/status_macros.h"

namespace fauxnic::trace {
namespace {

// No device's queue is deeper, so the oldest request must by then have completed.
constexpr size_t kDeepestQueue = 1 << 20;

const char* NameOf(Kind kind) {
  constexpr std::array kNames = {
      "an object",       "a context",        "a protection domain", "an XRC domain",
      "a memory region", "a memory window",  "a completion queue",  "a shared receive queue",
      "a queue pair",    "an address handle"};
  return kNames[static_cast<size_t>(kind)];
}

absl::Status Refuse(const std::string& why) { return absl::InvalidArgumentError(why); }

absl::Status Require(bool condition, const char* otherwise) {
  return condition ? absl::OkStatus() : Refuse(otherwise);
}

// Takes over the optional fields that `change` has.
struct Overlay {
  template <typename T, typename Line>
  void Optional(std::string_view /*key*/, std::optional<T> Line::* member,
                const auto&... /*rest*/) {
    if (change.*member) attributes.*member = change.*member;
  }
  void Optional(std::string_view /*key*/, const auto&... /*rest*/) {}
  void Uses(const auto&... /*field*/) {}

  ModifyQp& attributes;
  const ModifyQp& change;
};

template <typename T>
void Remember(Fifo<T>& queue, T request) {
  if (queue.size() == kDeepestQueue) queue.DropFront();
  queue.Push(request);
}

// After an error verbs doesn't say which queue a completion is from.
bool IsOfAReceive(const Completion& line, const Object& qp) {
  if (line.opcode) return (*line.opcode & IBV_WC_RECV) != 0;
  if (qp.type == IBV_QPT_XRC_RECV || qp.type == kJfr) return true;
  if (qp.type == kJfs) return false;
  const auto& made = qp.made<CreateQp>();
  if (line.cq != kNoHandle && made.send_cq != made.recv_cq) return line.cq != made.send_cq;
  if (line.byte_len) return true;
  const bool is_next_receive = !qp.receives.empty() && qp.receives.front() == line.wr_id;
  if (line.status == IBV_WC_WR_FLUSH_ERR && is_next_receive) return true;
  for (size_t i = 0; i < qp.sends.size(); ++i) {
    if (qp.sends[i].wr_id == line.wr_id && qp.sends[i].state != Object::Request::kOver)
      return false;
  }
  return is_next_receive || qp.srq != nullptr;
}

// A success is that of the first signalled request. A failure may be any request's, and where
// several have its id, the first that is signalled is the likeliest.
std::optional<size_t> FindSend(const Completion& line, const Fifo<Object::Request>& sends) {
  std::optional<size_t> named;
  for (size_t i = 0; i < sends.size(); ++i) {
    const bool has_id = sends[i].wr_id == line.wr_id;
    if (has_id && line.status == IBV_WC_WR_FLUSH_ERR) return i;
    if (sends[i].signalled) return has_id || !named || line.status == IBV_WC_SUCCESS ? i : named;
    if (has_id && !named) named = i;
  }
  return line.status == IBV_WC_SUCCESS ? std::nullopt : named;
}

// On a jetty only the id tells, and of several with that id the first is the likeliest.
std::optional<size_t> FindJettySend(const Completion& line, const Fifo<Object::Request>& sends) {
  const bool failed = line.status != IBV_WC_SUCCESS;
  std::optional<size_t> overtaken;
  for (size_t i = 0; i < sends.size(); ++i) {
    const Object::Request& request = sends[i];
    if (request.wr_id != line.wr_id || !(failed || request.signalled)) continue;
    if (request.state == Object::Request::kOpen) return i;
    if (request.state == Object::Request::kOvertaken) overtaken = i;
  }
  return overtaken;
}

// A silent request is over by the time that its slot is used again.
void ConcludeJettySend(const Completion& line, size_t index, Object& jetty) {
  Fifo<Object::Request>& sends = jetty.sends;
  sends[index].state = Object::Request::kOver;
  for (size_t i = 0; i < index && line.status == IBV_WC_SUCCESS; ++i) {
    if (!sends[i].signalled && sends[i].state == Object::Request::kOpen)
      sends[i].state = Object::Request::kOvertaken;
  }
  const size_t depth = jetty.has(kAllCompleteInOrder) ? 0 : jetty.made<CreateQp>().max_send_wr;
  while (!sends.empty() && sends.front().state != Object::Request::kOpen &&
         (sends.front().state == Object::Request::kOver || sends.size() > depth)) {
    sends.DropFront();
  }
}

absl::Status CheckJetty(const CreateQp& line) {
  constexpr uint8_t kHighestPriority = 7;
  FAUXNIC_RETURN_IF_ERROR(Require(line.priority <= kHighestPriority, R"("priority" is above 7)"));
  if (line.type == kJfs) {
    return Require(line.pd != kNoHandle && line.send_cq != kNoHandle && line.srq == kNoHandle,
                   R"(a JFS needs "pd" and "send_cq", and has no "srq")");
  }
  if (line.type == kJfr) {
    return Require(line.pd != kNoHandle && line.recv_cq != kNoHandle && line.srq != kNoHandle,
                   R"(a JFR needs "pd", "recv_cq" and "srq")");
  }
  return Require(line.pd != kNoHandle && line.send_cq != kNoHandle && line.recv_cq != kNoHandle,
                 R"(a jetty needs "pd", "send_cq" and "recv_cq")");
}

absl::Status CheckImmediate(uint64_t immediate, const Object& qp) {
  return Require(immediate <= UINT32_MAX || qp.is_jetty(),
                 R"("imm" must be a whole number from 0 to 4294967295, but on a jetty)");
}

}  // namespace

void Absorb(ModifyQp& attributes, const ModifyQp& change) {
  Overlay overlay{attributes, change};
  ModifyQp::Describe(overlay);
  if (change.given()) static_cast<Destination&>(attributes) = change;
}

absl::StatusOr<Meaning> Census::Apply(const Record& record) {
  Meaning meaning;
  FAUXNIC_RETURN_IF_ERROR(Apply(record, meaning));
  return meaning;
}

absl::Status Census::Apply(const Record& record, Meaning& meaning) {
  meaning.Clear();
  FAUXNIC_RETURN_IF_ERROR(CheckHandles(record, meaning.subject));
  if (record.error != 0) {
    meaning.Clear();
    return absl::OkStatus();
  }
  ObjectPtr made;
  ForEachHandle(record, [&](std::string_view /*key*/, Handle id, Kind kind, Role role) {
    if (role == Role::kMade) meaning.subject = made = Make(record, id, kind, meaning.subject);
  });
  FAUXNIC_RETURN_IF_ERROR(
      std::visit([&](const auto& line) { return this->Note(line, meaning); }, record.body));
  if (made) Enter(made);
  if (record.As<PostSend>() != nullptr) meaning.subject->sends.back().line = record.line;
  return absl::OkStatus();
}

absl::Status Census::CheckHandles(const Record& record, ObjectPtr& first_used) const {
  absl::Status status;
  const bool is_call = !record.As<Completion>();
  ForEachHandle(record, [&](std::string_view key, Handle id, Kind kind, Role role) {
    const auto refuse = [&](const std::string& why) {
      status.Update(Refuse(absl::StrCat("\"", std::string(key), "\" is ", id, ", which ", why)));
    };
    const auto found = objects_.find(id);
    if (found == objects_.end()) {
      if (role == Role::kUsed) refuse("is an unknown handle");
    } else if (role == Role::kMade) {
      refuse(absl::StrCat("line ", found->second->origin.line, " has already taken"));
    } else if (kind != Kind::kAny && kind != found->second->kind) {
      refuse(absl::StrCat("is ", NameOf(found->second->kind), " and not ", NameOf(kind)));
    } else if (!first_used) {
      first_used = found->second;
    } else if (is_call && record.error == 0 && first_used->context != found->second->context) {
      refuse("belongs to another context");
    }
  });
  return status;
}

ObjectPtr Census::Make(const Record& record, Handle id, Kind kind, const ObjectPtr& parent) {
  return std::make_shared<Object>(Object{.kind = kind,
                                         .id = id,
                                         .serial = objects_made_++,
                                         .origin = record,
                                         .context = parent ? parent->context : id,
                                         .host = parent ? parent->host : 0});
}

std::vector<Census::Number> Census::NumbersOf(const Object& object) {
  const uint32_t host = object.host;
  if (const auto* region = object.origin.As<RegMr>()) {
    return {{Space::kLocalKey, host, region->lkey},
            {Space::kRemoteKey, host, region->rkey.value_or(region->lkey)}};
  }
  if (const auto* window = object.origin.As<AllocMw>()) {
    return {{Space::kWindow, host, window->rkey >> 8}};
  }
  if (const auto* srq = object.origin.As<CreateSrq>(); srq != nullptr && srq->xrcd != kNoHandle) {
    return {{Space::kSrqn, host, srq->srqn}};
  }
  if (object.origin.As<CreateQp>() != nullptr) {
    return {{object.is_jetty() ? Space::kJetty : Space::kQpn, host, object.qpn}};
  }
  return {};
}

void Census::Enter(const ObjectPtr& object) {
  objects_[object->id] = object;
  by_context_[object->context][object->serial] = object;
  for (const Number& number : NumbersOf(*object)) numbers_[number] = object;
}

void Census::Withdraw(const ObjectPtr& object) {
  for (const Number& number : NumbersOf(*object)) {
    const auto found = numbers_.find(number);
    if (found != numbers_.end() && found->second == object) numbers_.erase(found);
  }
}

// A receiving XRC queue pair outlasts its first handle if there are others, so its number stays.
void Census::Forget(const ObjectPtr& object) {
  object->destroyed = true;
  objects_.erase(object->id);
  if (object->type != IBV_QPT_XRC_RECV) Withdraw(object);
}

absl::Status Census::Note(const Open& line, Meaning& meaning) {
  std::optional<uint32_t> host = FindHost({.dlid = line.lid});
  std::vector<IpAddress> fresh;
  for (const IpAddress& gid : line.gids) {
    const std::optional<uint32_t> known = FindHost({.dgid = gid});
    if (known) host = known;
    if (!known && gid != IpAddress{} && !std::ranges::count(fresh, gid)) fresh.push_back(gid);
  }
  if (!host && fresh.empty() && line.lid == 0) return Refuse("a context needs a GID or a LID");
  meaning.subject->host = host.value_or(hosts_.size());
  if (!host) hosts_.emplace_back();
  if (line.lid != 0) hosts_by_lid_[line.lid] = meaning.subject->host;
  for (const IpAddress& gid : fresh) {
    hosts_by_gid_[gid] = meaning.subject->host;
    hosts_[meaning.subject->host].gids.push_back(gid);
  }
  return absl::OkStatus();
}

absl::Status Census::Note(const Destroy& line, Meaning& meaning) {
  const ObjectPtr& object = meaning.subject;
  Forget(object);
  by_context_[object->context].erase(object->serial);
  if (object->kind != Kind::kContext) return absl::OkStatus();
  for (const auto& [serial, member] : std::views::reverse(by_context_[line.id])) {
    Forget(member);
    meaning.destroyed.push_back(member);
  }
  by_context_.erase(line.id);
  return absl::OkStatus();
}

absl::Status Census::Note(const ReregMr& line, Meaning& meaning) {
  Withdraw(meaning.subject);
  static_cast<Registration&>(std::get<RegMr>(meaning.subject->origin.body)) = line;
  Enter(meaning.subject);
  return absl::OkStatus();
}

absl::Status Census::Note(const AllocMw& line, Meaning& /*meaning*/) {
  return Require(line.type == IBV_MW_TYPE_1 || line.type == IBV_MW_TYPE_2,
                 "a window's \"type\" is 1 or 2");
}

absl::Status Census::Note(const CreateSrq& line, Meaning& /*meaning*/) {
  return Require((line.xrcd == kNoHandle) == (line.cq == kNoHandle),
                 R"(an XRC SRQ needs both "xrcd" and "cq")");
}

absl::Status Census::Note(const CreateQp& line, Meaning& meaning) const {
  Object& qp = *meaning.subject;
  qp.type = line.type;
  qp.qpn = line.qpn;
  qp.srq = Find(line.srq);
  if (qp.is_jetty()) return CheckJetty(line);
  if (line.traits != 0 || line.priority != 0 || line.max_msg_sz || line.max_rdma_size) {
    return Refuse(R"(only a jetty has "traits", "priority", "max_msg_sz" and "max_rdma_size")");
  }
  if (line.type == IBV_QPT_XRC_RECV) {
    return Require(line.xrcd != kNoHandle, R"(an XRC_RECV queue pair needs "xrcd")");
  }
  return Require(line.pd != kNoHandle && line.send_cq != kNoHandle &&
                     (line.recv_cq != kNoHandle || line.type == IBV_QPT_XRC_SEND),
                 R"(a queue pair needs "pd", "send_cq" and "recv_cq")");
}

absl::Status Census::Note(const OpenQp& line, Meaning& meaning) const {
  Object& qp = *meaning.subject;
  qp.type = IBV_QPT_XRC_RECV;
  qp.qpn = line.qpn;
  qp.real = FindNumber(Space::kQpn, qp.host, line.qpn);
  return Require(qp.real && qp.real->type == IBV_QPT_XRC_RECV,
                 "the host has no XRC_RECV queue pair of that number");
}

absl::Status Census::Note(const ModifyQp& line, Meaning& meaning) const {
  if (meaning.subject->real) meaning.subject = ObjectPtr(meaning.subject->real);
  Object& qp = *meaning.subject;
  if (line.state == IBV_QPS_RESET) {
    qp.attributes = {};
    qp.peer.reset();
    qp.sends = {};
    qp.receives = {};
    return absl::OkStatus();
  }
  Absorb(qp.attributes, line);
  if (qp.attributes.dest_qpn && (line.given() || line.dest_qpn) && !qp.is_connectionless()) {
    qp.peer = meaning.peer = FindQp(qp.attributes, *qp.attributes.dest_qpn);
  }
  return absl::OkStatus();
}

absl::Status Census::Note(const PostSend& line, Meaning& meaning) const {
  Object& qp = *meaning.subject;
  if (qp.type == IBV_QPT_XRC_RECV) return Refuse("an XRC_RECV queue pair can't send");
  if (qp.type == kJfr) return Refuse("a JFR can't send");
  FAUXNIC_RETURN_IF_ERROR(CheckImmediate(line.immediate, qp));
  if (!qp.is_connectionless()) {
    meaning.peer = qp.peer.lock();
  } else if (line.ah == kNoHandle) {
    return Refuse(qp.is_jetty() ? R"(a jetty's request needs "ah")" : R"(a datagram needs "ah")");
  } else if (qp.is_jetty()) {
    meaning.peer = FindJetty(DestinationOf(line, qp).first, line.remote_qpn);
  } else {
    meaning.peer = FindQp(DestinationOf(line, qp).first, line.remote_qpn);
  }
  meaning.request = qp.sends_posted++;
  Remember(qp.sends,
           {.wr_id = line.wr_id,
            .signalled = (line.flags & IBV_SEND_SIGNALED) != 0 || qp.made<CreateQp>().sq_sig_all});
  return absl::OkStatus();
}

absl::Status Census::Note(const PostRecv& line, Meaning& meaning) {
  if ((line.qp == kNoHandle) == (line.srq == kNoHandle)) {
    return Refuse(R"(a receive needs either "qp" or "srq")");
  }
  Object& queue = *meaning.subject;
  if (queue.kind == Kind::kSrq) return absl::OkStatus();
  Remember(queue.receives, line.wr_id);
  return Require(!queue.srq && queue.type != IBV_QPT_XRC_SEND && queue.type != IBV_QPT_XRC_RECV &&
                     queue.type != kJfs,
                 "that queue pair has no receive queue of its own");
}

absl::Status Census::Note(const Completion& line, Meaning& meaning) {
  if (line.qp == kNoHandle) {
    meaning.subject = nullptr;
    return Require(line.cq != kNoHandle, R"("qp" is missing)");
  }
  if (meaning.subject->real) meaning.subject = ObjectPtr(meaning.subject->real);
  Object& qp = *meaning.subject;
  FAUXNIC_RETURN_IF_ERROR(CheckImmediate(line.immediate.value_or(0), qp));
  meaning.receive = IsOfAReceive(line, qp);
  if (meaning.receive) {
    if (!qp.receives.empty()) qp.receives.DropFront();
    meaning.peer = qp.peer.lock();
    return absl::OkStatus();
  }
  const std::optional<size_t> index =
      qp.is_jetty() ? FindJettySend(line, qp.sends) : FindSend(line, qp.sends);
  if (!index) return absl::OkStatus();
  meaning.request = qp.sends_posted - qp.sends.size() + *index;
  meaning.request_line = qp.sends[*index].line;
  if (qp.is_jetty()) {
    ConcludeJettySend(line, *index, qp);
  } else {
    for (size_t i = 0; i <= *index; ++i) qp.sends.DropFront();
  }
  return absl::OkStatus();
}

std::pair<Destination, uint32_t> Census::DestinationOf(const PostSend& request,
                                                       const Object& qp) const {
  if (qp.is_connectionless()) return {Find(request.ah)->made<CreateAh>(), request.remote_qpn};
  return {qp.attributes, qp.attributes.dest_qpn.value_or(0)};
}

ObjectPtr Census::Find(Handle id) const {
  const auto found = objects_.find(id);
  return found == objects_.end() ? nullptr : found->second;
}

ObjectPtr Census::FindNumber(Space space, uint32_t host, uint32_t value) const {
  const auto found = numbers_.find(Number{space, host, value});
  return found == numbers_.end() ? nullptr : found->second;
}

ObjectPtr Census::FindQp(const Destination& where, uint32_t qpn) const {
  const std::optional<uint32_t> host = FindHost(where);
  return host ? FindNumber(Space::kQpn, *host, qpn) : nullptr;
}

ObjectPtr Census::FindJetty(const Destination& where, uint32_t number) const {
  const std::optional<uint32_t> host = FindHost(where);
  return host ? FindNumber(Space::kJetty, *host, number) : nullptr;
}

ObjectPtr Census::FindSrq(uint32_t host, uint32_t srqn) const {
  return FindNumber(Space::kSrqn, host, srqn);
}

ObjectPtr Census::FindLocalKey(uint32_t host, uint32_t lkey) const {
  return FindNumber(Space::kLocalKey, host, lkey);
}

ObjectPtr Census::FindRemoteKey(uint32_t host, uint32_t rkey) const {
  const ObjectPtr region = FindNumber(Space::kRemoteKey, host, rkey);
  return region ? region : FindNumber(Space::kWindow, host, rkey >> 8);
}

std::optional<uint32_t> Census::FindHost(const Destination& where) const {
  if (where.dgid) {
    const auto found = hosts_by_gid_.find(*where.dgid);
    if (found != hosts_by_gid_.end()) return found->second;
  }
  const auto found = hosts_by_lid_.find(where.dlid);
  return found == hosts_by_lid_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<ObjectPtr> Census::LiveObjects() const {
  std::vector<ObjectPtr> objects;
  objects.reserve(objects_.size());
  for (const auto& [id, object] : objects_) objects.push_back(object);
  std::ranges::sort(objects, {}, [](const ObjectPtr& object) { return object->serial; });
  return objects;
}

}  // namespace fauxnic::trace
