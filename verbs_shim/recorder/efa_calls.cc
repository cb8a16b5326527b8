// The functions of libefa that make queues without going through its table.

#include <dlfcn.h>

#include <cerrno>

// Our definitions are exported only if their first declarations say so.
#pragma GCC visibility push(default)
#include <infiniband/efadv.h>
#pragma GCC visibility pop

#include "traces/vocabulary.h"
#include "verbs_shim/hook/loaded_function.h"
#include "verbs_shim/recorder/journal.h"
#include "verbs_shim/recorder/provider.h"

namespace fauxnic::recorder {
namespace {

constexpr const char* kEfaLibrary = "libefa.so.1";

// The definition that ours hides: the shim's, or libefa's however that was loaded.
template <typename Function>
Function* Next(Function& /*ours*/, const char* name) {
  void* const next = dlsym(RTLD_NEXT, name);
  return next != nullptr ? reinterpret_cast<Function*>(next)
                         : shim::LoadedFunction<Function>(kEfaLibrary, name);
}

// A context that was opened outside a recording has its provider's own functions.
bool IsWrapped(const ibv_context* context) { return ProviderOf(context).free_context != nullptr; }

}  // namespace

std::optional<entry::JettyTraits> JettiesOf(ibv_context* context, const ibv_device_attr& device,
                                            const ibv_port_attr& port) {
  constexpr uint32_t kAmazon = 0x1d0f;
  if (device.vendor_id != kAmazon) return std::nullopt;
  auto* const query =
      shim::LoadedFunction<decltype(efadv_query_device)>(kEfaLibrary, "efadv_query_device");
  efadv_device_attr own{};
  if (query == nullptr || query(context, &own, sizeof(own)) != 0) return std::nullopt;
  return entry::JettyTraits{.max_msg_sz = port.max_msg_sz,
                            .max_rdma_size = own.max_rdma_size,
                            .traits = trace::kGuarded,
                            .priority = 0};
}

}  // namespace fauxnic::recorder

namespace recorder = fauxnic::recorder;

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {

ibv_qp* efadv_create_driver_qp(ibv_pd* pd, ibv_qp_init_attr* attributes, uint32_t type) {
  ibv_qp* const qp = recorder::Next(efadv_create_driver_qp, __func__)(pd, attributes, type);
  return recorder::IsWrapped(pd->context) ? recorder::NoteQp(qp, pd, *attributes) : qp;
}

ibv_qp* efadv_create_qp_ex(ibv_context* context, ibv_qp_init_attr_ex* attributes,
                           efadv_qp_init_attr* own, uint32_t size) {
  ibv_qp* const qp = recorder::Next(efadv_create_qp_ex, __func__)(context, attributes, own, size);
  return recorder::IsWrapped(context) ? recorder::NoteQp(qp, context, *attributes) : qp;
}

ibv_cq_ex* efadv_create_cq(ibv_context* context, ibv_cq_init_attr_ex* attributes,
                           efadv_cq_init_attr* own, uint32_t size) {
  auto* const next = recorder::Next(efadv_create_cq, __func__);
  const auto create = [&] { return next(context, attributes, own, size); };
  if (!recorder::IsWrapped(context)) return create();
  recorder::Introduced(context);
  return recorder::CreateCqExBy(context, attributes, create);
}

// With an answer, libfabric would use the rings itself, unseen. It is newer than our headers.
int efadv_query_cq(ibv_cq* cq, struct efadv_cq_attr* attributes, uint32_t size) {
  auto* const next = recorder::Next(efadv_query_cq, __func__);
  return next == nullptr || recorder::IsWrapped(cq->context) ? EOPNOTSUPP
                                                             : next(cq, attributes, size);
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
