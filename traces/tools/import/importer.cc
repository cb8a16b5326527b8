#include "traces/tools/import/importer.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <tuple>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "core/status_macros.h"
#include "traces/tools/import/capture.h"
#include "traces/tools/import/follower.h"
#include "traces/tools/import/staging.h"
#include "transport/cm/message.h"
#include "transport/opcode.h"
#include "transport/psn.h"

namespace fauxnic::trace {
namespace {

constexpr size_t kMostHosts = 8192;
constexpr size_t kMostLanes = 1 << 20;
constexpr uint32_t kManagementQp = 1;

// Sorts packets into lanes, and joins the lanes into connections.
class Switchboard {
 public:
  Switchboard(Scenery& scenery, Draft& draft) : scenery_(scenery), draft_(draft) {}

  void OnPacket(Time now, const Packet& packet, bool is_cut);
  void Finish();

  const ImportCounts& counts() const { return counts_; }

 private:
  // Two hosts, and a queue pair on the second. A datagram lane's hosts are the same.
  using LaneKey = std::tuple<uint32_t, uint32_t, uint32_t, uint32_t>;  // With its type.
  // Two hosts, a UDP source port and a lane.
  using Single = std::tuple<uint32_t, uint32_t, uint16_t, size_t>;

  uint32_t HostAt(const IpAddress& address);
  size_t LaneFor(const LaneKey& key);
  size_t AddLane(Lane lane);
  void Retire(size_t lane);
  void Join(size_t one, size_t other);
  std::optional<size_t> FindAsker(uint32_t from, uint32_t to, const Packet& response) const;

  void OnConnected(const Packet& packet);
  void OnDatagram(const Packet& packet);
  void OnManagement(const Packet& packet);

  Scenery& scenery_;
  Draft& draft_;
  ImportCounts counts_;
  Time now_{};
  std::map<IpAddress, uint32_t> hosts_;
  std::deque<Follower> followers_;
  absl::flat_hash_map<LaneKey, size_t> lanes_;
  std::set<Single> singles_;  // The lanes with requests but no reverse.
  absl::flat_hash_map<size_t, uint16_t> single_ports_;
  std::map<std::pair<uint32_t, IpAddress>, Handle> destinations_;
  // By the caller's host and id. One that has been answered is empty, in case it is sent again.
  std::map<std::pair<uint32_t, uint32_t>, std::optional<cm::Message>> calls_;
};

void Switchboard::OnPacket(Time now, const Packet& packet, bool is_cut) {
  now_ = now;
  if (OpcodeOf(packet).kind == PacketKind::kCongestionNotice) return;
  if (ServiceOf(packet) != Service::kDatagram) {
    if (!packet.route.destination.is_multicast()) OnConnected(packet);
  } else if (packet.destination_qp != kManagementQp) {
    OnDatagram(packet);
  } else if (!is_cut) {
    OnManagement(packet);
  }
}

uint32_t Switchboard::HostAt(const IpAddress& address) {
  const auto [host, is_new] = hosts_.try_emplace(address, hosts_.size());
  if (is_new) scenery_.hosts.push_back(address);
  return host->second;
}

size_t Switchboard::AddLane(Lane lane) {
  scenery_.lanes.push_back(std::move(lane));
  followers_.emplace_back(followers_.size(), scenery_, draft_, counts_);
  return followers_.size() - 1;
}

size_t Switchboard::LaneFor(const LaneKey& key) {
  const auto [lane, is_new] = lanes_.try_emplace(key, followers_.size());
  const auto [from, to, qpn, type] = key;
  if (is_new) AddLane({.type = type, .from = from, .to = to, .qpn = qpn});
  return lane->second;
}

// Its queue pair's number has gone to a new connection.
void Switchboard::Retire(size_t lane) {
  for (const size_t index : {lane, scenery_.lanes[lane].reverse.value_or(lane)}) {
    const Lane& old = scenery_.lanes[index];
    followers_[index].Finish(now_);
    lanes_.erase({old.from, old.to, old.qpn.value_or(0), old.type});
  }
}

void Switchboard::Join(size_t one, size_t other) {
  for (const auto& [index, reverse] : {std::pair(one, other), std::pair(other, one)}) {
    Lane& lane = scenery_.lanes[index];
    lane.reverse = reverse;
    if (const auto port = single_ports_.extract(index)) {
      singles_.erase({lane.from, lane.to, port.mapped(), index});
    }
  }
}

// A response doesn't name its sender. Of the lanes that wait for its PSN, it is taken to answer the
// one that has waited longest. But many NICs use one UDP port in both directions, so those with its
// port come first.
std::optional<size_t> Switchboard::FindAsker(uint32_t from, uint32_t to,
                                             const Packet& response) const {
  const uint16_t port = response.route.source_port;
  for (const auto& [least, most] :
       {std::pair(port, port), std::pair<uint16_t, uint16_t>(0, UINT16_MAX)}) {
    std::optional<std::pair<Time, size_t>> best;
    const auto end = singles_.upper_bound({from, to, most, SIZE_MAX});
    for (auto single = singles_.lower_bound({from, to, least, 0}); single != end; ++single) {
      const size_t lane = std::get<size_t>(*single);
      const std::optional<Time> since = followers_[lane].Awaits(response.psn);
      if (since && (!best || std::pair(*since, lane) < *best)) best = {*since, lane};
    }
    if (best) return best->second;
  }
  return std::nullopt;
}

// XRC is taken as RC, since the wire says too little of its SRQs.
void Switchboard::OnConnected(const Packet& packet) {
  const uint32_t from = HostAt(packet.route.source);
  const uint32_t to = HostAt(packet.route.destination);
  const LaneKey key = {from, to, packet.destination_qp,
                       IsReliable(ServiceOf(packet)) ? IBV_QPT_RC : IBV_QPT_UC};
  if (OpcodeOf(packet).is_response()) {
    const auto known = lanes_.find(key);
    std::optional<size_t> asker =
        known == lanes_.end() ? std::nullopt : scenery_.lanes[known->second].reverse;
    if (!asker) {
      asker = FindAsker(to, from, packet);
      if (asker) Join(*asker, LaneFor(key));
    }
    if (asker) followers_[*asker].OnResponse(now_, packet);
    return;
  }
  size_t lane = LaneFor(key);
  if (!followers_[lane].Fits(packet.psn)) {
    Retire(lane);
    lane = LaneFor(key);
  }
  if (!scenery_.lanes[lane].reverse &&
      single_ports_.try_emplace(lane, packet.route.source_port).second) {
    singles_.emplace(from, to, packet.route.source_port, lane);
  }
  followers_[lane].OnRequest(now_, packet);
}

void Switchboard::OnDatagram(const Packet& packet) {
  const auto follower_at = [&](uint32_t host, uint32_t qpn) {
    const size_t lane = LaneFor({host, host, qpn, IBV_QPT_UD});
    scenery_.lanes[lane].reverse = lane;
    return &followers_[lane];
  };
  const IpAddress& address = packet.route.destination;
  const uint32_t from = HostAt(packet.route.source);
  const auto [ah, is_new] = destinations_.try_emplace({from, address}, destinations_.size() + 1);
  if (is_new) scenery_.destinations.push_back(ah->first);
  Follower* const sender = follower_at(from, packet.source_qp & kMask24);
  sender->OnDatagram(
      now_, packet, ah->second,
      address.is_multicast() ? nullptr : follower_at(HostAt(address), packet.destination_qp));
}

// The connection manager's request and reply name both ends for certain.
void Switchboard::OnManagement(const Packet& packet) {
  cm::Datagram datagram;
  if (packet.bytes().size() != datagram.size()) return;
  std::ranges::copy(packet.bytes(), datagram.begin());
  const std::optional<cm::Message> message = cm::Decode(datagram);
  if (!message || (message->kind != cm::Kind::kRequest && message->kind != cm::Kind::kReply))
    return;
  const uint32_t from = HostAt(packet.route.source);
  const uint32_t to = HostAt(packet.route.destination);
  if (message->kind == cm::Kind::kRequest) {
    calls_.try_emplace({from, message->sender_id}, message);
    return;
  }
  const auto call = calls_.find({to, message->receiver_id});
  const std::optional<cm::Message> request =
      call == calls_.end() ? std::nullopt : std::exchange(call->second, std::nullopt);
  if (!request) return;

  const uint32_t type =
      request->offer.transport == cm::Transport::kUnreliable ? IBV_QPT_UC : IBV_QPT_RC;
  const std::array<LaneKey, 2> keys = {
      {{from, to, request->offer.qp, type}, {to, from, message->offer.qp, type}}};
  for (const LaneKey& key : keys) {
    if (const auto old = lanes_.find(key); old != lanes_.end()) Retire(old->second);
  }
  const size_t to_caller = LaneFor(keys[0]);
  Join(to_caller, LaneFor(keys[1]));
  if (request->path.mtu < IBV_MTU_256 || request->path.mtu > IBV_MTU_4096) return;
  for (const LaneKey& key : keys) scenery_.lanes[LaneFor(key)].mtu = 128 << request->path.mtu;
}

void Switchboard::Finish() {
  for (size_t index = 0, seen = followers_.size(); index < seen; ++index) {
    followers_[index].Finish(now_);
    const Lane& lane = scenery_.lanes[index];
    if (!lane.reverse) Join(index, AddLane({.type = lane.type, .from = lane.to, .to = lane.from}));
  }
}

Findings FindingsOf(const std::string& name, const Capture& capture, const Scenery& scenery,
                    const ImportCounts& counts) {
  Findings findings = {
      absl::StrCat(
          Counted(capture.packets(), "RoCEv2 packet"), ", ", counts.retransmitted,
          " of them retransmitted, and ", Counted(capture.other_frames(), "other frame"), "\n",
          Counted(scenery.hosts.size(), "host"), ", ", Counted(scenery.lanes.size(), "queue pair"),
          ", ", Counted(counts.requests, "request"), ", ", Counted(counts.errors, "error"), "\n"),
      capture.Warnings()};
  const auto warn = [&](uint64_t count, const char* before, const char* noun, const char* after) {
    if (count > 0)
      findings.warnings.push_back(absl::StrCat(name, ": ", before, Counted(count, noun), after));
  };
  warn(counts.missing, "it lacks ", "packet",
       ", so some requests are missing or have a guessed length");
  warn(counts.unanswered, "it has no answer to ", "request", "");
  warn(counts.unexplained, "it doesn't show the cause of ", "NAK",
       ", so a replay will diverge there");
  return findings;
}

}  // namespace

absl::StatusOr<Import> Import::Of(const File& file, IcrcPolicy icrc) {
  FAUXNIC_ASSIGN_OR_RETURN(const std::unique_ptr<Capture> capture, Capture::Open(file, icrc));
  Import import;
  FAUXNIC_ASSIGN_OR_RETURN(import.draft_, File::Temporary("a temporary file"));
  Writer writer(import.draft_->fd(), import.draft_->name(), {});
  Draft draft(writer);
  Switchboard switchboard(import.scenery_, draft);
  while (true) {
    FAUXNIC_ASSIGN_OR_RETURN(const PacketPtr packet, capture->Next());
    if (!packet) break;
    switchboard.OnPacket(capture->now(), *packet, capture->last_was_cut());
    if (import.scenery_.hosts.size() > kMostHosts || import.scenery_.lanes.size() > kMostLanes) {
      return absl::InvalidArgumentError(absl::StrCat(file.name(), ": the limits are ", kMostHosts,
                                                     " hosts and ", kMostLanes, " queue pairs"));
    }
  }
  switchboard.Finish();
  FAUXNIC_RETURN_IF_ERROR(writer.Finish());

  import.findings_ = FindingsOf(file.name(), *capture, import.scenery_, switchboard.counts());
  if (switchboard.counts().requests > 0) return import;
  std::vector<std::string> reasons = {
      absl::StrCat(file.name(), ": there is no RDMA request among its ",
                   Counted(capture->packets(), "RoCEv2 packet"), " and ",
                   Counted(capture->other_frames(), "other frame"))};
  std::ranges::copy(capture->Warnings(), std::back_inserter(reasons));
  return absl::InvalidArgumentError(absl::StrJoin(reasons, "\n  "));
}

absl::Status Import::Write(Sink& sink) const {
  FAUXNIC_ASSIGN_OR_RETURN(const std::unique_ptr<Reader> draft, Reader::Open(draft_));
  return Stage(scenery_, *draft, sink);
}

}  // namespace fauxnic::trace
