// Shared receive queues, and posting receives.

#include <array>
#include <cstring>
#include <memory>

#include "verbs_shim/preload/analysers.h"
#include "verbs_shim/preload/destruction.h"
#include "verbs_shim/preload/objects.h"
#include "verbs_shim/preload/provider.h"
#include "verbs_shim/preload/waiting.h"

namespace fauxnic::shim {
namespace {

static_assert(sizeof(ibv_sge) == sizeof(abi::DataSegment));

int WriteEntry(WorkQueue& queue, uint32_t qp, const ibv_recv_wr& request) {
  const auto size = static_cast<uint32_t>(request.num_sge);
  if (size > queue.max_segments)
    return Result(EINVAL, "it has more SGEs than the queue was made for");
  if (!queue.HasRoomAt(queue.produced)) {
    return Result(ENOMEM,
                  "the receive queue is full; a slot is free once its completion has been polled");
  }
  if (queue.checker != nullptr) {
    queue.checker->OnPosting(
        {.queue = queue.ring.header(),
         .position = queue.produced,
         .qp = qp,
         .id = request.wr_id,
         .send = nullptr,
         .segments = {reinterpret_cast<const abi::DataSegment*>(request.sg_list), size}});
  }
  std::byte* const slot = queue.ring.slot(queue.produced++);
  *reinterpret_cast<abi::ReceiveEntry*>(slot) = {.id = request.wr_id, .size = size};
  if (size > 0)
    std::memcpy(slot + sizeof(abi::ReceiveEntry), request.sg_list, size * sizeof(ibv_sge));
  return 0;
}

// Leaves `request` at the first one that was not posted.
int Post(Context& context, WorkQueue& queue, uint32_t qp, ibv_recv_wr*& request) {
  if (const int error = context.CheckFabric()) return Result(error, nullptr);
  const std::lock_guard lock(queue.mutex);
  abi::WorkRingHeader& header = queue.ring.header();
  if (header.mode.load(std::memory_order_relaxed) == abi::RingMode::kClosed)
    return Result(EINVAL, "the QP is in the state RESET");

  int error = 0;
  const uint64_t first = queue.produced;
  for (; request != nullptr; request = request->next) {
    error = WriteEntry(queue, qp, *request);
    if (error != 0) break;
  }
  analysers::NotePosting();
  header.produced.store(queue.produced);
  Spend(&channel::HostCosts::post_ps, queue.produced - first);
  if (header.mode.load() == abi::RingMode::kFlushing) {
    context.RingDoorbell(abi::DoorbellKind::kReceive, qp, queue.produced);
  }
  return error;
}

int Outcome(const Context& context, abi::Verb verb, int error, ibv_recv_wr* request,
            ibv_recv_wr** bad_request) {
  if (error == 0) return 0;
  context.Explain(verb, error);
  if (bad_request != nullptr) *bad_request = request;
  return Result(error);
}

// As on hardware, srq_limit is ignored here. The last two are for XRC.
ibv_srq* NewSrq(ibv_pd* pd, const ibv_srq_init_attr& attributes, ibv_xrcd* xrcd, ibv_cq* cq) {
  Context& context = Context::Of(pd->context);
  const ibv_srq_attr& size = attributes.attr;
  auto srq = std::make_unique<SharedReceiveQueue>();
  channel::CreateSrq::Reply created{};
  const channel::CreateSrq command = {
      .domain = pd->handle,
      .depth = size.max_wr,
      .max_segments = size.max_sge,
      .element = Cookie(*srq),
      .cookie = Cookie(srq->queue),
      .xrcd = xrcd != nullptr ? Own<XrcDomain>(xrcd).handle : channel::kNoHandle,
      .cq = cq != nullptr ? cq->handle : channel::kNoHandle};
  if (const int error = context.Call(command, created)) return NoObject(error);
  if (!srq->queue.Map(context, created.ring, size.max_wr, size.max_sge,
                      abi::ReceiveStride(size.max_sge))) {
    return Abandon<channel::DestroySrq>(context, created.handle, ENOMEM);
  }
  srq->context = &context;
  if (cq != nullptr) srq->xrc_cq = &Own<CompletionQueue>(cq);
  srq->xrc_number = created.number;
  srq->verbs.context = pd->context;
  srq->verbs.srq_context = attributes.srq_context;
  srq->verbs.pd = pd;
  srq->verbs.handle = created.handle;
  return &srq.release()->verbs;
}

}  // namespace

ibv_srq* CreateSrq(ibv_pd* pd, ibv_srq_init_attr* attributes) {
  return NewSrq(pd, *attributes, nullptr, nullptr);
}

ibv_srq* CreateSrqEx(ibv_context* verbs, ibv_srq_init_attr_ex* attributes) {
  const auto has = [&](uint32_t field) { return (attributes->comp_mask & field) != 0; };
  const auto ours = [&](uint32_t field, const auto* object) {
    return has(field) && object != nullptr && object->context == verbs;
  };
  const ibv_srq_type type = has(IBV_SRQ_INIT_ATTR_TYPE) ? attributes->srq_type : IBV_SRQT_BASIC;
  if (type != IBV_SRQT_BASIC && type != IBV_SRQT_XRC) return NoObject(EOPNOTSUPP);
  if (!ours(IBV_SRQ_INIT_ATTR_PD, attributes->pd)) return NoObject(EINVAL);
  const ibv_srq_init_attr basic = {.srq_context = attributes->srq_context,
                                   .attr = attributes->attr};
  if (type == IBV_SRQT_BASIC) return NewSrq(attributes->pd, basic, nullptr, nullptr);
  if (!ours(IBV_SRQ_INIT_ATTR_XRCD, attributes->xrcd) ||
      !ours(IBV_SRQ_INIT_ATTR_CQ, attributes->cq)) {
    return NoObject(EINVAL);
  }
  return NewSrq(attributes->pd, basic, attributes->xrcd, attributes->cq);
}

int GetSrqNum(ibv_srq* verbs, uint32_t* number) {
  const auto& srq = Own<SharedReceiveQueue>(verbs);
  if (srq.xrc_cq == nullptr) return Result(EOPNOTSUPP);
  *number = srq.xrc_number;
  return 0;
}

int ModifySrq(ibv_srq* srq, ibv_srq_attr* attributes, int mask) {
  channel::Nothing nothing;
  const channel::ModifySrq command = {
      .handle = srq->handle, .mask = static_cast<uint32_t>(mask), .attributes = *attributes};
  return Result(Own<SharedReceiveQueue>(srq).context->Call(command, nothing));
}

int QuerySrq(ibv_srq* srq, ibv_srq_attr* attributes) {
  return Result(
      Own<SharedReceiveQueue>(srq).context->Call(channel::QuerySrq{srq->handle}, *attributes));
}

int DestroySrq(ibv_srq* verbs) {
  auto& srq = Own<SharedReceiveQueue>(verbs);
  if (const int error = DestroyWithEvents<channel::DestroySrq>(
          *srq.context, verbs->handle, std::array{verbs->context->async_fd},
          {abi::Verb::kDestroySrq, verbs->mutex, verbs->cond, verbs->events_completed})) {
    return Result(error);
  }
  if (srq.xrc_cq != nullptr) srq.xrc_cq->Purge(srq.queue);
  srq.queue.Forget(*srq.context);
  delete &srq;
  return 0;
}

int PostSrqRecv(ibv_srq* verbs, ibv_recv_wr* request, ibv_recv_wr** bad_request) {
  auto& srq = Own<SharedReceiveQueue>(verbs);
  int error = srq.context->Admit(abi::Verb::kPostSrqRecv);
  if (error == 0) error = Post(*srq.context, srq.queue, 0, request);
  return Outcome(*srq.context, abi::Verb::kPostSrqRecv, error, request, bad_request);
}

int PostRecv(ibv_qp* verbs, ibv_recv_wr* request, ibv_recv_wr** bad_request) {
  auto& qp = Own<QueuePair>(verbs);
  const bool xrc = verbs->qp_type == IBV_QPT_XRC_SEND || verbs->qp_type == IBV_QPT_XRC_RECV;
  int error = verbs->srq != nullptr || xrc
                  ? Result(EINVAL, "the QP has no receive queue of its own")
                  : qp.context->Admit(abi::Verb::kPostRecv, verbs->qp_num);
  if (error == 0) error = Post(*qp.context, qp.receives, verbs->qp_num, request);
  return Outcome(*qp.context, abi::Verb::kPostRecv, error, request, bad_request);
}

}  // namespace fauxnic::shim
