// Protection, parent, thread and XRC domains.

#include <fcntl.h>

#include <array>
#include <atomic>

#include "verbs_shim/preload/destruction.h"
#include "verbs_shim/preload/objects.h"
#include "verbs_shim/preload/provider.h"

namespace fauxnic::shim {
namespace {

// It promises that one thread uses its queues, which would only save uncontended locks.
struct ThreadDomain : WithPrivateFields<ibv_td> {
  std::atomic<int> parents = 0;
};

struct Domain : WithPrivateFields<ibv_pd> {
  ThreadDomain* thread = nullptr;
};

ibv_pd* NewDomain(ibv_context* verbs, channel::Handle protecting, ThreadDomain* thread) {
  channel::Created created{};
  if (const int error = Context::Of(verbs).Call(channel::CreateDomain{protecting}, created)) {
    return NoObject(error);
  }
  if (thread != nullptr) ++thread->parents;
  return &(new Domain{{.verbs = {.context = verbs, .handle = created.handle}}, thread})->verbs;
}

}  // namespace

ibv_pd* AllocPd(ibv_context* verbs) { return NewDomain(verbs, channel::kNoHandle, nullptr); }

// The allocators are never called: the only buffers are rings, which the fabric must share.
ibv_pd* AllocParentDomain(ibv_context* verbs, ibv_parent_domain_init_attr* attributes) {
  constexpr uint32_t kKnown =
      IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT;
  ibv_td* const td = attributes->td;
  if ((attributes->comp_mask & ~kKnown) != 0 || attributes->pd == nullptr ||
      attributes->pd->context != verbs || (td != nullptr && td->context != verbs)) {
    return NoObject(EINVAL);
  }
  return NewDomain(verbs, attributes->pd->handle, td != nullptr ? &Own<ThreadDomain>(td) : nullptr);
}

int DeallocPd(ibv_pd* pd) {
  ThreadDomain* const thread = Own<Domain>(pd).thread;
  const int error = DestroyAndFree<channel::DestroyDomain>(Own<Domain>(pd));
  if (error == 0 && thread != nullptr) --thread->parents;
  return error;
}

ibv_td* AllocTd(ibv_context* verbs, ibv_td_init_attr* attributes) {
  if (attributes->comp_mask != 0) return NoObject(EINVAL);
  if (const int error = Context::Of(verbs).error()) return NoObject(error);
  return &(new ThreadDomain{{.verbs = {.context = verbs}}})->verbs;
}

int DeallocTd(ibv_td* td) {
  if (Own<ThreadDomain>(td).parents > 0) return Result(EBUSY, "a parent domain uses it");
  delete &Own<ThreadDomain>(td);
  return 0;
}

ibv_xrcd* OpenXrcd(ibv_context* verbs, ibv_xrcd_init_attr* attributes) {
  if (attributes->comp_mask >= IBV_XRCD_INIT_ATTR_RESERVED) return NoObject(EOPNOTSUPP);
  if (attributes->comp_mask != (IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS)) {
    return NoObject(EINVAL);
  }
  const std::array file = {attributes->fd};
  const bool shared = attributes->fd != -1;
  if (shared && fcntl(attributes->fd, F_GETFD) < 0) return NoObject(EBADF);
  channel::Created created{};
  if (const int error = Context::Of(verbs).Call(channel::OpenXrcd{attributes->oflags}, created,
                                                std::span(file).first(shared ? 1 : 0))) {
    return NoObject(error);
  }
  return &(new XrcDomain{{.verbs = {.context = verbs}}, created.handle})->verbs;
}

int CloseXrcd(ibv_xrcd* xrcd) {
  auto& domain = Own<XrcDomain>(xrcd);
  if (const int error = Destroy<channel::CloseXrcd>(Context::Of(xrcd->context), domain.handle)) {
    return Result(error);
  }
  delete &domain;
  return 0;
}

}  // namespace fauxnic::shim
