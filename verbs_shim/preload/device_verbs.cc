// Queries, protection domains, memory regions and address handles.

#include <algorithm>
#include <cstring>

#include "verbs_shim/preload/destruction.h"
#include "verbs_shim/preload/objects.h"
#include "verbs_shim/preload/page_check.h"
#include "verbs_shim/preload/provider.h"

namespace fauxnic::shim {
namespace {

using Domain = WithPrivateFields<ibv_pd>;
using Region = WithPrivateFields<ibv_mr>;

template <typename Command, typename Object, typename Public>
int DestroyAndFree(Public* verbs) {
  if (const int error = Destroy<Command>(Context::Of(verbs->context), verbs->handle)) {
    return Result(error);
  }
  delete &Own<Object>(verbs);
  return 0;
}

}  // namespace

// The program's headers may be older or newer than ours, and `size` is from them.
int QueryDevice(ibv_context* verbs, const ibv_query_device_ex_input* input,
                ibv_device_attr_ex* attributes, size_t size) {
  if ((input != nullptr && input->comp_mask != 0) || size < sizeof(ibv_device_attr)) {
    return Result(EINVAL);
  }
  ibv_device_attr_ex known{};
  if (const int error = Context::Of(verbs).Call(channel::QueryDevice{}, known))
    return Result(error);
  std::memset(attributes, 0, size);
  std::memcpy(attributes, &known, std::min(size, sizeof(known)));
  return 0;
}

int QueryPort(ibv_context* verbs, uint8_t port, ibv_port_attr* attributes) {
  return Result(Context::Of(verbs).Call(channel::QueryPort{port}, *attributes));
}

ibv_pd* AllocPd(ibv_context* verbs) {
  channel::Created created{};
  if (const int error = Context::Of(verbs).Call(channel::CreateDomain{}, created)) {
    return NoObject(error);
  }
  return &(new Domain{.verbs = {.context = verbs, .handle = created.handle}})->verbs;
}

int DeallocPd(ibv_pd* pd) { return DestroyAndFree<channel::DestroyDomain, Domain>(pd); }

ibv_mr* RegMr(ibv_pd* pd, void* address, size_t length, uint64_t iova, int access) {
  // A window can grant write access later, so the kernel pins such a region for writing too.
  constexpr int kWrites = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND;
  Context& context = Context::Of(pd->context);
  channel::CreateRegion::Reply created{};
  const channel::CreateRegion command = {
      .domain = pd->handle,
      .access = static_cast<uint32_t>(access),
      .address = reinterpret_cast<uint64_t>(address),
      .length = length,
      .iova = iova,
      .unpinnable = CanPin(address, length, (access & kWrites) != 0) ? 0U : 1U};
  if (const int error = context.Call(command, created)) return NoObject(error);
  ibv_mr& mr = (new Region)->verbs;
  mr.handle = created.handle;
  mr.lkey = mr.rkey = created.key;
  return &mr;
}

int DeregMr(ibv_mr* mr) { return DestroyAndFree<channel::DestroyRegion, Region>(mr); }

ibv_ah* CreateAh(ibv_pd* pd, ibv_ah_attr* attributes) {
  channel::CreateAddress::Reply created{};
  const channel::CreateAddress command = {.domain = pd->handle, .attributes = *attributes};
  if (const int error = Context::Of(pd->context).Call(command, created)) return NoObject(error);
  auto* const ah = new AddressHandle;
  ah->verbs.handle = created.handle;
  ah->vector = created.vector;
  return &ah->verbs;
}

int DestroyAh(ibv_ah* ah) { return DestroyAndFree<channel::DestroyAddress, AddressHandle>(ah); }

}  // namespace fauxnic::shim
