#include "verbs_shim/preload/provider.h"

#include <array>
#include <utility>

#include "verbs_shim/hook/library_layout.h"
#include "verbs_shim/preload/context.h"
#include "verbs_shim/preload/efa/provider.h"
#include "verbs_shim/preload/environment.h"
#include "verbs_shim/preload/guard.h"

namespace fauxnic::shim {
namespace {

using abi::Verb;

constinit thread_local int opening_device_fd = -1;

template <typename Function>
PublicOperation Basic(size_t offset_in_ops, Function* function) {
  return {BasicOffset(offset_in_ops), reinterpret_cast<AnyFunction>(function)};
}

template <typename Function>
PublicOperation Extended(size_t offset, Function* function) {
  return {ExtendedOffset(offset), reinterpret_cast<AnyFunction>(function)};
}

void FreeContext(ibv_context* verbs) {
  const auto free_stock_context = Context::Of(verbs).free_stock_context;
  Context::Close(verbs->cmd_fd);
  free_stock_context(verbs);
}

auto VisibleOperations() {
  return std::to_array({
      Basic(offsetof(ibv_context_ops, _compat_alloc_pd), kGuarded<Verb::kAllocPd, AllocPd>),
      Basic(offsetof(ibv_context_ops, _compat_dealloc_pd), kGuarded<Verb::kDeallocPd, DeallocPd>),
      Basic(offsetof(ibv_context_ops, _compat_reg_mr), kGuarded<Verb::kRegMr, RegMr>),
      Basic(offsetof(ibv_context_ops, _compat_dereg_mr), kGuarded<Verb::kDeregMr, DeregMr>),
      Basic(offsetof(ibv_context_ops, _compat_rereg_mr), kGuarded<Verb::kReregMr, ReregMr>),
      Basic(offsetof(ibv_context_ops, alloc_mw), kGuarded<Verb::kAllocMw, AllocMw>),
      Basic(offsetof(ibv_context_ops, bind_mw), BindMw),
      Basic(offsetof(ibv_context_ops, dealloc_mw), kGuarded<Verb::kDeallocMw, DeallocMw>),
      Basic(offsetof(ibv_context_ops, _compat_create_ah), kGuarded<Verb::kCreateAh, CreateAh>),
      Basic(offsetof(ibv_context_ops, _compat_destroy_ah), kGuarded<Verb::kDestroyAh, DestroyAh>),
      Basic(offsetof(ibv_context_ops, _compat_create_cq), kGuarded<Verb::kCreateCq, CreateCq>),
      Basic(offsetof(ibv_context_ops, _compat_resize_cq), kGuarded<Verb::kResizeCq, ResizeCq>),
      Basic(offsetof(ibv_context_ops, _compat_destroy_cq), kGuarded<Verb::kDestroyCq, DestroyCq>),
      Basic(offsetof(ibv_context_ops, poll_cq), PollCq),
      Basic(offsetof(ibv_context_ops, req_notify_cq), kGuarded<Verb::kReqNotifyCq, ReqNotifyCq>),
      Basic(offsetof(ibv_context_ops, _compat_cq_event), OnCqEvent),
      Basic(offsetof(ibv_context_ops, _compat_create_srq), kGuarded<Verb::kCreateSrq, CreateSrq>),
      Basic(offsetof(ibv_context_ops, _compat_modify_srq), kGuarded<Verb::kModifySrq, ModifySrq>),
      Basic(offsetof(ibv_context_ops, _compat_query_srq), kGuarded<Verb::kQuerySrq, QuerySrq>),
      Basic(offsetof(ibv_context_ops, _compat_destroy_srq),
            kGuarded<Verb::kDestroySrq, DestroySrq>),
      Basic(offsetof(ibv_context_ops, post_srq_recv), PostSrqRecv),
      Basic(offsetof(ibv_context_ops, _compat_create_qp), kGuarded<Verb::kCreateQp, CreateQp>),
      Basic(offsetof(ibv_context_ops, _compat_modify_qp), kGuarded<Verb::kModifyQp, ModifyQp>),
      Basic(offsetof(ibv_context_ops, _compat_query_qp), kGuarded<Verb::kQueryQp, QueryQp>),
      Basic(offsetof(ibv_context_ops, _compat_destroy_qp), kGuarded<Verb::kDestroyQp, DestroyQp>),
      Basic(offsetof(ibv_context_ops, _compat_attach_mcast),
            kGuarded<Verb::kAttachMcast, AttachMcast>),
      Basic(offsetof(ibv_context_ops, _compat_detach_mcast),
            kGuarded<Verb::kDetachMcast, DetachMcast>),
      Basic(offsetof(ibv_context_ops, post_send), PostSend),
      Basic(offsetof(ibv_context_ops, post_recv), PostRecv),
      Extended(offsetof(verbs_context, query_device_ex), kGuarded<Verb::kQueryDevice, QueryDevice>),
      Extended(offsetof(verbs_context, query_rt_values),
               kGuarded<Verb::kQueryRtValuesEx, QueryRtValues>),
      Extended(offsetof(verbs_context, alloc_parent_domain),
               kGuarded<Verb::kAllocParentDomain, AllocParentDomain>),
      Extended(offsetof(verbs_context, alloc_td), kGuarded<Verb::kAllocTd, AllocTd>),
      Extended(offsetof(verbs_context, dealloc_td), kGuarded<Verb::kDeallocTd, DeallocTd>),
      Extended(offsetof(verbs_context, open_xrcd), kGuarded<Verb::kOpenXrcd, OpenXrcd>),
      Extended(offsetof(verbs_context, close_xrcd), kGuarded<Verb::kCloseXrcd, CloseXrcd>),
      Extended(offsetof(verbs_context, advise_mr), kGuarded<Verb::kAdviseMr, AdviseMr>),
      Extended(offsetof(verbs_context, alloc_dm), kGuarded<Verb::kAllocDm, AllocDm>),
      Extended(offsetof(verbs_context, free_dm), kGuarded<Verb::kFreeDm, FreeDm>),
      Extended(offsetof(verbs_context, reg_dm_mr), kGuarded<Verb::kRegDmMr, RegDmMr>),
      Extended(offsetof(verbs_context, get_srq_num), kGuarded<Verb::kGetSrqNum, GetSrqNum>),
      Extended(offsetof(verbs_context, open_qp), kGuarded<Verb::kOpenQp, OpenQp>),
      Extended(offsetof(verbs_context, create_srq_ex), kGuarded<Verb::kCreateSrq, CreateSrqEx>),
      Extended(offsetof(verbs_context, create_qp_ex), kGuarded<Verb::kCreateQp, CreateQpEx>),
      Extended(offsetof(verbs_context, modify_qp_rate_limit),
               kGuarded<Verb::kModifyQpRateLimit, ModifyQpRateLimit>),
  });
}

bool TakeOver(Context& context, void* library_context, const void* table) {
  const auto visible = VisibleOperations();
  context.free_stock_context =
      InstallProvider(library_context, table,
                      {.visible = visible,
                       .create_cq_ex = kGuarded<Verb::kCreateCq, CreateCqEx>,
                       .query_port = kGuarded<Verb::kQueryPort, QueryPort>,
                       .free_context = FreeContext});
  return context.free_stock_context != nullptr;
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
    Context& context = Context::Of(verbs);
    if (efa::Serves(context) ? efa::WrapLibefa(library_context, table)
                             : TakeOver(context, library_context, table)) {
      return;
    }
  }
  // Without its context, the rest of ibv_open_device fails and cleans up.
  ExplainMissingDevice("this release of libibverbs has a layout that fauxnic doesn't know");
  Context::Close(device_fd);
  SetStockOperations(library_context, table);
}

}  // namespace fauxnic::shim
