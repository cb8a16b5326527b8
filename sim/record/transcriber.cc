#include "sim/record/transcriber.h"

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <utility>
#include <vector>

namespace fauxnic {
namespace {

namespace entry = recorder::entry;
using recorder::Address;
using trace::Handle;
using trace::kNoHandle;

static_assert(recorder::kMaxSegments == trace::kMaxSegments);
static_assert(recorder::kMaxPayload == trace::kMaxPayloadKept);

// No object has it, so the census refuses its line.
constexpr Handle kUnknown = UINT64_MAX;

template <size_t Size>
std::string TextOf(const std::array<char, Size>& text) {
  return {text.begin(), std::ranges::find(text, '\0')};
}

IpAddress AddressOf(const ibv_gid& gid) {
  IpAddress address;
  std::ranges::copy(gid.raw, address.bytes.begin());
  return address;
}

// A program may put any number in a field whose type is an enumeration.
uint32_t NumberIn(const auto& enumeration) {
  uint32_t number = 0;
  std::memcpy(&number, &enumeration, sizeof(number));
  return number;
}

trace::Destination DestinationOf(const ibv_ah_attr& attributes) {
  trace::Destination destination = {.dlid = attributes.dlid, .sl = attributes.sl};
  if (attributes.is_global == 0) return destination;
  destination.dgid = AddressOf(attributes.grh.dgid);
  destination.sgid_index = attributes.grh.sgid_index;
  destination.traffic_class = attributes.grh.traffic_class;
  destination.flow_label = attributes.grh.flow_label;
  destination.hop_limit = attributes.grh.hop_limit;
  return destination;
}

std::optional<uint64_t> UnlessZero(uint64_t value) {
  return value != 0 ? std::optional(value) : std::nullopt;
}

void SetRange(trace::Registration& region, const entry::RegMr& in) {
  region.address = in.address;
  region.length = in.length;
  region.iova = in.iova != in.address ? std::optional(in.iova) : std::nullopt;
}

void SetKeys(trace::Registration& region, const entry::RegMr& in) {
  region.lkey = in.lkey;
  region.rkey = in.rkey != in.lkey ? std::optional(in.rkey) : std::nullopt;
}

}  // namespace

// Of one entry. Each Fill makes the record's body, and returns false if there is to be no line.
class Transcriber::Translation {
 public:
  Translation(Transcriber& owner, Process& process, const recorder::Head& head,
              std::span<const std::byte> body, trace::Record& record)
      : owner_(owner), process_(process), head_(head), rest_(body), record_(record) {}

  bool Translate() {
    bool wanted = false;
    malformed_ |= !entry::All::Visit(head_.kind, [&]<typename Entry>(std::type_identity<Entry>) {
      const auto in = Read<Entry>();
      wanted = !malformed_ && this->Fill(in);
      return true;
    });
    return wanted && !malformed_;
  }

  bool malformed() const { return malformed_; }

  // Once the line is known to be sound.
  void UpdateHandles() {
    if (record_.error != 0) return;
    if (made_ != 0) process_.handles[made_] = ++owner_.last_handle_;
    if (destroyed_ == 0) return;
    process_.handles.erase(destroyed_);
    if (!destroys_context_) return;
    absl::erase_if(process_.handles,
                   [&](const auto& known) { return !owner_.census_.Find(known.second); });
  }

 private:
  template <typename T>
  T Read() {
    T value{};
    const std::span bytes = ReadBytes(sizeof(T));
    if (!bytes.empty()) std::memcpy(&value, bytes.data(), sizeof(T));
    return value;
  }

  std::span<const std::byte> ReadBytes(size_t size) {
    malformed_ |= size > rest_.size();
    if (malformed_) return {};
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }

  trace::Segments ReadSegments(uint32_t count) {
    malformed_ |= count > trace::kMaxSegments;
    trace::Segments segments;
    while (!malformed_ && segments.size() < count) {
      const auto segment = Read<ibv_sge>();
      segments.push_back({segment.addr, segment.length, segment.lkey});
    }
    return segments;
  }

  Handle Make(Address object) {
    if (record_.error != 0) return kNoHandle;
    made_ = object;
    malformed_ |= object == 0;
    return owner_.last_handle_ + 1;
  }
  Handle IfKnown(Address object) const {
    const auto found = process_.handles.find(object);
    return found != process_.handles.end() ? found->second : kNoHandle;
  }
  Handle Use(Address object) const {
    const Handle handle = IfKnown(object);
    return handle != kNoHandle ? handle : kUnknown;
  }
  Handle MayUse(Address object) const { return object != 0 ? Use(object) : kNoHandle; }

  trace::ObjectPtr Find(Address object) const { return owner_.census_.Find(IfKnown(object)); }
  trace::ObjectPtr FindQp(const trace::Destination& where, uint32_t qpn) const {
    // No device has both.
    trace::ObjectPtr qp = owner_.census_.FindQp(where, qpn);
    if (!qp) qp = owner_.census_.FindJetty(where, qpn);
    return qp && !qp->destroyed ? qp : nullptr;
  }

  template <typename Line>
  bool Set(Line line) {
    record_.body = std::move(line);
    return true;
  }

  static bool Fill(const entry::Padding& /*in*/) { return false; }

  bool Fill(const entry::Open& in) {
    if (IfKnown(in.context) != kNoHandle) return false;
    trace::Open line = {.id = Make(in.context),
                        .device = TextOf(in.device),
                        .lid = in.lid,
                        .program = TextOf(in.program)};
    malformed_ |= in.gid_count > recorder::kMaxGids;
    while (!malformed_ && line.gids.size() < in.gid_count) {
      line.gids.push_back(AddressOf(Read<ibv_gid>()));
    }
    return Set(std::move(line));
  }

  // A trace loses nothing with the end of an object that it never had.
  bool Fill(const entry::Destroy& in) {
    const trace::ObjectPtr object = Find(in.object);
    if (!object) return false;
    destroyed_ = in.object;
    destroys_context_ = object->kind == trace::Kind::kContext;
    return Set(trace::Destroy{.id = Use(in.object)});
  }

  bool Fill(const entry::AllocPd& in) {
    return Set(trace::AllocPd{
        .id = Make(in.pd), .context = Use(in.context), .protecting = MayUse(in.protecting)});
  }

  bool Fill(const entry::OpenXrcd& in) {
    return Set(trace::OpenXrcd{.id = Make(in.xrcd), .context = Use(in.context), .inode = in.inode});
  }

  bool Fill(const entry::RegMr& in) {
    trace::RegMr line;
    line.id = Make(in.mr);
    line.pd = Use(in.pd);
    line.access = in.access;
    line.on_device = in.on_device != 0;
    if (in.has_token != 0) line.token = in.token;
    SetRange(line, in);
    SetKeys(line, in);
    return Set(line);
  }

  bool Fill(const entry::ReregMr& in) {
    trace::ReregMr line;
    line.mr = Use(in.asked.mr);
    if (const trace::ObjectPtr mr = Find(in.asked.mr); mr && mr->kind == trace::Kind::kMr) {
      static_cast<trace::Registration&>(line) = mr->made<trace::RegMr>();
    }
    if ((in.flags & IBV_REREG_MR_CHANGE_PD) != 0) line.pd = Use(in.asked.pd);
    if ((in.flags & IBV_REREG_MR_CHANGE_TRANSLATION) != 0) SetRange(line, in.asked);
    if ((in.flags & IBV_REREG_MR_CHANGE_ACCESS) != 0) line.access = in.asked.access;
    SetKeys(line, in.asked);
    return Set(line);
  }

  bool Fill(const entry::AllocMw& in) {
    return Set(trace::AllocMw{.id = Make(in.mw),
                              .pd = Use(in.pd),
                              .type = static_cast<uint8_t>(in.type),
                              .rkey = in.rkey});
  }

  bool Fill(const entry::CreateCq& in) {
    return Set(trace::CreateCq{.id = Make(in.cq), .context = Use(in.context), .cqe = in.cqe});
  }

  bool Fill(const entry::ResizeCq& in) {
    return Set(trace::ResizeCq{.cq = Use(in.cq), .cqe = in.cqe});
  }

  bool Fill(const entry::CreateSrq& in) {
    return Set(trace::CreateSrq{.id = Make(in.srq),
                                .pd = Use(in.pd),
                                .max_wr = in.max_wr,
                                .max_sge = in.max_sge,
                                .xrcd = MayUse(in.xrcd),
                                .cq = MayUse(in.cq),
                                .srqn = in.srqn});
  }

  bool Fill(const entry::ModifySrq& in) {
    trace::ModifySrq line = {.srq = Use(in.srq)};
    if ((in.mask & IBV_SRQ_LIMIT) != 0) line.srq_limit = in.attributes.srq_limit;
    if ((in.mask & IBV_SRQ_MAX_WR) != 0) line.max_wr = in.attributes.max_wr;
    return Set(line);
  }

  bool Fill(const entry::CreateQp& in) {
    return Set(trace::CreateQp{.id = Make(in.qp),
                               .type = in.type,
                               .qpn = in.qpn,
                               .pd = MayUse(in.pd),
                               .xrcd = MayUse(in.xrcd),
                               .send_cq = MayUse(in.send_cq),
                               .recv_cq = MayUse(in.recv_cq),
                               .srq = MayUse(in.srq),
                               .max_send_wr = in.capacities.max_send_wr,
                               .max_recv_wr = in.capacities.max_recv_wr,
                               .max_send_sge = in.capacities.max_send_sge,
                               .max_recv_sge = in.capacities.max_recv_sge,
                               .max_inline_data = in.capacities.max_inline_data,
                               .sq_sig_all = in.sq_sig_all != 0,
                               .traits = in.jetty.traits,
                               .priority = static_cast<uint8_t>(in.jetty.priority),
                               .max_msg_sz = UnlessZero(in.jetty.max_msg_sz),
                               .max_rdma_size = UnlessZero(in.jetty.max_rdma_size)});
  }

  bool Fill(const entry::OpenQp& in) {
    return Set(trace::OpenQp{.id = Make(in.qp), .xrcd = Use(in.xrcd), .qpn = in.qpn});
  }

  bool Fill(const entry::CreateAh& in) {
    return Set(trace::CreateAh{DestinationOf(in.attributes), Make(in.ah), Use(in.pd)});
  }

  bool Fill(const entry::ModifyQp& in) {
    const ibv_qp_attr& asked = in.attributes;
    const auto has = [&](uint32_t bit) { return (in.mask & bit) != 0; };
    trace::ModifyQp line = {has(IBV_QP_AV) ? DestinationOf(asked.ah_attr) : trace::Destination(),
                            Use(in.qp)};
    const uint32_t mtu = NumberIn(asked.path_mtu);
    if (has(IBV_QP_STATE)) line.state = NumberIn(asked.qp_state);
    if (has(IBV_QP_DEST_QPN)) line.dest_qpn = asked.dest_qp_num;
    if (has(IBV_QP_PORT)) line.port = asked.port_num;
    if (has(IBV_QP_ACCESS_FLAGS)) line.access = asked.qp_access_flags;
    if (has(IBV_QP_QKEY)) line.qkey = asked.qkey;
    if (has(IBV_QP_PATH_MTU)) line.mtu = mtu >= IBV_MTU_256 && mtu <= IBV_MTU_4096 ? 128 << mtu : 0;
    if (has(IBV_QP_RQ_PSN)) line.rq_psn = asked.rq_psn;
    if (has(IBV_QP_SQ_PSN)) line.sq_psn = asked.sq_psn;
    if (has(IBV_QP_TIMEOUT)) line.timeout = asked.timeout;
    if (has(IBV_QP_RETRY_CNT)) line.retry_cnt = asked.retry_cnt;
    if (has(IBV_QP_RNR_RETRY)) line.rnr_retry = asked.rnr_retry;
    if (has(IBV_QP_MIN_RNR_TIMER)) line.min_rnr_timer = asked.min_rnr_timer;
    if (has(IBV_QP_MAX_QP_RD_ATOMIC)) line.max_rd_atomic = asked.max_rd_atomic;
    if (has(IBV_QP_MAX_DEST_RD_ATOMIC)) line.max_dest_rd_atomic = asked.max_dest_rd_atomic;
    if (has(IBV_QP_RATE_LIMIT)) line.rate_limit = asked.rate_limit;
    if (in.max_burst_sz != 0) line.max_burst_sz = in.max_burst_sz;
    return Set(line);
  }

  bool Fill(const entry::Multicast& in) {
    const trace::AttachMcast line = {.qp = Use(in.qp), .gid = AddressOf(in.group)};
    return in.attaches != 0 ? Set(line) : Set(trace::DetachMcast{line});
  }

  bool Fill(const entry::PostSend& in) {
    trace::PostSend line = {.qp = Use(in.qp),
                            .wr_id = in.wr_id,
                            .opcode = in.opcode,
                            .flags = in.flags,
                            .segments = ReadSegments(in.segment_count),
                            .remote_address = in.remote_address,
                            .rkey = in.rkey,
                            .more = head_.more != 0,
                            .immediate = in.immediate,
                            .compare_add = in.compare_add,
                            .swap = in.swap,
                            .ah = record_.error != 0 ? IfKnown(in.ah) : MayUse(in.ah),
                            .remote_qpn = in.remote_qpn,
                            .remote_qkey = in.remote_qkey,
                            .remote_srqn = in.remote_srqn,
                            .mw_access = in.mw_access};
    malformed_ |= in.payload_size > trace::kMaxPayloadKept;
    const std::span payload = ReadBytes(in.payload_size);
    if (!payload.empty() && NamesItsOwnMemory(line))
      line.data.assign(payload.begin(), payload.end());
    return Set(std::move(line));
  }

  // If a region has addresses of its own, what the recorder found at them is something else.
  bool NamesItsOwnMemory(const trace::PostSend& line) const {
    if ((line.flags & IBV_SEND_INLINE) != 0) return true;
    const trace::ObjectPtr qp = owner_.census_.Find(line.qp);
    return qp && std::ranges::all_of(line.segments, [&](const Segment& segment) {
             const trace::ObjectPtr mr = owner_.census_.FindLocalKey(qp->host, segment.key);
             return mr && mr->made<trace::RegMr>().start() == mr->made<trace::RegMr>().address &&
                    !mr->made<trace::RegMr>().on_device;
           });
  }

  bool Fill(const entry::PostRecv& in) {
    return Set(trace::PostRecv{.qp = in.shared != 0 ? kNoHandle : Use(in.queue),
                               .srq = in.shared != 0 ? Use(in.queue) : kNoHandle,
                               .wr_id = in.wr_id,
                               .segments = ReadSegments(in.segment_count)});
  }

  // It is another process's if it receives XRC.
  trace::ObjectPtr QpBehind(const entry::Completion& in) const {
    const trace::ObjectPtr cq = Find(in.cq);
    if (!cq) return nullptr;
    const trace::ObjectPtr context = owner_.census_.Find(cq->context);
    const std::vector<IpAddress>& gids = owner_.census_.hosts()[cq->host].gids;
    const trace::ObjectPtr qp = FindQp({.dgid = gids.empty() ? IpAddress() : gids.front(),
                                        .dlid = context->made<trace::Open>().lid},
                                       in.qpn);
    return qp && (qp->context == cq->context || qp->type == IBV_QPT_XRC_RECV) ? qp : nullptr;
  }

  bool Fill(const entry::Completion& in) {
    const trace::ObjectPtr qp = QpBehind(in);
    trace::Completion line = {
        .qp = qp ? qp->id : kNoHandle, .cq = Use(in.cq), .wr_id = in.wr_id, .status = in.status};
    if (in.waited_ns > 0) line.waited = std::min(in.waited_ns, record_.time / 1ns) * 1ns;
    const bool of_receive = (in.opcode & IBV_WC_RECV) != 0;
    if (in.tells_only_side != 0 ? of_receive : in.status == IBV_WC_SUCCESS) line.opcode = in.opcode;
    if (in.status != IBV_WC_SUCCESS) {
      line.vendor_err = in.vendor_err;
      return Set(line);
    }
    if (!of_receive) return Set(line);
    line.byte_len = in.byte_len;
    if ((in.flags & IBV_WC_WITH_IMM) != 0) line.immediate = in.immediate;
    if (qp && qp->is_connectionless()) line.src_qp = in.src_qp;
    return Set(line);
  }

  bool Fill(const entry::ArmCq& in) {
    return Set(trace::ArmCq{.cq = Use(in.cq), .solicited_only = in.solicited_only != 0});
  }

  // An object's destruction waits for its events, but has the earlier line.
  bool Fill(const entry::CqEvent& in) {
    return IfKnown(in.cq) != kNoHandle && Set(trace::CqEvent{.cq = Use(in.cq)});
  }

  bool Fill(const entry::AsyncEvent& in) {
    return Set(trace::AsyncEvent{.event = in.event, .id = IfKnown(in.object)});
  }

  bool Fill(const entry::CmEvent& in) {
    return Set(trace::CmEvent{.event = in.event, .status = in.status, .qp = IfKnown(in.qp)});
  }

  // The fabric is this very program, and so can be trusted with the line's own layout.
  bool Fill(const entry::Model& in) {
    static_assert(std::is_trivially_copyable_v<trace::ModelEvent>);
    malformed_ |= !process_.is_fabric;
    auto line = Read<trace::ModelEvent>();
    const trace::ObjectPtr qp = FindQp({.dgid = Ipv4AddressOf(in.host)}, in.qpn);
    if (!qp || line.request >= qp->sends_posted) return false;
    line.qp = qp->id;
    record_.process = qp->origin.process;
    return Set(line);
  }

  Transcriber& owner_;
  Process& process_;
  const recorder::Head& head_;
  std::span<const std::byte> rest_;
  trace::Record& record_;
  Address made_ = 0;
  Address destroyed_ = 0;
  bool destroys_context_ = false;
  bool malformed_ = false;
};

bool Transcriber::Transcribe(Thread& thread, Time time, const recorder::Head& head,
                             std::span<const std::byte> body) {
  trace::Record record = {.time = time, .error = head.error};
  Translation translation(*this, thread.process, head, body, record);
  if (translation.Translate() && Write(thread, record)) translation.UpdateHandles();
  return !translation.malformed();
}

void Transcriber::End(Process& process, Time time) {
  std::vector<Handle> contexts;
  for (const auto& [address, handle] : process.handles) {
    if (census_.Find(handle)->kind == trace::Kind::kContext) contexts.push_back(handle);
  }
  std::ranges::sort(contexts);
  Thread last = {.process = process, .number = process.latest_thread};
  for (const Handle context : contexts) {
    trace::Record record = {.time = time, .body = trace::Destroy{.id = context, .exit = true}};
    Write(last, record);
  }
}

bool Transcriber::Write(Thread& thread, trace::Record& record) {
  Process& process = thread.process;
  if (!process.is_fabric) {
    record.process = process.number.value_or(processes_);
    record.thread = thread.number.value_or(process.threads);
  }
  if (!census_.Apply(record).ok()) {
    if (left_out_++ == 0) first_left_out_ = record.op();
    return false;
  }
  if (!process.is_fabric) {
    if (!process.number) process.number = processes_++;
    if (!thread.number) thread.number = process.threads++;
    process.latest_thread = record.thread;
  }
  sink_.Write(record);
  return true;
}

}  // namespace fauxnic
