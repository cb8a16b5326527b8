#include "traces/tools/causes.h"

namespace fauxnic::trace {
namespace {

uint32_t RemoteKeyOf(const Registration& region) { return region.rkey.value_or(region.lkey); }

}  // namespace

Causes::OfLine Causes::Of(const Cursor& cursor) {
  OfLine line;
  const Record& record = cursor.record();
  const Meaning& meaning = cursor.meaning();
  if (!meaning.subject) return line;
  const Object& subject = *meaning.subject;
  const uint32_t host = directory_.HostOf(trace_, subject);
  const auto* const completion = record.As<Completion>();

  if (const auto* request = record.As<PostSend>()) {
    OfPost(cursor, *request, line);
  } else if (record.As<PostRecv>() != nullptr) {
    line.effects.push_back({Happening::kReceivePosted, trace_, subject.serial});
  } else if (completion != nullptr && meaning.request) {
    OfSendCompletion(cursor, *completion, line);
  } else if (completion != nullptr && meaning.receive &&
             completion->status != IBV_WC_WR_FLUSH_ERR) {
    const auto sender =
        subject.is_connectionless() ? completion->src_qp : subject.attributes.dest_qpn;
    const Happening taken = {Happening::kMessageTaken, host, subject.qpn, sender.value_or(0)};
    line.causes.push_back(
        {{Happening::kMessageSent, host, subject.qpn, taken.sender}, ++messages_[taken]});
    line.effects.push_back(taken);
  } else if (const auto* change = record.As<ModifyQp>()) {
    OfChange(cursor, *change, line);
  } else if (record.As<CreateQp>() != nullptr) {
    line.effects.push_back({Happening::kQpMade, host, subject.qpn});
  } else if (record.As<RegMr>() != nullptr || record.As<ReregMr>() != nullptr) {
    line.effects.push_back({Happening::kKeyMade, host, RemoteKeyOf(subject.made<RegMr>())});
  } else if (record.As<Destroy>() != nullptr) {
    OfEnd(subject, line);
    for (const ObjectPtr& object : meaning.destroyed) OfEnd(*object, line);
  }
  return line;
}

Causes::OfLine Causes::Rest() {
  OfLine line;
  while (!senders_.empty()) Abandon(senders_.begin()->first, line);
  return line;
}

void Causes::OfPost(const Cursor& cursor, const PostSend& request, OfLine& line) {
  const Object& qp = *cursor.meaning().subject;
  Fifo<Request>& requests = senders_[qp.serial].requests;
  if (requests.size() == qp.sends.size()) requests.DropFront();
  Request& posted = requests.Extend() = {{}, {}, 0, cursor.record().time, cursor.record().line};
  if (request.opcode == IBV_WR_BIND_MW) {
    line.effects.push_back({Happening::kKeyMade, directory_.HostOf(trace_, qp), request.rkey});
  }
  if (request.is_local()) return;

  const auto reach = [&](Directory::QpId target) {
    const auto [host, qpn] = target;
    if (!request.takes_a_receive()) return;
    const Happening sent = {Happening::kMessageSent, host, qpn, qp.qpn};
    line.effects.push_back(sent);
    posted.message = ++messages_[sent];
    // Nothing makes such a message wait for its receive.
    if (const std::optional<Happening> receives = ReceivesOf(target);
        receives && !qp.is_reliable()) {
      line.causes.push_back({*receives, posted.message, sent});
    }
  };
  const auto [where, qpn] = cursor.census().DestinationOf(request, qp);
  if (const std::optional<uint32_t> host = directory_.contexts.FindHost(where)) {
    line.causes.push_back({{Happening::kQpMade, *host, qpn}});
    if (request.reaches_memory()) {
      line.causes.push_back({{Happening::kKeyMade, *host, posted.rkey.emplace(request.rkey)}});
    }
    reach({*host, qpn});
    if (qp.is_reliable()) posted.target = {*host, qpn};
  } else if (where.dgid) {
    for (auto [member, end] = directory_.groups.equal_range(*where.dgid); member != end; ++member) {
      reach(member->second);
    }
  }
}

void Causes::OfSendCompletion(const Cursor& cursor, const Completion& completion, OfLine& line) {
  const Object& qp = *cursor.meaning().subject;
  Sender& sender = senders_[qp.serial];
  if (qp.is_jetty() && completion.status != IBV_WC_SUCCESS) {
    const uint64_t from_last = qp.sends_posted - cursor.meaning().request.value_or(0);
    sender.requests[sender.requests.size() - from_last].target.reset();
  }
  while (sender.requests.size() > qp.sends.size()) {
    const Request request = sender.requests.Pop();
    const bool is_its_own = sender.requests.size() == qp.sends.size();
    sender.failed |= is_its_own && !qp.is_jetty() && completion.status != IBV_WC_SUCCESS;
    if (sender.failed || !request.target) continue;
    NoteUse(request, cursor.record().line, line);
    line.causes.push_back({{Happening::kQpReady, request.target->first, request.target->second}});
    const std::optional<Happening> receives = ReceivesOf(*request.target);
    if (receives && request.message != 0) line.causes.push_back({*receives, request.message});
  }
}

void Causes::OfChange(const Cursor& cursor, const ModifyQp& change, OfLine& line) {
  const Object& qp = *cursor.meaning().subject;
  const uint32_t host = directory_.HostOf(trace_, qp);
  if (change.state == IBV_QPS_RESET) Abandon(qp.serial, line);
  if (change.state == IBV_QPS_RESET || change.state == IBV_QPS_ERR) {
    line.ends.push_back({Happening::kQpReady, host, qp.qpn});
  }
  if (qp.is_jetty() && (change.state == IBV_QPS_RTR || change.state == IBV_QPS_RTS)) {
    line.effects.push_back({Happening::kQpReady, host, qp.qpn});
  }
  if (!change.dest_qpn) return;
  line.effects.push_back({Happening::kQpReady, host, qp.qpn});
  if (const std::optional<uint32_t> peer = directory_.contexts.FindHost(qp.attributes)) {
    line.causes.push_back({{Happening::kQpMade, *peer, *change.dest_qpn}});
  }
}

void Causes::OfEnd(const Object& object, OfLine& line) {
  const uint32_t host = directory_.HostOf(trace_, object);
  if (const auto* region = object.origin.As<RegMr>()) {
    line.ends.push_back({Happening::kKeyMade, host, RemoteKeyOf(*region)});
  } else if (object.origin.As<CreateQp>() != nullptr) {
    line.ends.push_back({Happening::kQpReady, host, object.qpn});
    Abandon(object.serial, line);
  }
}

void Causes::Abandon(uint64_t sender, OfLine& line) {
  auto node = senders_.extract(sender);
  if (!node || node.mapped().failed) return;
  const Fifo<Request>& requests = node.mapped().requests;
  for (size_t i = 0; i < requests.size(); ++i) NoteUse(requests[i], requests[i].line, line);
}

void Causes::NoteUse(const Request& request, uint64_t over_on_line, OfLine& line) {
  if (!request.target) return;
  const auto [host, qpn] = *request.target;
  line.uses.push_back({{Happening::kQpReady, host, qpn}, request.posted_at, over_on_line});
  if (!request.rkey) return;
  line.uses.push_back(
      {{Happening::kKeyMade, host, *request.rkey}, request.posted_at, over_on_line});
}

std::optional<Happening> Causes::ReceivesOf(Directory::QpId qp) const {
  const auto found = directory_.qps.find(qp);
  if (found == directory_.qps.end()) return std::nullopt;
  return Happening{Happening::kReceivePosted, found->second.trace, found->second.receive_queue};
}

}  // namespace fauxnic::trace
