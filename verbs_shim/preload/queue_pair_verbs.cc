// Creating, modifying and destroying queue pairs.

#include <array>
#include <cstring>
#include <memory>

#include "verbs_shim/preload/destruction.h"
#include "verbs_shim/preload/objects.h"
#include "verbs_shim/preload/provider.h"

namespace fauxnic::shim {
namespace {

uint64_t SendOperationsOf(ibv_qp_type type) {
  constexpr uint64_t kSends = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
  constexpr uint64_t kWrites = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
  constexpr uint64_t kFetches = IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
                                IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
  if (type == IBV_QPT_UD) return kSends;
  return kSends | kWrites | (type == IBV_QPT_RC ? kFetches : 0);
}

// Handles are numbered for each context, so another's could name the wrong object here.
bool AllBelongTo(const ibv_context* context, const ibv_qp_init_attr& attributes) {
  return attributes.send_cq != nullptr && attributes.send_cq->context == context &&
         attributes.recv_cq != nullptr && attributes.recv_cq->context == context &&
         (attributes.srq == nullptr || attributes.srq->context == context);
}

void PurgeCompletions(ibv_qp& qp) {
  Own<CompletionQueue>(qp.send_cq).Purge(qp.qp_num);
  if (qp.recv_cq != qp.send_cq) Own<CompletionQueue>(qp.recv_cq).Purge(qp.qp_num);
}

// Posting is shut out while the fabric empties the rings. The purge comes after, because a thread
// may post while it holds a completion queue.
int Reset(QueuePair& qp, const channel::ModifyQp& command) {
  if (const int error = qp.context->error()) return error;
  {
    const std::scoped_lock lock(qp.sends.mutex, qp.receives.mutex);
    channel::Nothing nothing;
    if (const int error = qp.context->Call(command, nothing)) return error;
  }
  PurgeCompletions(qp.verbs.qp_base);
  for (WorkQueue* queue : {&qp.sends, &qp.receives}) {
    const std::lock_guard lock(queue->mutex);
    queue->freed = queue->produced;
  }
  return 0;
}

// Programs such as librdmacm leave the rest unset, and Valgrind would blame them for sending it.
ibv_qp_attr OnlyNamed(const ibv_qp_attr& all, int mask) {
  ibv_qp_attr named{};
  const auto keep = [&](int flag, auto& into, const auto& from) {
    if ((mask & flag) != 0) std::memcpy(&into, &from, sizeof(into));
  };
  keep(IBV_QP_STATE, named.qp_state, all.qp_state);
  keep(IBV_QP_CUR_STATE, named.cur_qp_state, all.cur_qp_state);
  keep(IBV_QP_EN_SQD_ASYNC_NOTIFY, named.en_sqd_async_notify, all.en_sqd_async_notify);
  keep(IBV_QP_ACCESS_FLAGS, named.qp_access_flags, all.qp_access_flags);
  keep(IBV_QP_PKEY_INDEX, named.pkey_index, all.pkey_index);
  keep(IBV_QP_PORT, named.port_num, all.port_num);
  keep(IBV_QP_QKEY, named.qkey, all.qkey);
  keep(IBV_QP_AV, named.ah_attr, all.ah_attr);
  keep(IBV_QP_PATH_MTU, named.path_mtu, all.path_mtu);
  keep(IBV_QP_TIMEOUT, named.timeout, all.timeout);
  keep(IBV_QP_RETRY_CNT, named.retry_cnt, all.retry_cnt);
  keep(IBV_QP_RNR_RETRY, named.rnr_retry, all.rnr_retry);
  keep(IBV_QP_RQ_PSN, named.rq_psn, all.rq_psn);
  keep(IBV_QP_MAX_QP_RD_ATOMIC, named.max_rd_atomic, all.max_rd_atomic);
  keep(IBV_QP_MIN_RNR_TIMER, named.min_rnr_timer, all.min_rnr_timer);
  keep(IBV_QP_SQ_PSN, named.sq_psn, all.sq_psn);
  keep(IBV_QP_MAX_DEST_RD_ATOMIC, named.max_dest_rd_atomic, all.max_dest_rd_atomic);
  keep(IBV_QP_PATH_MIG_STATE, named.path_mig_state, all.path_mig_state);
  keep(IBV_QP_DEST_QPN, named.dest_qp_num, all.dest_qp_num);
  keep(IBV_QP_RATE_LIMIT, named.rate_limit, all.rate_limit);
  return named;
}

}  // namespace

ibv_qp* CreateQp(ibv_pd* pd, ibv_qp_init_attr* attributes) {
  const ibv_qp_type type = attributes->qp_type;
  if (type != IBV_QPT_RC && type != IBV_QPT_UC && type != IBV_QPT_UD) return NoObject(EOPNOTSUPP);
  if (!AllBelongTo(pd->context, *attributes)) return NoObject(EINVAL);
  Context& context = Context::Of(pd->context);
  ibv_qp_cap size = attributes->cap;
  if (attributes->srq != nullptr) size.max_recv_wr = size.max_recv_sge = 0;

  auto qp = std::make_unique<QueuePair>();
  channel::CreateQp::Reply created{};
  const channel::CreateQp command = {
      .type = type,
      .domain = pd->handle,
      .send_cq = attributes->send_cq->handle,
      .receive_cq = attributes->recv_cq->handle,
      .srq = attributes->srq != nullptr ? attributes->srq->handle : channel::kNoHandle,
      .capacities = size,
      .element = Cookie(*qp),
      .send_cookie = Cookie(qp->sends),
      .receive_cookie = Cookie(qp->receives)};
  if (const int error = context.Call(command, created)) return NoObject(error);
  if (!qp->sends.Map(context, created.send_ring, size.max_send_wr, size.max_send_sge,
                     abi::SendStride(size.max_send_sge, size.max_inline_data)) ||
      !qp->receives.Map(context, created.receive_ring, size.max_recv_wr, size.max_recv_sge,
                        abi::ReceiveStride(size.max_recv_sge))) {
    return Abandon<channel::DestroyQp>(context, created.handle, ENOMEM);
  }
  qp->context = &context;
  qp->max_inline = size.max_inline_data;
  qp->signal_all = attributes->sq_sig_all != 0;
  attributes->cap = size;

  ibv_qp& verbs = qp.release()->verbs.qp_base;
  verbs.context = pd->context;
  verbs.qp_context = attributes->qp_context;
  verbs.pd = pd;
  verbs.send_cq = attributes->send_cq;
  verbs.recv_cq = attributes->recv_cq;
  verbs.srq = attributes->srq;
  verbs.handle = created.handle;
  verbs.qp_num = created.number;
  verbs.state = IBV_QPS_RESET;
  verbs.qp_type = type;
  return &verbs;
}

ibv_qp* CreateQpEx(ibv_context* verbs, ibv_qp_init_attr_ex* attributes) {
  constexpr uint32_t kKnown =
      IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  const auto has = [&](uint32_t field) { return (attributes->comp_mask & field) != 0; };
  const bool builds = has(IBV_QP_INIT_ATTR_SEND_OPS_FLAGS);
  if (has(~kKnown) || (has(IBV_QP_INIT_ATTR_CREATE_FLAGS) && attributes->create_flags != 0) ||
      (builds && (attributes->send_ops_flags & ~SendOperationsOf(attributes->qp_type)) != 0)) {
    return NoObject(EOPNOTSUPP);
  }
  if (!has(IBV_QP_INIT_ATTR_PD) || attributes->pd == nullptr || attributes->pd->context != verbs) {
    return NoObject(EINVAL);
  }
  // The extended attributes begin with the basic ones.
  ibv_qp* const qp = CreateQp(attributes->pd, reinterpret_cast<ibv_qp_init_attr*>(attributes));
  if (qp != nullptr && builds) {
    SetBuilderFunctions(Own<QueuePair>(qp).verbs);
    MarkExtended(Own<QueuePair>(qp));
  }
  return qp;
}

int ModifyQp(ibv_qp* verbs, ibv_qp_attr* attributes, int mask) {
  auto& qp = Own<QueuePair>(verbs);
  const channel::ModifyQp command = {.handle = verbs->handle,
                                     .mask = static_cast<uint32_t>(mask),
                                     .attributes = OnlyNamed(*attributes, mask)};
  if ((mask & IBV_QP_STATE) != 0 && attributes->qp_state == IBV_QPS_RESET) {
    return Result(Reset(qp, command));
  }
  channel::Nothing nothing;
  return Result(qp.context->Call(command, nothing));
}

int ModifyQpRateLimit(ibv_qp* verbs, ibv_qp_rate_limit_attr* attributes) {
  channel::Nothing nothing;
  return Result(
      Own<QueuePair>(verbs).context->Call(channel::LimitQp{verbs->handle, *attributes}, nothing));
}

int QueryQp(ibv_qp* verbs, ibv_qp_attr* attributes, int /*mask*/,
            ibv_qp_init_attr* init_attributes) {
  auto& qp = Own<QueuePair>(verbs);
  if (const int error = qp.context->Call(channel::QueryQp{verbs->handle}, *attributes)) {
    return Result(error);
  }
  *init_attributes = {.qp_context = verbs->qp_context,
                      .send_cq = verbs->send_cq,
                      .recv_cq = verbs->recv_cq,
                      .srq = verbs->srq,
                      .cap = attributes->cap,
                      .qp_type = verbs->qp_type,
                      .sq_sig_all = qp.signal_all ? 1 : 0};
  return 0;
}

int DestroyQp(ibv_qp* verbs) {
  auto& qp = Own<QueuePair>(verbs);
  if (const int error = DestroyWithEvents<channel::DestroyQp>(
          *qp.context, verbs->handle, std::array{verbs->context->async_fd},
          {verbs->mutex, verbs->cond, verbs->events_completed})) {
    return Result(error);
  }
  PurgeCompletions(*verbs);
  delete &qp;
  return 0;
}

}  // namespace fauxnic::shim
