#include "verbs_shim/preload/efa/provider.h"

#include <array>
#include <utility>

#include "verbs_shim/hook/library_layout.h"
#include "verbs_shim/preload/efa/objects.h"
#include "verbs_shim/preload/guard.h"
#include "verbs_shim/preload/provider.h"

namespace fauxnic::shim::efa {
namespace {

using abi::Verb;

// libefa's function for the operation that `Like` is on other devices.
template <auto Like>
struct Stock;

template <typename Result, typename... Parameters, Result (*Like)(Parameters...)>
struct Stock<Like> {
  static Result Call(Parameters... arguments) { return function(arguments...); }
  static inline Result (*function)(Parameters...) = nullptr;
};

constexpr const char* kQpRules =
    "libefa has only UD queue pairs and, through efadv, SRD ones, within efadv_query_device's "
    "limits";

ibv_qp* CreateQp(ibv_pd* pd, ibv_qp_init_attr* attributes) {
  Because(kQpRules);
  return Stock<shim::CreateQp>::Call(pd, attributes);
}

ibv_qp* CreateQpEx(ibv_context* verbs, ibv_qp_init_attr_ex* attributes) {
  Because(kQpRules);
  return WrapFunctionsOf(Stock<shim::CreateQpEx>::Call(verbs, attributes));
}

ibv_cq_ex* CreateCqEx(ibv_context* verbs, ibv_cq_init_attr_ex* attributes) {
  return WrapFunctionsOf(Stock<shim::CreateCqEx>::Call(verbs, attributes));
}

// Queues from a function that was taken from libefa by dlsym have passed the shim by. None can
// be used before this.
int ModifyQp(ibv_qp* verbs, ibv_qp_attr* attributes, int mask) {
  WrapFunctionsOf(verbs);
  WrapFunctionsOf(reinterpret_cast<ibv_cq_ex*>(verbs->send_cq));
  WrapFunctionsOf(reinterpret_cast<ibv_cq_ex*>(verbs->recv_cq));
  return Stock<shim::ModifyQp>::Call(verbs, attributes, mask);
}

void OnCqEvent(ibv_cq* verbs) {
  Stock<shim::OnCqEvent>::Call(verbs);
  shim::OnCqEvent(verbs);
}

void Forget(const Context& context) { delete std::exchange(Objects::Of(context), nullptr); }

void FreeContext(ibv_context* verbs) {
  Forget(Context::Of(verbs));
  Context::Close(verbs->cmd_fd);
  Stock<FreeContext>::Call(verbs);
}

template <typename Function>
Wrapper Around(auto operation, Function* ours, Function*& theirs) {
  return {operation, reinterpret_cast<AnyFunction>(ours), reinterpret_cast<AnyFunction*>(&theirs)};
}

template <Verb Name, auto Like, auto Ours = Stock<Like>::Call>
Wrapper Guarded(auto operation) {
  // NOLINTNEXTLINE(google-readability-casting): it takes the template's argument for a cast.
  return Around(operation, kGuarded<Name, Ours>, Stock<Like>::function);
}

#define BASIC(field) BasicOffset(offsetof(ibv_context_ops, field))
#define EXTENDED(field) ExtendedOffset(offsetof(verbs_context, field))
auto Wrappers() {
  return std::array{
      Guarded<Verb::kQueryDevice, QueryDevice>(EXTENDED(query_device_ex)),
      Guarded<Verb::kQueryPort, QueryPort>(HiddenOperation::kQueryPort),
      Guarded<Verb::kAllocPd, AllocPd>(BASIC(_compat_alloc_pd)),
      Guarded<Verb::kDeallocPd, DeallocPd>(BASIC(_compat_dealloc_pd)),
      Guarded<Verb::kRegMr, RegMr>(BASIC(_compat_reg_mr)),
      Guarded<Verb::kDeregMr, DeregMr>(BASIC(_compat_dereg_mr)),
      Guarded<Verb::kCreateAh, CreateAh>(BASIC(_compat_create_ah)),
      Guarded<Verb::kDestroyAh, DestroyAh>(BASIC(_compat_destroy_ah)),
      Guarded<Verb::kCreateCq, CreateCq>(BASIC(_compat_create_cq)),
      Guarded<Verb::kCreateCq, shim::CreateCqEx, CreateCqEx>(HiddenOperation::kCreateCqEx),
      Guarded<Verb::kDestroyCq, DestroyCq>(BASIC(_compat_destroy_cq)),
      Guarded<Verb::kCreateQp, shim::CreateQp, CreateQp>(BASIC(_compat_create_qp)),
      Guarded<Verb::kCreateQp, shim::CreateQpEx, CreateQpEx>(EXTENDED(create_qp_ex)),
      Guarded<Verb::kModifyQp, shim::ModifyQp, ModifyQp>(BASIC(_compat_modify_qp)),
      Guarded<Verb::kQueryQp, QueryQp>(BASIC(_compat_query_qp)),
      Guarded<Verb::kDestroyQp, DestroyQp>(BASIC(_compat_destroy_qp)),
      Around(BASIC(post_send), PostSend, stock_operations.post_send),
      Around(BASIC(post_recv), PostRecv, stock_operations.post_recv),
      Around(BASIC(poll_cq), PollCq, stock_operations.poll_cq),
      Around(BASIC(req_notify_cq), kGuarded<Verb::kReqNotifyCq, ReqNotifyCq>,
             stock_operations.req_notify_cq),
      Around(BASIC(_compat_cq_event), OnCqEvent, Stock<shim::OnCqEvent>::function),
      Around(HiddenOperation::kFreeContext, FreeContext, Stock<FreeContext>::function),
  };
}
#undef BASIC
#undef EXTENDED

}  // namespace

bool Serves(const Context& context) { return Objects::Of(context) != nullptr; }

bool WrapLibefa(void* library_context, const void* table) {
  SetStockOperations(library_context, table);
  if (WrapProvider(library_context, Wrappers())) return true;
  Forget(Context::Of(PublicContextOf(library_context)));
  return false;
}

}  // namespace fauxnic::shim::efa
