// Memory regions and memory windows.

#include <span>

#include "verbs_shim/preload/destruction.h"
#include "verbs_shim/preload/objects.h"
#include "verbs_shim/preload/page_check.h"
#include "verbs_shim/preload/provider.h"

namespace fauxnic::shim {
namespace {

struct Region : WithPrivateFields<ibv_mr> {
  void Become(const channel::CreateRegion& next) {
    made_as = next;
    MarkPinned(*this, Pins(next));
  }
  static bool Pins(const channel::CreateRegion& region) {
    return (region.access & IBV_ACCESS_ON_DEMAND) == 0 &&
           region.device_memory == channel::kNoHandle;
  }

  channel::CreateRegion made_as{};
};

using Window = WithPrivateFields<ibv_mw>;

// A window can grant write access later, so the kernel pins such a region for writing too.
void CheckPages(channel::CreateRegion& region) {
  constexpr int kWrites = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND;
  const bool good = !Region::Pins(region) || CanPin(reinterpret_cast<void*>(region.address),
                                                    region.length, (region.access & kWrites) != 0);
  region.unpinnable = good ? 0 : 1;
}

void ShowToChecker(const Context& context, uint32_t key, const channel::CreateRegion& region) {
  constexpr int kRemote =
      IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
  if (context.checker() == nullptr || region.device_memory != channel::kNoHandle) return;
  context.checker()->OnRegistered(
      {.key = key,
       .address = region.address,
       .iova = (region.access & IBV_ACCESS_ZERO_BASED) != 0 ? 0 : region.iova,
       .length = region.length,
       .pinned = Region::Pins(region),
       .remote = (region.access & kRemote) != 0});
}

ibv_mr* Register(ibv_pd* pd, channel::CreateRegion command) {
  channel::CreateRegion::Reply created{};
  if (const int error = RegisterRegion(Context::Of(pd->context), command, created)) {
    return NoObject(error);
  }
  auto* const region = new Region;
  region->Become(command);
  region->verbs = {.context = pd->context,
                   .pd = pd,
                   .addr = nullptr,
                   .length = command.length,
                   .handle = created.handle,
                   .lkey = created.key,
                   .rkey = created.key};
  return &region->verbs;
}

}  // namespace

int RegisterRegion(Context& context, channel::CreateRegion& region,
                   channel::CreateRegion::Reply& created) {
  CheckPages(region);
  if (const int error = context.Call(region, created)) return error;
  ShowToChecker(context, created.key, region);
  return 0;
}

ibv_mr* RegMr(ibv_pd* pd, void* address, size_t length, uint64_t iova, int access) {
  return Register(pd, {.domain = pd->handle,
                       .access = static_cast<uint32_t>(access),
                       .address = reinterpret_cast<uint64_t>(address),
                       .length = length,
                       .iova = iova,
                       .unpinnable = 0});
}

ibv_mr* RegDmMr(ibv_pd* pd, ibv_dm* dm, uint64_t offset, size_t length, unsigned access) {
  if (dm->context != pd->context) return NoObject(EINVAL);
  return Register(pd, {.domain = pd->handle,
                       .access = access,
                       .address = offset,
                       .length = length,
                       .iova = 0,
                       .unpinnable = 0,
                       .device_memory = dm->handle});
}

// The library brings the public fields up to date.
int ReregMr(ibv_mr* mr, int flags, ibv_pd* pd, void* address, size_t length, int access) {
  auto& region = Own<Region>(mr);
  channel::ModifyRegion command = {.handle = mr->handle, .becomes = region.made_as};
  channel::CreateRegion& next = command.becomes;
  if (flags == 0) return Result(EINVAL);
  if ((flags & IBV_REREG_MR_CHANGE_PD) != 0) {
    if (pd == nullptr || pd->context != mr->context) return Result(EINVAL);
    next.domain = pd->handle;
  }
  if ((flags & IBV_REREG_MR_CHANGE_TRANSLATION) != 0) {
    next.address = next.iova = reinterpret_cast<uint64_t>(address);
    next.length = length;
  }
  if ((flags & IBV_REREG_MR_CHANGE_ACCESS) != 0) next.access = static_cast<uint32_t>(access);
  CheckPages(next);
  channel::Nothing nothing;
  if (const int error = Context::Of(mr->context).Call(command, nothing)) return Result(error);
  ShowToChecker(Context::Of(mr->context), mr->lkey, next);
  region.Become(next);
  return 0;
}

int DeregMr(ibv_mr* mr) {
  channel::Checker* const checker = Context::Of(mr->context).checker();
  const uint32_t key = mr->lkey;
  const int error = DestroyAndFree<channel::DestroyRegion>(Own<Region>(mr));
  if (error == 0 && checker != nullptr) checker->OnDeregistered(key);
  return error;
}

int AdviseMr(ibv_pd* pd, ibv_advise_mr_advice advice, uint32_t flags, ibv_sge* segments,
             uint32_t count) {
  if (advice > IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT) return Result(ENOTSUP);
  if ((flags & ~IBV_ADVISE_MR_FLAG_FLUSH) != 0) return Result(EINVAL);
  const bool waits = flags != 0;
  for (const ibv_sge& segment : std::span(segments, count)) {
    const channel::Prefetch command = {.segment = segment,
                                       .domain = pd->handle,
                                       .advice = static_cast<uint16_t>(advice),
                                       .waits = static_cast<uint16_t>(waits)};
    channel::Prefetch::Reply fetched{};
    if (const int error = Context::Of(pd->context).Call(command, fetched)) return Result(error);
    // Only a caller who waits can hear that a page is missing.
    if (waits && advice != IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT &&
        !CanPin(reinterpret_cast<void*>(fetched.address), segment.length,
                advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE)) {
      return Result(EFAULT);
    }
  }
  return 0;
}

ibv_mw* AllocMw(ibv_pd* pd, ibv_mw_type type) {
  channel::CreateWindow::Reply created{};
  const channel::CreateWindow command = {.domain = pd->handle, .type = type};
  if (const int error = Context::Of(pd->context).Call(command, created)) return NoObject(error);
  auto* const window = new Window;
  window->verbs = {.context = pd->context,
                   .pd = pd,
                   .rkey = created.key,
                   .handle = created.handle,
                   .type = type};
  return &window->verbs;
}

int DeallocMw(ibv_mw* mw) { return DestroyAndFree<channel::DestroyWindow>(Own<Window>(mw)); }

}  // namespace fauxnic::shim
