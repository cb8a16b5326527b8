// Shared receive queues, and posting receives.

#include <array>
#include <cstring>
#include <memory>

#include "verbs_shim/preload/destruction.h"
#include "verbs_shim/preload/objects.h"
#include "verbs_shim/preload/provider.h"
#include "verbs_shim/preload/waiting.h"

namespace fauxnic::shim {
namespace {

static_assert(sizeof(ibv_sge) == sizeof(abi::DataSegment));

int WriteEntry(WorkQueue& queue, const ibv_recv_wr& request) {
  const auto size = static_cast<uint32_t>(request.num_sge);
  if (size > queue.max_segments) return EINVAL;
  if (!queue.HasRoomAt(queue.produced)) return ENOMEM;
  std::byte* const slot = queue.ring.slot(queue.produced++);
  *reinterpret_cast<abi::ReceiveEntry*>(slot) = {.id = request.wr_id, .size = size};
  if (size > 0)
    std::memcpy(slot + sizeof(abi::ReceiveEntry), request.sg_list, size * sizeof(ibv_sge));
  return 0;
}

// Leaves `request` at the first one that was not posted.
int Post(Context& context, WorkQueue& queue, uint32_t qp, ibv_recv_wr*& request) {
  if (const int error = context.CheckFabric()) return error;
  const std::lock_guard lock(queue.mutex);
  abi::WorkRingHeader& header = queue.ring.header();
  if (header.mode.load(std::memory_order_relaxed) == abi::RingMode::kClosed) return EINVAL;

  int error = 0;
  for (; request != nullptr; request = request->next) {
    error = WriteEntry(queue, *request);
    if (error != 0) break;
  }
  header.produced.store(queue.produced);
  NoteProgress();
  if (header.mode.load() == abi::RingMode::kFlushing) {
    context.RingDoorbell(abi::DoorbellKind::kReceive, qp, queue.produced);
  }
  return error;
}

int Outcome(int error, ibv_recv_wr* request, ibv_recv_wr** bad_request) {
  if (error != 0 && bad_request != nullptr) *bad_request = request;
  return Result(error);
}

}  // namespace

// As on hardware, srq_limit is ignored here.
ibv_srq* CreateSrq(ibv_pd* pd, ibv_srq_init_attr* attributes) {
  Context& context = Context::Of(pd->context);
  const ibv_srq_attr& size = attributes->attr;
  auto srq = std::make_unique<SharedReceiveQueue>();
  channel::CreateSrq::Reply created{};
  const channel::CreateSrq command = {.domain = pd->handle,
                                      .depth = size.max_wr,
                                      .max_segments = size.max_sge,
                                      .element = Cookie(*srq),
                                      .cookie = Cookie(srq->queue)};
  if (const int error = context.Call(command, created)) return NoObject(error);
  if (!srq->queue.Map(context, created.ring, size.max_wr, size.max_sge,
                      abi::ReceiveStride(size.max_sge))) {
    return Abandon<channel::DestroySrq>(context, created.handle, ENOMEM);
  }
  srq->context = &context;
  srq->verbs.context = pd->context;
  srq->verbs.srq_context = attributes->srq_context;
  srq->verbs.pd = pd;
  srq->verbs.handle = created.handle;
  return &srq.release()->verbs;
}

ibv_srq* CreateSrqEx(ibv_context* verbs, ibv_srq_init_attr_ex* attributes) {
  if ((attributes->comp_mask & IBV_SRQ_INIT_ATTR_TYPE) != 0 &&
      attributes->srq_type != IBV_SRQT_BASIC) {
    return NoObject(EOPNOTSUPP);
  }
  if ((attributes->comp_mask & IBV_SRQ_INIT_ATTR_PD) == 0 || attributes->pd == nullptr ||
      attributes->pd->context != verbs) {
    return NoObject(EINVAL);
  }
  ibv_srq_init_attr basic = {.srq_context = attributes->srq_context, .attr = attributes->attr};
  return CreateSrq(attributes->pd, &basic);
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
          {verbs->mutex, verbs->cond, verbs->events_completed})) {
    return Result(error);
  }
  delete &srq;
  return 0;
}

int PostSrqRecv(ibv_srq* verbs, ibv_recv_wr* request, ibv_recv_wr** bad_request) {
  auto& srq = Own<SharedReceiveQueue>(verbs);
  const int error = Post(*srq.context, srq.queue, 0, request);
  return Outcome(error, request, bad_request);
}

int PostRecv(ibv_qp* verbs, ibv_recv_wr* request, ibv_recv_wr** bad_request) {
  auto& qp = Own<QueuePair>(verbs);
  const int error =
      verbs->srq != nullptr ? EINVAL : Post(*qp.context, qp.receives, verbs->qp_num, request);
  return Outcome(error, request, bad_request);
}

}  // namespace fauxnic::shim
