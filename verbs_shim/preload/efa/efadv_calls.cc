// The functions of libefa that make queues, or show their rings, without going through its table.

#include <infiniband/efadv.h>

#include "verbs_shim/hook/loaded_function.h"
#include "verbs_shim/preload/efa/provider.h"
#include "verbs_shim/preload/guard.h"

namespace fauxnic::shim::efa {
namespace {

#define FAUXNIC_LIBEFA(name) LoadedFunction<decltype(::name)>("libefa.so.1", #name)

bool IsOurs(const ibv_context* verbs) {
  const Context* const context = Context::Find(verbs->cmd_fd);
  return context != nullptr && Serves(*context);
}

constexpr const char* kSrdRules =
    "libefa wants IBV_QPT_DRIVER, a PD and two CQs, and only what efadv_query_device offers";

ibv_qp* CreateDriverQp(ibv_pd* pd, ibv_qp_init_attr* attributes, uint32_t type) {
  Because(kSrdRules);
  return FAUXNIC_LIBEFA(efadv_create_driver_qp)(pd, attributes, type);
}

ibv_qp* CreateSrdQp(ibv_context* verbs, ibv_qp_init_attr_ex* attributes, efadv_qp_init_attr* own,
                    uint32_t size) {
  Because(kSrdRules);
  return WrapFunctionsOf(FAUXNIC_LIBEFA(efadv_create_qp_ex)(verbs, attributes, own, size));
}

ibv_cq_ex* CreateEfaCq(ibv_context* verbs, ibv_cq_init_attr_ex* attributes, efadv_cq_init_attr* own,
                       uint32_t size) {
  return WrapFunctionsOf(FAUXNIC_LIBEFA(efadv_create_cq)(verbs, attributes, own, size));
}

// A program that used the rings itself would ring doorbells that nobody hears. These functions are
// newer than our headers.
template <typename Queue, typename... Rest>
int WithholdRings(const char* name, Queue* queue, Rest... rest) {
  auto* const real = LoadedFunction<int(Queue*, Rest...)>("libefa.so.1", name);
  return real == nullptr || IsOurs(queue->context) ? EOPNOTSUPP : real(queue, rest...);
}

}  // namespace
}  // namespace fauxnic::shim::efa

// NOLINTBEGIN(readability-identifier-naming,google-build-using-namespace)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
using namespace fauxnic::shim;
using namespace fauxnic::shim::efa;
using fauxnic::abi::Verb;

extern "C" {

ibv_qp* efadv_create_driver_qp(ibv_pd* pd, ibv_qp_init_attr* attributes, uint32_t type) {
  return (IsOurs(pd->context) ? kGuarded<Verb::kCreateQp, CreateDriverQp>
                              : FAUXNIC_LIBEFA(efadv_create_driver_qp))(pd, attributes, type);
}

ibv_qp* efadv_create_qp_ex(ibv_context* verbs, ibv_qp_init_attr_ex* attributes,
                           efadv_qp_init_attr* own, uint32_t size) {
  return (IsOurs(verbs) ? kGuarded<Verb::kCreateQp, CreateSrdQp>
                        : FAUXNIC_LIBEFA(efadv_create_qp_ex))(verbs, attributes, own, size);
}

ibv_cq_ex* efadv_create_cq(ibv_context* verbs, ibv_cq_init_attr_ex* attributes,
                           efadv_cq_init_attr* own, uint32_t size) {
  return (IsOurs(verbs) ? kGuarded<Verb::kCreateCq, CreateEfaCq> : FAUXNIC_LIBEFA(efadv_create_cq))(
      verbs, attributes, own, size);
}

int efadv_query_cq(ibv_cq* cq, struct efadv_cq_attr* attributes, uint32_t size) {
  return WithholdRings("efadv_query_cq", cq, attributes, size);
}

int efadv_query_qp_wqs(ibv_qp* qp, struct efadv_wq_attr* sends, struct efadv_wq_attr* receives,
                       uint32_t size) {
  return WithholdRings("efadv_query_qp_wqs", qp, sends, receives, size);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
// NOLINTEND(readability-identifier-naming,google-build-using-namespace)
