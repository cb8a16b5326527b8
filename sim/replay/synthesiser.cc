#include "sim/replay/synthesiser.h"

#include <algorithm>

#include "transport/connection.h"
#include "transport/roce_codec.h"

namespace fauxnic::replay {
namespace {

using trace::Destination;
using trace::Handle;

constexpr uint32_t kRemoteRights =
    IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
constexpr uint32_t kQueueDepth = 1024;
constexpr uint32_t kHighestOwnKey = 0xffffff00;
constexpr uint32_t kUnknownKey = 0xffffffff;
constexpr uint64_t kAnyTarget = UINT64_MAX;

// For the sender of a datagram, whose address a completion doesn't give.
constexpr Destination kSomewhere = {.dgid = IpAddress{{0xfd, 'p', 'e', 'e', 'r'}}};

bool IsIpv4(const Destination& where) { return where.dgid && where.dgid->is_ipv4(); }

trace::Segments SegmentsOf(uint64_t length, uint32_t lkey) {
  if (length == 0) return {};
  return {{.length = static_cast<uint32_t>(std::min(length, kMaxMessageSize)), .key = lkey}};
}

}  // namespace

void Synthesiser::Precede(trace::Record& record, std::deque<trace::Record>& lines) {
  cause_ = &record;
  lines_ = &lines;
  std::visit([this](auto& line) { this->Precede(line); }, record.body);
}

void Synthesiser::Precede(trace::ModifyQp& line) {
  const trace::ObjectPtr qp = census_.Find(line.qp);
  if (!qp || qp->kind != trace::Kind::kQp || qp->is_connectionless()) return;
  if (PeerOf(qp->peer.lock()) != nullptr) line.sq_psn = line.rq_psn = std::nullopt;
  if (!line.given() || !line.dest_qpn || census_.FindQp(line, *line.dest_qpn)) return;
  // Nothing suggests that there was a peer, if it never answered.
  const Failure* const failure = foresight_.FailureOf(*qp, qp->sends_posted);
  if (failure != nullptr && failure->status == IBV_WC_RETRY_EXC_ERR && census_.FindHost(line))
    return;
  if (qp->type != IBV_QPT_RC && qp->type != IBV_QPT_UC) return;

  const Peer& peer = MakePeer(line, qp->type, *line.dest_qpn);
  trace::ModifyQp connect = {AddressOf(*qp, IsIpv4(line))};
  connect.traffic_class = line.traffic_class;
  connect.qp = peer.qp;
  connect.state = IBV_QPS_RTS;
  connect.dest_qpn = qp->qpn;
  connect.mtu = line.mtu;
  Add(peer.host, peer.qp, connect);
  line.sq_psn = line.rq_psn = std::nullopt;
}

void Synthesiser::Precede(trace::PostSend& line) {
  if (peers_.empty() && line.ah == trace::kNoHandle) return;
  const trace::ObjectPtr qp = census_.Find(line.qp);
  if (!qp || qp->kind != trace::Kind::kQp) return;
  const Peer* peer = nullptr;
  if (qp->type != IBV_QPT_UD) {
    peer = PeerOf(qp->peer.lock());
  } else if (const trace::ObjectPtr ah = census_.Find(line.ah);
             ah && ah->kind == trace::Kind::kAh) {
    const Destination& where = ah->made<trace::CreateAh>();
    const trace::ObjectPtr target = census_.FindQp(where, line.remote_qpn);
    const bool to_group = where.dgid && where.dgid->is_multicast();
    if (target || to_group) senders_.emplace(target ? target->serial : kAnyTarget, qp->qpn);
    if (!to_group && where.given()) {
      peer = target ? PeerOf(target) : &DatagramPeer(where, line.remote_qpn, line.remote_qkey);
    }
  }
  if (peer == nullptr) return;

  const Failure* const failure = foresight_.FailureOf(*qp, qp->sends_posted);
  const uint32_t status = failure != nullptr ? failure->status : uint32_t{IBV_WC_SUCCESS};
  if (line.reaches_memory()) Offer(*peer, qp->attributes, line.rkey);
  if (status == IBV_WC_REM_ACCESS_ERR) line.rkey = kUnknownKey;
  if (line.opcode == IBV_WR_SEND_WITH_INV) line.opcode = IBV_WR_SEND;
  if (!line.takes_a_receive() || status == IBV_WC_RNR_RETRY_EXC_ERR) return;
  const uint64_t room =
      status == IBV_WC_REM_INV_REQ_ERR ? 0 : trace::LengthOf(line.segments) + kRouteHeaderSize;
  const uint32_t key = status == IBV_WC_REM_OP_ERR ? kUnknownKey : peer->host.lkey;
  Add(peer->host, peer->qp, trace::PostRecv{.qp = peer->qp, .segments = SegmentsOf(room, key)});
}

void Synthesiser::Precede(trace::Completion& line) {
  if (line.status != IBV_WC_SUCCESS || (line.opcode.value_or(0) & IBV_WC_RECV) == 0) return;
  const trace::ObjectPtr qp = census_.Find(line.qp);
  if (!qp || qp->kind != trace::Kind::kQp) return;
  uint32_t length = line.byte_len.value_or(0);
  Peer* peer = nullptr;
  if (qp->type != IBV_QPT_UD) {
    peer = PeerOf(qp->peer.lock());
  } else if (line.src_qp && !senders_.contains({qp->serial, *line.src_qp}) &&
             !senders_.contains({kAnyTarget, *line.src_qp})) {
    const trace::ObjectPtr known = census_.FindQp(kSomewhere, *line.src_qp);
    peer = known ? PeerOf(known) : &DatagramPeer(kSomewhere, *line.src_qp, 0);
    length -= std::min(length, kRouteHeaderSize);
  }
  if (peer == nullptr) return;

  trace::PostSend request = {.qp = peer->qp,
                             .opcode = line.immediate ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND,
                             .segments = SegmentsOf(length, peer->host.lkey),
                             .immediate = line.immediate.value_or(0)};
  if (line.opcode == IBV_WC_RECV_RDMA_WITH_IMM) request.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
  Aim(*peer, *qp, request);
  Add(peer->host, peer->qp, std::move(request));
}

// A datagram needs an address. A write needs a region, and the trace doesn't say which it reached.
void Synthesiser::Aim(Peer& peer, const trace::Object& qp, trace::PostSend& request) {
  if (qp.type == IBV_QPT_UD) {
    Handle& ah = peer.addresses[qp.host];
    if (ah == trace::kNoHandle) {
      ah = ++last_handle_;
      Add(peer.host, peer.qp, trace::CreateAh{AddressOf(qp, true), ah, peer.host.pd});
    }
    request.ah = ah;
    request.remote_qpn = qp.qpn;
    request.remote_qkey = qp.attributes.qkey.value_or(0);
  }
  if (!request.reaches_memory()) return;
  const auto fits = [&](const trace::ObjectPtr& object) {
    const auto* const region = object ? object->origin.As<trace::RegMr>() : nullptr;
    return region != nullptr && !object->destroyed && region->pd == qp.made<trace::CreateQp>().pd &&
           (region->access & IBV_ACCESS_REMOTE_WRITE) != 0 &&
           region->length >= trace::LengthOf(request.segments);
  };
  if (!fits(peer.writable) && !request.segments.empty()) {
    const std::vector<trace::ObjectPtr> objects = census_.LiveObjects();
    const auto found = std::ranges::find_if(objects, fits);
    if (found != objects.end()) peer.writable = *found;
  }
  if (!peer.writable) return;
  const auto& region = peer.writable->made<trace::RegMr>();
  request.remote_address = region.start();
  request.rkey = region.rkey.value_or(region.lkey);
}

Synthesiser::Peer* Synthesiser::PeerOf(const trace::ObjectPtr& qp) {
  const auto found = qp && IsSynthesised(qp->origin) ? peers_.find(qp->id) : peers_.end();
  return found == peers_.end() ? nullptr : &found->second;
}

Synthesiser::Host Synthesiser::HostAt(const Destination& where) {
  const IpAddress gid = where.dgid.value_or(IpAddress{});
  const auto [found, is_new] = hosts_.try_emplace({gid, where.dlid});
  Host& host = found->second;
  if (!is_new) return host;
  const auto number = static_cast<uint32_t>(hosts_.size());
  const Handle context = ++last_handle_;
  host = {.process = kFirstSynthesisedProcess + number,
          .pd = ++last_handle_,
          .cq = ++last_handle_,
          .lkey = kHighestOwnKey - number};
  Add(host, 0, trace::Open{.id = context, .gids = {gid}, .lid = where.dlid});
  Add(host, 0, trace::AllocPd{.id = host.pd, .context = context});
  Add(host, 0, trace::CreateCq{.id = host.cq, .context = context});
  Add(host, 0,
      trace::RegMr{{.pd = host.pd,
                    .length = foresight_.longest_message + kRouteHeaderSize,
                    .access = IBV_ACCESS_LOCAL_WRITE,
                    .lkey = host.lkey},
                   ++last_handle_});
  return host;
}

Synthesiser::Peer& Synthesiser::MakePeer(const Destination& where, uint32_t type, uint32_t qpn) {
  const Host host = HostAt(where);
  const Handle qp = ++last_handle_;
  Add(host, qp,
      trace::CreateQp{.id = qp,
                      .type = type,
                      .qpn = qpn,
                      .pd = host.pd,
                      .send_cq = host.cq,
                      .recv_cq = host.cq,
                      .max_send_wr = kQueueDepth,
                      .max_recv_wr = kQueueDepth});
  return peers_[qp] = {.host = host, .qp = qp};
}

Synthesiser::Peer& Synthesiser::DatagramPeer(const Destination& where, uint32_t qpn,
                                             uint32_t qkey) {
  Peer& peer = MakePeer(where, IBV_QPT_UD, qpn);
  trace::ModifyQp start;
  start.qp = peer.qp;
  start.state = IBV_QPS_RTS;
  start.qkey = qkey;
  Add(peer.host, peer.qp, start);
  return peer;
}

Destination Synthesiser::AddressOf(const trace::Object& qp, bool ipv4) const {
  const std::vector<IpAddress>& gids = census_.hosts()[qp.host].gids;
  const auto alike = std::ranges::find(gids, ipv4, &IpAddress::is_ipv4);
  if (gids.empty()) return {.dlid = census_.Find(qp.context)->made<trace::Open>().lid};
  return {.dgid = alike != gids.end() ? *alike : gids.front()};
}

// One region for each key, as large as all that the trace asks of it.
void Synthesiser::Offer(const Peer& peer, const Destination& where, uint32_t rkey) {
  const std::optional<uint32_t> host = census_.FindHost(where);
  if (!host || census_.FindRemoteKey(*host, rkey)) return;
  const auto found = foresight_.extents.find({*host, rkey});
  if (found == foresight_.extents.end()) return;
  const auto [start, end] = found->second;
  Add(peer.host, peer.qp,
      trace::RegMr{{.pd = peer.host.pd,
                    .address = start,
                    .length = end - start,
                    .access = IBV_ACCESS_LOCAL_WRITE | kRemoteRights,
                    .lkey = rkey},
                   ++last_handle_});
}

void Synthesiser::Add(const Host& host, Handle thread, trace::Body body) {
  lines_->push_back({.time = cause_->time,
                     .process = host.process,
                     .thread = static_cast<uint32_t>(thread),
                     .body = std::move(body),
                     .line = cause_->line});
}

}  // namespace fauxnic::replay
