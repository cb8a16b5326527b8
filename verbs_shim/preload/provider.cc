#include "verbs_shim/preload/provider.h"

#include <array>
#include <utility>

#include "verbs_shim/hook/library_layout.h"
#include "verbs_shim/preload/context.h"
#include "verbs_shim/preload/environment.h"

namespace fauxnic::shim {
namespace {

constinit thread_local int opening_device_fd = -1;

template <typename Function>
PublicOperation Basic(size_t offset_in_ops, Function* function) {
  return {static_cast<std::ptrdiff_t>(offsetof(ibv_context, ops) + offset_in_ops),
          reinterpret_cast<AnyFunction>(function)};
}

template <typename Function>
PublicOperation Extended(size_t offset, Function* function) {
  return {static_cast<std::ptrdiff_t>(offset - offsetof(verbs_context, context)),
          reinterpret_cast<AnyFunction>(function)};
}

void FreeContext(ibv_context* verbs) {
  const auto free_stock_context = Context::Of(verbs).free_stock_context;
  Context::Close(verbs->cmd_fd);
  free_stock_context(verbs);
}

auto VisibleOperations() {
  return std::to_array({
      Basic(offsetof(ibv_context_ops, _compat_alloc_pd), AllocPd),
      Basic(offsetof(ibv_context_ops, _compat_dealloc_pd), DeallocPd),
      Basic(offsetof(ibv_context_ops, _compat_reg_mr), RegMr),
      Basic(offsetof(ibv_context_ops, _compat_dereg_mr), DeregMr),
      Basic(offsetof(ibv_context_ops, _compat_rereg_mr), ReregMr),
      Basic(offsetof(ibv_context_ops, alloc_mw), AllocMw),
      Basic(offsetof(ibv_context_ops, bind_mw), BindMw),
      Basic(offsetof(ibv_context_ops, dealloc_mw), DeallocMw),
      Basic(offsetof(ibv_context_ops, _compat_create_ah), CreateAh),
      Basic(offsetof(ibv_context_ops, _compat_destroy_ah), DestroyAh),
      Basic(offsetof(ibv_context_ops, _compat_create_cq), CreateCq),
      Basic(offsetof(ibv_context_ops, _compat_resize_cq), ResizeCq),
      Basic(offsetof(ibv_context_ops, _compat_destroy_cq), DestroyCq),
      Basic(offsetof(ibv_context_ops, poll_cq), PollCq),
      Basic(offsetof(ibv_context_ops, req_notify_cq), ReqNotifyCq),
      Basic(offsetof(ibv_context_ops, _compat_cq_event), OnCqEvent),
      Basic(offsetof(ibv_context_ops, _compat_create_srq), CreateSrq),
      Basic(offsetof(ibv_context_ops, _compat_modify_srq), ModifySrq),
      Basic(offsetof(ibv_context_ops, _compat_query_srq), QuerySrq),
      Basic(offsetof(ibv_context_ops, _compat_destroy_srq), DestroySrq),
      Basic(offsetof(ibv_context_ops, post_srq_recv), PostSrqRecv),
      Basic(offsetof(ibv_context_ops, _compat_create_qp), CreateQp),
      Basic(offsetof(ibv_context_ops, _compat_modify_qp), ModifyQp),
      Basic(offsetof(ibv_context_ops, _compat_query_qp), QueryQp),
      Basic(offsetof(ibv_context_ops, _compat_destroy_qp), DestroyQp),
      Basic(offsetof(ibv_context_ops, _compat_attach_mcast), AttachMcast),
      Basic(offsetof(ibv_context_ops, _compat_detach_mcast), DetachMcast),
      Basic(offsetof(ibv_context_ops, post_send), PostSend),
      Basic(offsetof(ibv_context_ops, post_recv), PostRecv),
      Extended(offsetof(verbs_context, query_device_ex), QueryDevice),
      Extended(offsetof(verbs_context, query_rt_values), QueryRtValues),
      Extended(offsetof(verbs_context, alloc_parent_domain), AllocParentDomain),
      Extended(offsetof(verbs_context, alloc_td), AllocTd),
      Extended(offsetof(verbs_context, dealloc_td), DeallocTd),
      Extended(offsetof(verbs_context, open_xrcd), OpenXrcd),
      Extended(offsetof(verbs_context, close_xrcd), CloseXrcd),
      Extended(offsetof(verbs_context, advise_mr), AdviseMr),
      Extended(offsetof(verbs_context, alloc_dm), AllocDm),
      Extended(offsetof(verbs_context, free_dm), FreeDm),
      Extended(offsetof(verbs_context, reg_dm_mr), RegDmMr),
      Extended(offsetof(verbs_context, get_srq_num), GetSrqNum),
      Extended(offsetof(verbs_context, open_qp), OpenQp),
      Extended(offsetof(verbs_context, create_srq_ex), CreateSrqEx),
      Extended(offsetof(verbs_context, create_qp_ex), CreateQpEx),
      Extended(offsetof(verbs_context, modify_qp_rate_limit), ModifyQpRateLimit),
  });
}

}  // namespace

void ExpectStockProvider(int device_fd) { opening_device_fd = device_fd; }

void OnSetOperations(void* library_context, const void* table) {
  const int device_fd = std::exchange(opening_device_fd, -1);
  if (device_fd < 0) {
    SetStockOperations(library_context, table);
    return;
  }

  const ibv_context* const verbs = PublicContextOf(library_context);
  if (verbs != nullptr && verbs->cmd_fd == device_fd) {
    const auto visible = VisibleOperations();
    Context& context = Context::Of(verbs);
    context.free_stock_context = InstallProvider(library_context, table,
                                                 {.visible = visible,
                                                  .create_cq_ex = CreateCqEx,
                                                  .query_port = QueryPort,
                                                  .free_context = FreeContext});
    if (context.free_stock_context != nullptr) return;
  }
  // Without its context, the rest of ibv_open_device fails and cleans up.
  ExplainMissingDevice("this release of libibverbs has a layout that fauxnic doesn't know");
  Context::Close(device_fd);
  SetStockOperations(library_context, table);
}

}  // namespace fauxnic::shim
