// Work requests, through both the classic and the ibv_wr_* calls.

#include <endian.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "verbs_shim/hook/library_layout.h"
#include "verbs_shim/hook/registry.h"
#include "verbs_shim/recorder/journal.h"
#include "verbs_shim/recorder/provider.h"
#include "verbs_shim/recorder/requests.h"

namespace fauxnic::recorder {
namespace {

// Addresses that stand for a QP's two queues.
const void* SendQueueOf(const ibv_qp* qp) { return static_cast<const void*>(&qp->send_cq); }
const void* ReceiveQueueOf(const ibv_qp* qp) { return static_cast<const void*>(&qp->recv_cq); }

Segments SegmentsOf(const ibv_sge* first, int64_t count) {
  if (first == nullptr || count < 0) return {};
  return {first, std::min<size_t>(count, kMaxSegments)};
}

entry::PostSend Request(const void* qp, uint32_t opcode, uint64_t id, uint32_t flags) {
  entry::PostSend request{};
  request.qp = AddressOf(qp);
  request.opcode = opcode;
  request.wr_id = id;
  request.flags = flags;
  return request;
}

void SetRemote(entry::PostSend& request, uint32_t key, uint64_t address) {
  request.rkey = key;
  request.remote_address = address;
}

void SetDatagramAddress(entry::PostSend& request, const ibv_ah* ah, uint32_t qp, uint32_t key) {
  request.ah = AddressOf(ah);
  request.remote_qpn = qp;
  request.remote_qkey = key;
}

// Returns the window's range.
ibv_sge SetBinding(entry::PostSend& request, uint32_t key, const ibv_mw_bind_info& target) {
  request.rkey = key;
  request.mw_access = target.mw_access_flags;
  return {.addr = target.addr,
          .length = static_cast<uint32_t>(std::min<uint64_t>(target.length, UINT32_MAX)),
          .lkey = target.mr != nullptr ? target.mr->lkey : 0};
}

void AddClassicSend(Intent& intent, const ibv_qp* qp, const ibv_send_wr& wr) {
  entry::PostSend request = Request(qp, wr.opcode, wr.wr_id, wr.send_flags);
  Segments segments = SegmentsOf(wr.sg_list, wr.num_sge);
  ibv_sge window{};
  switch (wr.opcode) {
    case IBV_WR_SEND_WITH_IMM: request.immediate = be32toh(wr.imm_data); break;
    case IBV_WR_RDMA_WRITE_WITH_IMM: request.immediate = be32toh(wr.imm_data); [[fallthrough]];
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_READ:
    case IBV_WR_ATOMIC_WRITE: SetRemote(request, wr.wr.rdma.rkey, wr.wr.rdma.remote_addr); break;
    case IBV_WR_ATOMIC_CMP_AND_SWP: request.swap = wr.wr.atomic.swap; [[fallthrough]];
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
      SetRemote(request, wr.wr.atomic.rkey, wr.wr.atomic.remote_addr);
      request.compare_add = wr.wr.atomic.compare_add;
      break;
    case IBV_WR_LOCAL_INV: segments = {}; [[fallthrough]];
    case IBV_WR_SEND_WITH_INV: request.rkey = wr.invalidate_rkey; break;
    case IBV_WR_BIND_MW:
      window = SetBinding(request, wr.bind_mw.rkey, wr.bind_mw.bind_info);
      segments = {&window, 1};
      break;
    default: break;
  }
  // The second is EFA's SRD.
  if (qp->qp_type == IBV_QPT_UD || qp->qp_type == IBV_QPT_DRIVER) {
    SetDatagramAddress(request, wr.wr.ud.ah, wr.wr.ud.remote_qpn, wr.wr.ud.remote_qkey);
  } else if (qp->qp_type == IBV_QPT_XRC_SEND) {
    request.remote_srqn = wr.qp_type.xrc.remote_srqn;
  }
  AddSend(intent, request, segments, wr.next != nullptr);
}

void AddClassicReceive(Intent& intent, const void* queue, bool shared, const ibv_recv_wr& wr) {
  AddReceive(intent, AddressOf(queue), shared, wr.wr_id, SegmentsOf(wr.sg_list, wr.num_sge));
}

// What the ibv_wr_* calls have built since ibv_wr_start, from when the provider keeps other threads
// out. The storage is used again.
class Batch {
 public:
  struct Draft {
    entry::PostSend request;
    std::vector<ibv_sge> segments;
    std::vector<std::byte> inline_data;
  };

  void Clear() { size_ = 0; }

  Draft& Add(const ibv_qp_ex* qp, ibv_wr_opcode opcode) {
    if (++size_ > drafts_.size()) drafts_.emplace_back();
    Draft& draft = latest();
    draft.request = Request(qp, opcode, qp->wr_id, qp->wr_flags & ~IBV_SEND_INLINE);
    draft.segments.clear();
    draft.inline_data.clear();
    return draft;
  }

  // A setter that comes before any request changes one that is never posted.
  Draft& latest() { return size_ > 0 ? drafts_[size_ - 1] : stray_; }
  std::span<const Draft> drafts() const { return std::span(drafts_).first(size_); }

 private:
  std::vector<Draft> drafts_;
  size_t size_ = 0;
  Draft stray_{};
};

struct Builder {
  bool extended;
  ibv_qp_ex next;  // Holds the provider's functions.
  Batch batch;
};

constinit Registry<Builder> builders;

// Puts `Note`, which takes the batch and the call's arguments, in front of one function.
template <auto Function, auto Note, typename... Arguments>
void Wrap(ibv_qp_ex& qp, void (*provided)(ibv_qp_ex*, Arguments...)) {
  constexpr auto kOurs = +[](ibv_qp_ex* called, Arguments... arguments) {
    Builder& builder = builders[called];
    (builder.next.*Function)(called, arguments...);
    Note(builder.batch, called, arguments...);
  };
  if (provided == nullptr || provided == kOurs) return;
  builders[&qp].next.*Function = std::exchange(qp.*Function, kOurs);
}

void Start(Batch& batch, ibv_qp_ex* /*qp*/) { batch.Clear(); }

void Send(Batch& batch, ibv_qp_ex* qp) { batch.Add(qp, IBV_WR_SEND); }

void SendWithImmediate(Batch& batch, ibv_qp_ex* qp, uint32_t immediate) {
  batch.Add(qp, IBV_WR_SEND_WITH_IMM).request.immediate = be32toh(immediate);
}

void SendSegmented(Batch& batch, ibv_qp_ex* qp, void* /*header*/, uint16_t /*size*/,
                   uint16_t /*mss*/) {
  batch.Add(qp, IBV_WR_TSO);
}

template <ibv_wr_opcode Opcode>
void Invalidate(Batch& batch, ibv_qp_ex* qp, uint32_t key) {
  batch.Add(qp, Opcode).request.rkey = key;
}

template <ibv_wr_opcode Opcode>
void Access(Batch& batch, ibv_qp_ex* qp, uint32_t key, uint64_t address) {
  SetRemote(batch.Add(qp, Opcode).request, key, address);
}

void WriteWithImmediate(Batch& batch, ibv_qp_ex* qp, uint32_t key, uint64_t address,
                        uint32_t immediate) {
  Access<IBV_WR_RDMA_WRITE_WITH_IMM>(batch, qp, key, address);
  batch.latest().request.immediate = be32toh(immediate);
}

void CompareAndSwap(Batch& batch, ibv_qp_ex* qp, uint32_t key, uint64_t address, uint64_t compare,
                    uint64_t swap) {
  Access<IBV_WR_ATOMIC_CMP_AND_SWP>(batch, qp, key, address);
  batch.latest().request.compare_add = compare;
  batch.latest().request.swap = swap;
}

void FetchAndAdd(Batch& batch, ibv_qp_ex* qp, uint32_t key, uint64_t address, uint64_t add) {
  Access<IBV_WR_ATOMIC_FETCH_AND_ADD>(batch, qp, key, address);
  batch.latest().request.compare_add = add;
}

void WriteAtomically(Batch& batch, ibv_qp_ex* qp, uint32_t key, uint64_t address,
                     const void* word) {
  Access<IBV_WR_ATOMIC_WRITE>(batch, qp, key, address);
  std::memcpy(&batch.latest().request.swap, word, sizeof(uint64_t));
}

void Bind(Batch& batch, ibv_qp_ex* qp, ibv_mw* /*mw*/, uint32_t key,
          const ibv_mw_bind_info* target) {
  Batch::Draft& draft = batch.Add(qp, IBV_WR_BIND_MW);
  draft.segments.push_back(SetBinding(draft.request, key, *target));
}

void SetUdAddress(Batch& batch, ibv_qp_ex* /*qp*/, ibv_ah* ah, uint32_t remote_qp, uint32_t key) {
  SetDatagramAddress(batch.latest().request, ah, remote_qp, key);
}

void SetRemoteSrq(Batch& batch, ibv_qp_ex* /*qp*/, uint32_t number) {
  batch.latest().request.remote_srqn = number;
}

void SetSegments(Batch& batch, ibv_qp_ex* /*qp*/, size_t count, const ibv_sge* first) {
  const Segments segments = SegmentsOf(first, static_cast<int64_t>(count));
  batch.latest().segments.assign(segments.begin(), segments.end());
}

void SetSegment(Batch& batch, ibv_qp_ex* qp, uint32_t key, uint64_t address, uint32_t length) {
  const ibv_sge segment = {.addr = address, .length = length, .lkey = key};
  SetSegments(batch, qp, 1, &segment);
}

// The program may use the buffers again at once.
void SetInlineList(Batch& batch, ibv_qp_ex* /*qp*/, size_t count, const ibv_data_buf* buffers) {
  Batch::Draft& draft = batch.latest();
  draft.request.flags |= IBV_SEND_INLINE;
  draft.segments.clear();
  for (const ibv_data_buf& buffer : std::span(buffers, std::min<size_t>(count, kMaxSegments))) {
    draft.segments.push_back({AddressOf(buffer.addr), static_cast<uint32_t>(buffer.length), 0});
  }
  if (!KeepsPayloads()) return;
  draft.inline_data.resize(PayloadSizeOf(draft.segments));
  if (!Gather(draft.segments, draft.inline_data)) draft.inline_data.clear();
}

void SetInline(Batch& batch, ibv_qp_ex* qp, void* data, size_t size) {
  const ibv_data_buf buffer = {.addr = data, .length = size};
  SetInlineList(batch, qp, 1, &buffer);
}

// They are all posted, or none is.
int Complete(ibv_qp_ex* qp) {
  const Builder& builder = builders[qp];
  const auto complete = [&] { return builder.next.wr_complete(qp); };
  RingWriter* const ring = ThreadRing();
  if (ring == nullptr) return complete();
  Intent intent(*ring);
  const std::span drafts = builder.batch.drafts();
  for (const Batch::Draft& draft : drafts) {
    AddSend(intent, draft.request, draft.segments, &draft != &drafts.back(), draft.inline_data);
  }
  return intent.CarryOut(complete);
}

}  // namespace

int PostSend(ibv_qp* qp, ibv_send_wr* first, ibv_send_wr** bad_request) {
  return PostChain(ProviderOf(qp->context).post_send, qp, SendQueueOf(qp), first, bad_request,
                   [qp](Intent& intent, const ibv_send_wr& wr) { AddClassicSend(intent, qp, wr); });
}

int BindMw(ibv_qp* qp, ibv_mw* mw, ibv_mw_bind* request) {
  const auto bind = [&] { return ProviderOf(mw->context).bind_mw(qp, mw, request); };
  RingWriter* const ring = ThreadRing();
  if (ring == nullptr) return bind();
  const Turn turn(SendQueueOf(qp));
  Intent intent(*ring);
  entry::PostSend binding = Request(qp, IBV_WR_BIND_MW, request->wr_id, request->send_flags);
  const ibv_sge window = SetBinding(binding, ibv_inc_rkey(mw->rkey), request->bind_info);
  AddSend(intent, binding, {&window, 1}, false);
  return intent.CarryOut(bind);
}

int PostRecv(ibv_qp* qp, ibv_recv_wr* first, ibv_recv_wr** bad_request) {
  return PostChain(
      ProviderOf(qp->context).post_recv, qp, ReceiveQueueOf(qp), first, bad_request,
      [qp](Intent& intent, const ibv_recv_wr& wr) { AddClassicReceive(intent, qp, false, wr); });
}

int PostSrqRecv(ibv_srq* srq, ibv_recv_wr* first, ibv_recv_wr** bad_request) {
  return PostChain(
      ProviderOf(srq->context).post_srq_recv, srq, srq, first, bad_request,
      [srq](Intent& intent, const ibv_recv_wr& wr) { AddClassicReceive(intent, srq, true, wr); });
}

bool& IsExtended(const ibv_qp* qp) { return builders[qp].extended; }

void WrapBuilder(ibv_qp_ex& qp) {
#define WRAP(function, note) Wrap<&ibv_qp_ex::function, note>(qp, qp.function)
  WRAP(wr_start, Start);
  WRAP(wr_send, Send);
  WRAP(wr_send_imm, SendWithImmediate);
  WRAP(wr_send_tso, SendSegmented);
  WRAP(wr_send_inv, Invalidate<IBV_WR_SEND_WITH_INV>);
  WRAP(wr_local_inv, Invalidate<IBV_WR_LOCAL_INV>);
  WRAP(wr_rdma_read, Access<IBV_WR_RDMA_READ>);
  WRAP(wr_rdma_write, Access<IBV_WR_RDMA_WRITE>);
  WRAP(wr_rdma_write_imm, WriteWithImmediate);
  WRAP(wr_atomic_cmp_swp, CompareAndSwap);
  WRAP(wr_atomic_fetch_add, FetchAndAdd);
  WRAP(wr_bind_mw, Bind);
  WRAP(wr_set_ud_addr, SetUdAddress);
  WRAP(wr_set_xrc_srqn, SetRemoteSrq);
  WRAP(wr_set_sge, SetSegment);
  WRAP(wr_set_sge_list, SetSegments);
  WRAP(wr_set_inline_data, SetInline);
  WRAP(wr_set_inline_data_list, SetInlineList);
  if (shim::ExtendedQpSize() > offsetof(ibv_qp_ex, wr_atomic_write)) {
    WRAP(wr_atomic_write, WriteAtomically);
  }
#undef WRAP
  if (qp.wr_complete != nullptr && qp.wr_complete != Complete) {
    builders[&qp].next.wr_complete = std::exchange(qp.wr_complete, Complete);
  }
}

}  // namespace fauxnic::recorder
