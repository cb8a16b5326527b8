// Creating, modifying and destroying queue pairs.

#include <array>
#include <bit>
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
  constexpr uint64_t kLocal = IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_LOCAL_INV;
  constexpr uint64_t kReliable = IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
                                 IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | IBV_QP_EX_WITH_ATOMIC_WRITE |
                                 IBV_QP_EX_WITH_SEND_WITH_INV;
  if (type == IBV_QPT_UD) return kSends;
  return kSends | kWrites | kLocal | (type == IBV_QPT_UC ? 0 : kReliable);
}

// Handles are numbered for each context, so another's could name the wrong object here.
bool AllBelongTo(const ibv_context* context, const ibv_qp_init_attr& attributes) {
  return attributes.send_cq != nullptr && attributes.send_cq->context == context &&
         attributes.recv_cq != nullptr && attributes.recv_cq->context == context &&
         (attributes.srq == nullptr || attributes.srq->context == context);
}

void PurgeCompletions(const ibv_qp& qp) {
  if (qp.qp_type == IBV_QPT_XRC_RECV) return;
  if (qp.send_cq != nullptr) Own<CompletionQueue>(qp.send_cq).Purge(qp.qp_num);
  if (qp.recv_cq != nullptr && qp.recv_cq != qp.send_cq) {
    Own<CompletionQueue>(qp.recv_cq).Purge(qp.qp_num);
  }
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
    if (queue == &qp.sends || qp.verbs.qp_base.srq == nullptr) queue->Forget(*qp.context);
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

ibv_qp* Publish(std::unique_ptr<QueuePair> qp, ibv_context* context, ibv_qp_type type,
                void* qp_context, const channel::CreateQp::Reply& created) {
  qp->context = &Context::Of(context);
  ibv_qp& verbs = qp.release()->verbs.qp_base;
  verbs.context = context;
  verbs.qp_context = qp_context;
  verbs.handle = created.handle;
  verbs.qp_num = created.number;
  verbs.state = IBV_QPS_RESET;
  verbs.qp_type = type;
  return &verbs;
}

// For the receiving end of an XRC connection, new or not.
template <typename Command>
ibv_qp* NewXrcHandle(ibv_context* context, Command command, void* qp_context) {
  auto qp = std::make_unique<QueuePair>();
  command.element = Cookie(*qp);
  channel::CreateQp::Reply created{};
  if (const int error = Context::Of(context).Call(command, created)) return NoObject(error);
  return Publish(std::move(qp), context, IBV_QPT_XRC_RECV, qp_context, created);
}

ibv_qp* CreateXrcTarget(ibv_context* context, ibv_qp_init_attr_ex& attributes) {
  if ((attributes.comp_mask & IBV_QP_INIT_ATTR_XRCD) == 0 || attributes.xrcd == nullptr ||
      attributes.xrcd->context != context) {
    return NoObject(EINVAL);
  }
  channel::CreateQp command{};
  command.type = IBV_QPT_XRC_RECV;
  command.domain = Own<XrcDomain>(attributes.xrcd).handle;
  attributes.cap = {};
  ibv_qp* const qp = NewXrcHandle(context, command, attributes.qp_context);
  if (qp == nullptr) return nullptr;
  // It uses none of these, which may be anything. But every provider passes them on, and librdmacm
  // takes its ID's domain from here.
  qp->pd = attributes.pd;
  qp->send_cq = attributes.send_cq;
  qp->recv_cq = attributes.recv_cq;
  qp->srq = attributes.srq;
  return qp;
}

template <typename Command>
int ChangeMembership(ibv_qp* verbs, const ibv_gid& group) {
  channel::Nothing nothing;
  const Command command = {verbs->handle, std::bit_cast<std::array<uint8_t, 16>>(group)};
  return Result(Own<QueuePair>(verbs).context->Call(command, nothing));
}

}  // namespace

ibv_qp* CreateQp(ibv_pd* pd, ibv_qp_init_attr* attributes) {
  const ibv_qp_type type = attributes->qp_type;
  const bool sends_only = type == IBV_QPT_XRC_SEND;
  if (type == IBV_QPT_XRC_RECV) return NoObject(EINVAL);
  if (type != IBV_QPT_RC && type != IBV_QPT_UC && type != IBV_QPT_UD && !sends_only) {
    return NoObject(EOPNOTSUPP, "there are only RC, UC, UD and XRC queue pairs");
  }
  ibv_qp_init_attr parts = *attributes;
  if (sends_only) {
    parts.recv_cq = parts.send_cq;
    parts.srq = nullptr;
  }
  if (!AllBelongTo(pd->context, parts))
    return NoObject(EINVAL, "a CQ is missing, or a CQ or the SRQ is another context's");
  Context& context = Context::Of(pd->context);
  ibv_qp_cap size = parts.cap;
  if (parts.srq != nullptr || sends_only) size.max_recv_wr = size.max_recv_sge = 0;

  auto qp = std::make_unique<QueuePair>();
  channel::CreateQp::Reply created{};
  const channel::CreateQp command = {
      .type = type,
      .domain = pd->handle,
      .send_cq = parts.send_cq->handle,
      .receive_cq = parts.recv_cq->handle,
      .srq = parts.srq != nullptr ? parts.srq->handle : channel::kNoHandle,
      .capacities = size,
      .element = Cookie(*qp),
      .send_cookie = Cookie(qp->sends),
      .receive_cookie = Cookie(qp->receives)};
  if (const int error = context.Call(command, created)) return NoObject(error);
  size.max_inline_data = static_cast<uint32_t>(created.max_inline_data);
  if (!qp->sends.Map(context, created.send_ring, size.max_send_wr, size.max_send_sge,
                     abi::SendStride(size.max_send_sge, size.max_inline_data)) ||
      !qp->receives.Map(context, created.receive_ring, size.max_recv_wr, size.max_recv_sge,
                        abi::ReceiveStride(size.max_recv_sge))) {
    return Abandon<channel::DestroyQp>(context, created.handle, ENOMEM);
  }
  qp->max_inline = size.max_inline_data;
  qp->signal_all = parts.sq_sig_all != 0;
  attributes->cap = size;

  ibv_qp* const verbs = Publish(std::move(qp), pd->context, type, parts.qp_context, created);
  verbs->pd = pd;
  verbs->send_cq = parts.send_cq;
  verbs->recv_cq = sends_only ? nullptr : parts.recv_cq;
  verbs->srq = parts.srq;
  return verbs;
}

ibv_qp* CreateQpEx(ibv_context* verbs, ibv_qp_init_attr_ex* attributes) {
  constexpr uint32_t kKnown = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_XRCD |
                              IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  const auto has = [&](uint32_t field) { return (attributes->comp_mask & field) != 0; };
  const bool builds = has(IBV_QP_INIT_ATTR_SEND_OPS_FLAGS);
  if (has(~kKnown) || (has(IBV_QP_INIT_ATTR_CREATE_FLAGS) && attributes->create_flags != 0) ||
      (builds && (attributes->send_ops_flags & ~SendOperationsOf(attributes->qp_type)) != 0)) {
    return NoObject(
        EOPNOTSUPP,
        "comp_mask, create_flags or send_ops_flags has a bit that this type of QP lacks");
  }
  if (attributes->qp_type == IBV_QPT_XRC_RECV) return CreateXrcTarget(verbs, *attributes);
  if (!has(IBV_QP_INIT_ATTR_PD) || attributes->pd == nullptr || attributes->pd->context != verbs) {
    return NoObject(EINVAL, "it needs IBV_QP_INIT_ATTR_PD, and a PD of this context");
  }
  // The extended attributes begin with the basic ones.
  ibv_qp* const qp = CreateQp(attributes->pd, reinterpret_cast<ibv_qp_init_attr*>(attributes));
  if (qp != nullptr && builds) {
    SetBuilderFunctions(Own<QueuePair>(qp).verbs);
    MarkExtended(Own<QueuePair>(qp));
  }
  return qp;
}

ibv_qp* OpenQp(ibv_context* verbs, ibv_qp_open_attr* attributes) {
  constexpr uint32_t kNeeded = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE;
  const uint32_t mask = attributes->comp_mask;
  if (mask >= IBV_QP_OPEN_ATTR_RESERVED) return NoObject(EOPNOTSUPP);
  if ((mask & kNeeded) != kNeeded || attributes->qp_type != IBV_QPT_XRC_RECV ||
      attributes->xrcd == nullptr || attributes->xrcd->context != verbs) {
    return NoObject(EINVAL);
  }
  const channel::OpenQp command = {
      .xrcd = Own<XrcDomain>(attributes->xrcd).handle, .number = attributes->qp_num, .element = 0};
  ibv_qp* const qp = NewXrcHandle(
      verbs, command, (mask & IBV_QP_OPEN_ATTR_CONTEXT) != 0 ? attributes->qp_context : nullptr);
  if (qp != nullptr) qp->state = IBV_QPS_UNKNOWN;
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

// RoCE has no LIDs.
int AttachMcast(ibv_qp* verbs, const ibv_gid* group, uint16_t /*lid*/) {
  return ChangeMembership<channel::JoinGroup>(verbs, *group);
}

int DetachMcast(ibv_qp* verbs, const ibv_gid* group, uint16_t /*lid*/) {
  return ChangeMembership<channel::LeaveGroup>(verbs, *group);
}

int DestroyQp(ibv_qp* verbs) {
  auto& qp = Own<QueuePair>(verbs);
  if (const int error = DestroyWithEvents<channel::DestroyQp>(
          *qp.context, verbs->handle, std::array{verbs->context->async_fd},
          {abi::Verb::kDestroyQp, verbs->mutex, verbs->cond, verbs->events_completed})) {
    return Result(error);
  }
  PurgeCompletions(*verbs);
  qp.sends.Forget(*qp.context);
  if (verbs->srq == nullptr) qp.receives.Forget(*qp.context);
  delete &qp;
  return 0;
}

}  // namespace fauxnic::shim
