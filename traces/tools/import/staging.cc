#include "traces/tools/import/staging.h"

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <tuple>

#include "core/status_macros.h"

namespace fauxnic::trace {
namespace {

constexpr Time kSetupTime = 1ms;
constexpr uint64_t kReceivesAhead = 1024;
constexpr uint64_t kBufferAddress = 0x10000000;
constexpr uint32_t kFirstInventedNumber = 0x100;

class Stager {
 public:
  Stager(const Scenery& scenery, Sink& sink)
      : scenery_(scenery), sink_(sink), hosts_(scenery.hosts.size()), qps_(scenery.lanes.size()) {}

  void WriteObjects();
  void WriteLine(const Record& drafted);

 private:
  struct Host {
    Handle context = kNoHandle;
    Handle pd = kNoHandle;
    uint32_t buffer_key = 0;
    uint32_t unknown_key = 0;
    uint32_t last_invented_key = 0;
  };
  // It has the index of the lane that leads to it.
  struct Qp {
    Handle id = kNoHandle;
    Handle send_cq = kNoHandle;
    Handle recv_cq = kNoHandle;
    uint32_t qpn = 0;
    uint64_t receives_posted = 0;
    uint64_t receives_used = 0;
    std::map<uint64_t, uint32_t> late;
  };

  void OpenHost(uint32_t index);
  void Register(uint32_t host, uint32_t key, const Reached& reached);
  uint32_t KeyFor(const Lane& lane, const PostSend& request) const;
  void NumberQps();
  void CreateQpFor(size_t index);
  void Connect(size_t index);
  void PostReceives(size_t index);
  void WriteRequest(size_t lane, PostSend request);
  uint32_t UnusedKey(uint32_t host, uint32_t from) const;

  size_t ReverseOf(size_t lane) const { return scenery_.lanes[lane].reverse.value_or(lane); }
  void Write(uint32_t host, Body body) {
    sink_.Write({.time = now_, .process = host, .body = std::move(body)});
  }
  void WriteOn(size_t qp, Body body) {
    sink_.Write({.time = now_,
                 .process = scenery_.lanes[qp].to,
                 .thread = static_cast<uint32_t>(qp + 1),
                 .body = std::move(body)});
  }

  const Scenery& scenery_;
  Sink& sink_;
  std::vector<Host> hosts_;
  std::vector<Qp> qps_;
  std::map<std::tuple<uint32_t, uint32_t, uint64_t>, uint32_t> keys_;  // By host, key and zone.
  Handle last_handle_ = kNoHandle;
  Handle before_destinations_ = kNoHandle;
  Time now_{};
};

void Stager::WriteObjects() {
  for (uint32_t host = 0; host < hosts_.size(); ++host) OpenHost(host);
  for (const auto& [place, reached] : scenery_.regions)
    Register(place.first, place.second, reached);
  before_destinations_ = last_handle_;
  for (const auto& [host, address] : scenery_.destinations) {
    Write(host, CreateAh{{.dgid = address}, ++last_handle_, hosts_[host].pd});
  }
  NumberQps();
  for (size_t qp = 0; qp < qps_.size(); ++qp) CreateQpFor(qp);
  for (size_t qp = 0; qp < qps_.size(); ++qp) Connect(qp);
  for (size_t qp = 0; qp < qps_.size(); ++qp) PostReceives(qp);
}

uint32_t Stager::UnusedKey(uint32_t host, uint32_t from) const {
  while (scenery_.regions.contains({host, from})) ++from;
  return from;
}

// The wire shows nothing of local memory, so all of a host's requests share one buffer.
void Stager::OpenHost(uint32_t index) {
  Host& host = hosts_[index];
  host.context = ++last_handle_;
  host.pd = ++last_handle_;
  host.buffer_key = UnusedKey(index, 1);
  host.last_invented_key = host.unknown_key = UnusedKey(index, host.buffer_key + 1);
  Write(index, Open{.id = host.context, .gids = {scenery_.hosts[index]}});
  Write(index, AllocPd{.id = host.pd, .context = host.context});
  RegMr buffer;
  buffer.id = ++last_handle_;
  buffer.pd = host.pd;
  buffer.address = kBufferAddress;
  buffer.length = uint64_t{scenery_.largest_request} + kMaxPayload;
  buffer.access = IBV_ACCESS_LOCAL_WRITE;
  buffer.lkey = host.buffer_key;
  Write(index, buffer);
}

void Stager::Register(uint32_t host, uint32_t key, const Reached& reached) {
  uint32_t& invented = hosts_[host].last_invented_key;
  for (const auto& [zone, extent] : reached.zones) {
    if (zone != 0) invented = UnusedKey(host, invented + 1);
    RegMr region;
    region.id = ++last_handle_;
    region.pd = hosts_[host].pd;
    region.address = extent.start;
    region.length = extent.end - extent.start;
    region.access = extent.access | IBV_ACCESS_LOCAL_WRITE;
    region.lkey = keys_[{host, key, zone}] = zone == 0 ? key : invented;
    Write(host, region);
  }
}

// A refused request keeps its key, unless the key now allows it.
uint32_t Stager::KeyFor(const Lane& lane, const PostSend& request) const {
  const auto reached = scenery_.regions.find({lane.to, request.rkey});
  if (reached == scenery_.regions.end()) return request.rkey;
  const auto zone = reached->second.zones.find(reached->second.ZoneOf(request.remote_address));
  if (zone == reached->second.zones.end()) return request.rkey;
  if (lane.denied != request.wr_id) return keys_.at({lane.to, request.rkey, zone->first});
  const Extent& extent = zone->second;
  const bool is_allowed = (extent.access & AccessFor(request.opcode)) != 0 &&
                          request.remote_address >= extent.start &&
                          request.remote_address + LengthOf(request.segments) <= extent.end;
  return is_allowed ? hosts_[lane.to].unknown_key : request.rkey;
}

// A number is invented if the capture never shows it, or shows it used again. Drafted datagrams
// already name theirs, so those come first.
void Stager::NumberQps() {
  std::set<std::pair<uint32_t, uint32_t>> taken;
  std::vector<size_t> nameless;
  for (const bool datagrams : {true, false}) {
    for (size_t qp = 0; qp < qps_.size(); ++qp) {
      const Lane& lane = scenery_.lanes[qp];
      if ((lane.type == IBV_QPT_UD) != datagrams) continue;
      qps_[qp].qpn = lane.qpn.value_or(0);
      if (!lane.qpn || !taken.emplace(lane.to, *lane.qpn).second) nameless.push_back(qp);
    }
  }
  uint32_t number = kFirstInventedNumber;
  for (const size_t qp : nameless) {
    while (!taken.emplace(scenery_.lanes[qp].to, number).second) ++number;
    qps_[qp].qpn = number++;
  }
}

void Stager::CreateQpFor(size_t index) {
  const Lane& in = scenery_.lanes[index];
  const Host& host = hosts_[in.to];
  const uint32_t sends = std::max(scenery_.lanes[ReverseOf(index)].deepest, 1U);
  const auto receives = static_cast<uint32_t>(std::clamp<uint64_t>(in.messages, 1, kReceivesAhead));
  Qp& qp = qps_[index];
  qp.send_cq = ++last_handle_;
  qp.recv_cq = ++last_handle_;
  qp.id = ++last_handle_;
  qp.late = in.late;
  Write(in.to, CreateCq{.id = qp.send_cq, .context = host.context, .cqe = sends});
  Write(in.to, CreateCq{.id = qp.recv_cq, .context = host.context, .cqe = receives});
  Write(in.to, CreateQp{.id = qp.id,
                        .type = in.type,
                        .qpn = qp.qpn,
                        .pd = host.pd,
                        .send_cq = qp.send_cq,
                        .recv_cq = qp.recv_cq,
                        .max_send_wr = sends,
                        .max_recv_wr = receives});
}

void Stager::Connect(size_t index) {
  const Lane& in = scenery_.lanes[index];
  const Lane& out = scenery_.lanes[ReverseOf(index)];
  ModifyQp change;
  change.qp = qps_[index].id;
  change.state = IBV_QPS_RTS;
  if (in.type == IBV_QPT_UD) {
    change.qkey = in.qkey.value_or(0);
    return Write(in.to, change);
  }
  change.dgid = scenery_.hosts[in.from];
  change.traffic_class = out.traffic_class;
  change.dest_qpn = qps_[ReverseOf(index)].qpn;
  change.access = in.access;
  change.rq_psn = in.first_psn;
  change.sq_psn = out.first_psn;
  if (const std::optional<uint16_t> mtu = std::max(in.mtu, out.mtu)) {
    change.mtu = std::max(*mtu, std::bit_ceil(std::max(in.largest_payload, out.largest_payload)));
  }
  if (in.type == IBV_QPT_RC) {
    change.rnr_retry = out.rnr_retry;
    change.min_rnr_timer = in.min_rnr_timer;
  }
  Write(in.to, change);
}

void Stager::PostReceives(size_t index) {
  const Lane& lane = scenery_.lanes[index];
  const Host& host = hosts_[lane.to];
  Qp& qp = qps_[index];
  const uint64_t end = std::min(lane.messages, qp.receives_used + kReceivesAhead);
  for (; qp.receives_posted < end && !qp.late.contains(qp.receives_posted); ++qp.receives_posted) {
    Segment buffer = {kBufferAddress, lane.largest_message, host.buffer_key};
    if (lane.unfit && lane.unfit->message == qp.receives_posted) {
      if (lane.unfit->flaw == Lane::Unfit::kMissing) return;
      if (lane.unfit->flaw == Lane::Unfit::kInaccessible) buffer.key = host.unknown_key;
      buffer.length = lane.unfit->length;
    }
    PostRecv receive = {.qp = qp.id, .wr_id = qp.receives_posted};
    if (buffer.length > 0) receive.segments = {buffer};
    WriteOn(index, receive);
  }
}

void Stager::WriteRequest(size_t lane_index, PostSend request) {
  const Lane& lane = scenery_.lanes[lane_index];
  request.qp = qps_[ReverseOf(lane_index)].id;
  if (request.ah != kNoHandle) request.ah += before_destinations_;
  for (Segment& segment : request.segments) {
    segment = {kBufferAddress, segment.length, hosts_[lane.from].buffer_key};
  }
  if (request.reaches_memory()) request.rkey = KeyFor(lane, request);
  WriteOn(ReverseOf(lane_index), std::move(request));
}

void Stager::WriteLine(const Record& drafted) {
  now_ = kSetupTime + drafted.time;
  if (const auto* request = drafted.As<PostSend>()) return WriteRequest(request->qp - 1, *request);
  if (const auto* retry = drafted.As<PostRecv>()) {
    auto& late = qps_[retry->qp - 1].late;
    const auto found = late.find(retry->wr_id);
    if (found != late.end() && --found->second == 0) late.erase(found);
    return PostReceives(retry->qp - 1);
  }
  Completion completion = std::get<Completion>(drafted.body);
  const size_t lane = completion.qp - 1;
  const bool is_local_error =
      completion.status == IBV_WC_LOC_LEN_ERR || completion.status == IBV_WC_LOC_PROT_ERR;
  const size_t qp = completion.byte_len || is_local_error ? lane : ReverseOf(lane);
  completion.qp = qps_[qp].id;
  // After an error, only its CQ tells which queue a completion is from.
  if (completion.status != IBV_WC_SUCCESS)
    completion.cq = is_local_error ? qps_[qp].recv_cq : qps_[qp].send_cq;
  WriteOn(qp, completion);
  if (!completion.byte_len) return;
  ++qps_[qp].receives_used;
  PostReceives(qp);
}

}  // namespace

absl::Status Stage(const Scenery& scenery, Reader& draft, Sink& sink) {
  Stager stager(scenery, sink);
  stager.WriteObjects();
  for (Record record;;) {
    FAUXNIC_ASSIGN_OR_RETURN(const bool more, draft.Next(record));
    if (!more) return absl::OkStatus();
    stager.WriteLine(record);
  }
}

}  // namespace fauxnic::trace
