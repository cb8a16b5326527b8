#include "sim/replay/hardware_target.h"

#include <endian.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <deque>
#include <span>
#include <vector>

#include <absl/strings/str_cat.h>

#include "core/status_macros.h"
#include "nic_model/page_table.h"

namespace fauxnic::replay {
namespace {

constexpr uint64_t kSendId = UINT64_MAX;
constexpr uint32_t kUnusedKey = 0xffffff00;
constexpr uint32_t kLargestCq = 1 << 16;

// What inline data is read from.
constexpr std::array<std::byte, 4096> kZeros{};

absl::Status Check(int error, const char* call) {
  if (error == 0) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat(call, ": ", std::strerror(error < 0 ? errno : error)));
}

// The result keeps `parents` alive.
template <typename T>
absl::StatusOr<std::shared_ptr<T>> Own(T* made, int (*destroy)(T*), const char* call,
                                       const auto&... parents) {
  if (made == nullptr) return Check(-1, call);
  return std::shared_ptr<T>(made, [destroy, parents...](T* object) { destroy(object); });
}

template <typename T>
struct Held final : Resource {
  explicit Held(std::shared_ptr<T> made) : object(std::move(made)) {}

  std::shared_ptr<T> object;
};

template <typename T>
std::shared_ptr<T> ObjectOf(const Node* node) {
  return node != nullptr && node->resource ? static_cast<Held<T>&>(*node->resource).object
                                           : nullptr;
}

struct Buffer final : Resource {
  std::shared_ptr<ibv_mr> mr;
  uint64_t recorded_start = 0;
};

absl::Status Register(const trace::Registration& line, const Step& step) {
  constexpr uint32_t kRights = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                               IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
  const size_t offset = line.start() % kSmallPage;
  const size_t size = offset + std::max<uint64_t>(line.length, 1);
  void* const start =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return Check(-1, "mmap");
  const std::shared_ptr<void> pages(start, [size](void* mapped) { munmap(mapped, size); });
  const auto pd = ObjectOf<ibv_pd>(step.Use(line.pd));
  const auto buffer = std::make_shared<Buffer>();
  buffer->recorded_start = line.start();
  FAUXNIC_ASSIGN_OR_RETURN(
      buffer->mr, Own(ibv_reg_mr(pd.get(), static_cast<std::byte*>(start) + offset, size - offset,
                                 line.access & kRights),
                      ibv_dereg_mr, "ibv_reg_mr", pd, pages));
  step.subject->resource = buffer;
  return absl::OkStatus();
}

// A range that was outside its region stays outside, for the device to refuse.
ibv_sge Translate(const Segment& segment, const NodePtr& region, bool remote) {
  if (!region || !region->resource)
    return {.addr = 0, .length = segment.length, .lkey = kUnusedKey};
  const auto& buffer = static_cast<const Buffer&>(*region->resource);
  return {.addr = reinterpret_cast<uint64_t>(buffer.mr->addr) +
                  (segment.address - buffer.recorded_start),
          .length = segment.length,
          .lkey = remote ? buffer.mr->rkey : buffer.mr->lkey};
}

std::vector<ibv_sge> SegmentsOf(const trace::Segments& segments, const Step& step) {
  std::vector<ibv_sge> list;
  list.reserve(step.local_keys.size());
  for (size_t i = 0; i < step.local_keys.size(); ++i) {
    list.push_back(Translate(segments[i], step.local_keys[i], false));
  }
  return list;
}

int MaskOf(uint32_t type, ibv_qp_state from, ibv_qp_state to) {
  const bool reliable = type == IBV_QPT_RC;
  const bool datagram = type == IBV_QPT_UD;
  if (to == IBV_QPS_INIT)
    return IBV_QP_PKEY_INDEX | IBV_QP_PORT | (datagram ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
  if (to == IBV_QPS_RTR) {
    return (datagram ? IBV_QP_QKEY
                     : IBV_QP_ACCESS_FLAGS | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                           IBV_QP_RQ_PSN) |
           (reliable ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0);
  }
  if (to != IBV_QPS_RTS || from != IBV_QPS_RTR) return 0;
  return IBV_QP_SQ_PSN | (datagram ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS) |
         (reliable ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC
                   : 0);
}

// RoCEv2 over IPv4 is the likeliest to work.
int Preference(const ibv_gid_entry& entry) {
  return (entry.gid_type != IBV_GID_TYPE_ROCE_V1 ? 2 : 0) +
         (std::bit_cast<IpAddress>(entry.gid).is_ipv4() ? 1 : 0);
}

}  // namespace

// Every request is signalled, which shows when the trace's unsignalled ones are done. Those that
// don't fit in the device's queue wait here.
struct HardwareTarget::Qp final : Resource {
  struct Request {
    ibv_send_wr verbs{};  // With the trace's id.
    std::vector<ibv_sge> segments;
    std::shared_ptr<ibv_ah> ah;
    bool signalled = false;
  };

  Qp(HardwareTarget& owner, const NodePtr& own_node)
      : target(owner), node(own_node), progress(own_node->progress) {}
  ~Qp() override {
    if (verbs) target.qps_.erase(number);
    target.RetireAll(*this);
  }
  Qp(const Qp&) = delete;
  Qp& operator=(const Qp&) = delete;

  HardwareTarget& target;
  NodePtr::weak_type node;
  ProgressPtr progress;
  std::deque<Request> requests;
  size_t given = 0;  // Of those, to the device.
  ibv_qp_cap capacities{};
  std::shared_ptr<ibv_qp> verbs;
};

absl::StatusOr<std::unique_ptr<HardwareTarget>> HardwareTarget::Open() {
  auto target = std::make_unique<HardwareTarget>();
  int count = 0;
  const std::shared_ptr<ibv_device*> devices(ibv_get_device_list(&count), [](ibv_device** list) {
    if (list != nullptr) ibv_free_device_list(list);
  });
  absl::Status obstacle = absl::NotFoundError("this machine has no RDMA device");
  for (ibv_device* const device : std::span(devices.get(), devices ? count : 0)) {
    const auto context = Own(ibv_open_device(device), ibv_close_device, "ibv_open_device");
    target->context_ = context.value_or(nullptr);
    obstacle = context.ok() ? target->FindPort() : context.status();
    if (obstacle.ok()) obstacle = target->Prepare();
    if (obstacle.ok()) return target;
  }
  return absl::NotFoundError(absl::StrCat("--backend hardware: ", obstacle.message()));
}

absl::Status HardwareTarget::FindPort() {
  FAUXNIC_RETURN_IF_ERROR(Check(ibv_query_device(context_.get(), &device_), "ibv_query_device"));
  for (port_number_ = 1; port_number_ <= device_.phys_port_cnt; ++port_number_) {
    if (ibv_query_port(context_.get(), port_number_, &port_) != 0 || port_.state != IBV_PORT_ACTIVE)
      continue;
    int best = -1;
    for (int index = 0; index < port_.gid_tbl_len; ++index) {
      ibv_gid_entry entry{};
      if (ibv_query_gid_ex(context_.get(), port_number_, index, &entry, 0) != 0 ||
          Preference(entry) <= best)
        continue;
      best = Preference(gid_ = entry);
    }
    if (best >= 0) return absl::OkStatus();
  }
  return absl::NotFoundError(name() + " has no active port");
}

absl::Status HardwareTarget::Prepare() {
  const int depth = std::min<int>(device_.max_cqe, kLargestCq);
  FAUXNIC_ASSIGN_OR_RETURN(cq_, Own(ibv_create_cq(context_.get(), depth, nullptr, nullptr, 0),
                                    ibv_destroy_cq, "ibv_create_cq", context_));
  FAUXNIC_ASSIGN_OR_RETURN(
      spare_pd_, Own(ibv_alloc_pd(context_.get()), ibv_dealloc_pd, "ibv_alloc_pd", context_));
  ibv_qp_init_attr attributes{};
  attributes.send_cq = attributes.recv_cq = cq_.get();
  attributes.cap = {1, 1, 1, 1, 0};
  attributes.qp_type = IBV_QPT_RC;
  FAUXNIC_ASSIGN_OR_RETURN(deaf_qp_, Own(ibv_create_qp(spare_pd_.get(), &attributes),
                                         ibv_destroy_qp, "ibv_create_qp", spare_pd_, cq_));
  return absl::OkStatus();
}

ibv_ah_attr HardwareTarget::OwnAddress(const trace::Destination& recorded) const {
  ibv_ah_attr address{};
  address.grh = {.dgid = gid_.gid,
                 .flow_label = recorded.flow_label,
                 .sgid_index = static_cast<uint8_t>(gid_.gid_index),
                 .hop_limit = 1,
                 .traffic_class = recorded.traffic_class};
  address.dlid = port_.lid;
  address.is_global = 1;
  address.port_num = port_number_;
  return address;
}

uint32_t HardwareTarget::NumberOf(const Peer& peer) const {
  return peer.qp && peer.qp->resource ? peer.qp->resource->number : deaf_qp_->qp_num;
}

absl::Status HardwareTarget::Call(const Step& step) {
  return std::visit([&](const auto& line) { return this->Do(line, step); }, step.record.body);
}

absl::Status HardwareTarget::Do(const trace::AllocPd& line, const Step& step) {
  auto pd = ObjectOf<ibv_pd>(step.Use(line.protecting));
  if (!pd) {
    FAUXNIC_ASSIGN_OR_RETURN(
        pd, Own(ibv_alloc_pd(context_.get()), ibv_dealloc_pd, "ibv_alloc_pd", context_));
  }
  step.subject->resource = std::make_shared<Held<ibv_pd>>(pd);
  return absl::OkStatus();
}

absl::Status HardwareTarget::Do(const trace::RegMr& line, const Step& step) {
  return Register(line, step);
}

absl::Status HardwareTarget::Do(const trace::ReregMr& line, const Step& step) {
  return Register(line, step);
}

absl::Status HardwareTarget::Do(const trace::CreateSrq& line, const Step& step) const {
  const auto pd = ObjectOf<ibv_pd>(step.Use(line.pd));
  ibv_srq_init_attr attributes = {
      .srq_context = nullptr,
      .attr = {.max_wr = std::min<uint32_t>(line.max_wr, device_.max_srq_wr),
               .max_sge = std::min<uint32_t>(line.max_sge, device_.max_srq_sge),
               .srq_limit = 0}};
  FAUXNIC_ASSIGN_OR_RETURN(const auto srq, Own(ibv_create_srq(pd.get(), &attributes),
                                               ibv_destroy_srq, "ibv_create_srq", pd));
  step.subject->resource = std::make_shared<Held<ibv_srq>>(srq);
  return absl::OkStatus();
}

absl::Status HardwareTarget::Do(const trace::CreateQp& line, const Step& step) {
  const auto pd = ObjectOf<ibv_pd>(step.Use(line.pd));
  const auto srq = ObjectOf<ibv_srq>(step.Use(line.srq));
  const auto within = [](uint32_t asked, int most) { return std::clamp<uint32_t>(asked, 1, most); };
  ibv_qp_init_attr attributes{};
  attributes.send_cq = attributes.recv_cq = cq_.get();
  attributes.srq = srq.get();
  attributes.cap = {.max_send_wr = within(line.max_send_wr, device_.max_qp_wr),
                    .max_recv_wr = srq ? 0 : within(line.max_recv_wr, device_.max_qp_wr),
                    .max_send_sge = within(line.max_send_sge, device_.max_sge),
                    .max_recv_sge = srq ? 0 : within(line.max_recv_sge, device_.max_sge),
                    .max_inline_data = std::min<uint32_t>(line.max_inline_data, kZeros.size())};
  attributes.qp_type = static_cast<ibv_qp_type>(line.type);
  attributes.sq_sig_all = 1;
  const auto qp = std::make_shared<Qp>(*this, step.subject);
  FAUXNIC_ASSIGN_OR_RETURN(qp->verbs, Own(ibv_create_qp(pd.get(), &attributes), ibv_destroy_qp,
                                          "ibv_create_qp", pd, srq, cq_));
  qp->capacities = attributes.cap;
  qp->number = qp->verbs->qp_num;
  qps_[qp->number] = qp.get();
  step.subject->resource = qp;
  return absl::OkStatus();
}

absl::Status HardwareTarget::Do(const trace::CreateAh& line, const Step& step) const {
  const auto pd = ObjectOf<ibv_pd>(step.Use(line.pd));
  ibv_ah_attr address = OwnAddress(line);
  FAUXNIC_ASSIGN_OR_RETURN(
      const auto ah, Own(ibv_create_ah(pd.get(), &address), ibv_destroy_ah, "ibv_create_ah", pd));
  step.subject->resource = std::make_shared<Held<ibv_ah>>(ah);
  return absl::OkStatus();
}

absl::Status HardwareTarget::Do(const trace::ModifyQp& line, const Step& step) {
  auto& qp = static_cast<Qp&>(*step.subject->resource);
  ibv_qp_attr now{};
  ibv_qp_init_attr ignored{};
  FAUXNIC_RETURN_IF_ERROR(
      Check(ibv_query_qp(qp.verbs.get(), &now, IBV_QP_STATE, &ignored), "ibv_query_qp"));
  for (const ibv_qp_state next : MovesBetween(now.qp_state, line.state.value_or(now.qp_state))) {
    FAUXNIC_RETURN_IF_ERROR(Move(step, qp, std::exchange(now.qp_state, next), next));
  }
  if (line.state == IBV_QPS_RESET) RetireAll(qp);
  if (!line.rate_limit) return absl::OkStatus();
  // A limit changes only times, so a device without them can still replay.
  ibv_qp_rate_limit_attr limit{};
  limit.rate_limit = *line.rate_limit;
  limit.max_burst_sz = line.max_burst_sz.value_or(0);
  ibv_modify_qp_rate_limit(qp.verbs.get(), &limit);
  return absl::OkStatus();
}

absl::Status HardwareTarget::Move(const Step& step, Qp& qp, ibv_qp_state from,
                                  ibv_qp_state to) const {
  const trace::ModifyQp& recorded = step.details->attributes;
  const int depth = std::min({device_.max_qp_rd_atom, device_.max_qp_init_rd_atom, UINT8_MAX});
  const ConnectionSettings settings = SettingsOf(
      recorded, {.mtu = 128U << port_.active_mtu, .read_depth = static_cast<uint8_t>(depth)});
  ibv_qp_attr attributes{};
  attributes.qp_state = to;
  attributes.path_mtu = static_cast<ibv_mtu>(std::countr_zero(settings.mtu / 128));
  attributes.qkey = settings.queue_key;
  attributes.rq_psn = settings.first_receive_psn;
  attributes.sq_psn = settings.first_send_psn;
  attributes.dest_qp_num = NumberOf(step.peer);
  attributes.qp_access_flags = settings.remote_rights.bits;
  attributes.ah_attr = OwnAddress(recorded);
  attributes.max_rd_atomic = settings.max_reads_out;
  attributes.max_dest_rd_atomic = settings.max_reads_in;
  attributes.min_rnr_timer = settings.min_rnr_timer;
  attributes.port_num = port_number_;
  attributes.timeout = settings.timeout;
  attributes.retry_cnt = settings.retry_count;
  attributes.rnr_retry = settings.rnr_retry;
  const int mask = IBV_QP_STATE | MaskOf(qp.verbs->qp_type, from, to);
  return Check(ibv_modify_qp(qp.verbs.get(), &attributes, mask), "ibv_modify_qp");
}

absl::Status HardwareTarget::PostReceive(const Step& step) {
  const auto& line = std::get<trace::PostRecv>(step.record.body);
  std::vector<ibv_sge> segments = SegmentsOf(line.segments, step);
  ibv_recv_wr request = {.wr_id = ++receives_posted_,
                         .next = nullptr,
                         .sg_list = segments.data(),
                         .num_sge = static_cast<int>(segments.size())};
  receive_ids_[request.wr_id] = line.wr_id;
  ibv_recv_wr* bad = nullptr;
  if (line.srq != trace::kNoHandle) {
    return Check(ibv_post_srq_recv(ObjectOf<ibv_srq>(step.subject.get()).get(), &request, &bad),
                 "ibv_post_srq_recv");
  }
  return Check(ibv_post_recv(static_cast<Qp&>(*step.subject->resource).verbs.get(), &request, &bad),
               "ibv_post_recv");
}

absl::Status HardwareTarget::PostSend(const Step& step) {
  const auto& line = std::get<trace::PostSend>(step.record.body);
  auto& qp = static_cast<Qp&>(*step.subject->resource);
  Qp::Request request = {.segments = SegmentsOf(line.segments, step),
                         .ah = ObjectOf<ibv_ah>(step.helper.get()),
                         .signalled = IsSignalled(line, *step.subject->object)};
  ibv_send_wr& verbs = request.verbs;
  verbs.wr_id = line.wr_id;
  verbs.opcode = static_cast<ibv_wr_opcode>(line.opcode);
  verbs.send_flags = line.flags & (IBV_SEND_FENCE | IBV_SEND_SOLICITED);
  verbs.imm_data = htobe32(line.immediate);
  if (const uint64_t length = trace::LengthOf(line.segments);
      request.segments.empty() && length > 0) {
    if (length > std::min<uint64_t>(qp.capacities.max_inline_data, kZeros.size())) {
      return absl::InvalidArgumentError("that is more inline data than the device takes");
    }
    verbs.send_flags |= IBV_SEND_INLINE;
    request.segments = {
        {reinterpret_cast<uint64_t>(kZeros.data()), static_cast<uint32_t>(length), 0}};
  }
  const ibv_sge remote = Translate({.address = line.remote_address}, step.remote_key, true);
  if (line.opcode == IBV_WR_LOCAL_INV || line.opcode == IBV_WR_SEND_WITH_INV) {
    verbs.invalidate_rkey = remote.lkey;
  }
  if (qp.verbs->qp_type == IBV_QPT_UD) {
    if (!request.ah) return absl::NotFoundError("its address handle has been destroyed");
    verbs.wr.ud = {
        .ah = request.ah.get(), .remote_qpn = NumberOf(step.peer), .remote_qkey = line.remote_qkey};
  } else if (line.opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
             line.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
    verbs.wr.atomic = {remote.addr, line.compare_add, line.swap, remote.lkey};
  } else {
    verbs.wr.rdma = {remote.addr, remote.lkey};
  }
  qp.requests.push_back(std::move(request));
  return Feed(qp);
}

absl::Status HardwareTarget::Feed(Qp& qp) {
  for (; qp.given < std::min<size_t>(qp.requests.size(), qp.capacities.max_send_wr); ++qp.given) {
    Qp::Request& request = qp.requests[qp.given];
    ibv_send_wr verbs = request.verbs;
    verbs.wr_id = kSendId;
    verbs.sg_list = request.segments.data();
    verbs.num_sge = static_cast<int>(request.segments.size());
    ibv_send_wr* bad = nullptr;
    FAUXNIC_RETURN_IF_ERROR(Check(ibv_post_send(qp.verbs.get(), &verbs, &bad), "ibv_post_send"));
  }
  return absl::OkStatus();
}

void HardwareTarget::RetireAll(Qp& qp) {
  qp.progress->retired += qp.requests.size();
  qp.requests.clear();
  qp.given = 0;
  listener().OnProgress(*qp.progress);
}

absl::StatusOr<bool> HardwareTarget::Poll() {
  std::array<ibv_wc, 64> completions;
  const int count = ibv_poll_cq(cq_.get(), completions.size(), completions.data());
  if (count < 0) return absl::UnavailableError("ibv_poll_cq failed");
  for (const ibv_wc& completion : std::span(completions).first(count)) {
    FAUXNIC_RETURN_IF_ERROR(Deliver(completion));
  }
  return count > 0;
}

absl::Status HardwareTarget::Deliver(const ibv_wc& completion) {
  const bool receive = completion.wr_id != kSendId;
  const auto id = receive_ids_.extract(completion.wr_id);
  const auto found = qps_.find(completion.qp_num);
  if (found == qps_.end() || (receive ? id.empty() : found->second->given == 0))
    return absl::OkStatus();
  Qp& qp = *found->second;
  const bool succeeded = completion.status == IBV_WC_SUCCESS;
  Arrived arrived;
  trace::Completion& line = arrived.completion;
  line.wr_id = receive ? id.mapped() : qp.requests.front().verbs.wr_id;
  line.status = completion.status;
  line.vendor_err = succeeded ? 0 : completion.vendor_err;
  if (succeeded) line.opcode = completion.opcode;
  if (succeeded && receive) {
    line.byte_len = completion.byte_len;
    if ((completion.wc_flags & IBV_WC_WITH_IMM) != 0) line.immediate = be32toh(completion.imm_data);
    if (qp.verbs->qp_type == IBV_QPT_UD) line.src_qp = completion.src_qp;
  }
  if (receive || !succeeded || qp.requests.front().signalled) {
    listener().OnCompletion(*qp.node.lock(), receive, arrived);
  }
  if (receive) return absl::OkStatus();
  qp.requests.pop_front();
  --qp.given;
  ++qp.progress->retired;
  listener().OnProgress(*qp.progress);
  return Feed(qp);
}

}  // namespace fauxnic::replay
