// Segments and their token ids. A segment is a memory region, whose key is its token id's number.

#include <infiniband/verbs.h>

#include "verbs_shim/preload/destruction.h"
#include "verbs_shim/preload/page_check.h"
#include "verbs_shim/urma/heap_copy.h"
#include "verbs_shim/urma/objects.h"
#include "verbs_shim/urma/provider.h"
#include "verbs_shim/urma/rules.h"

namespace fauxnic::urma {
namespace {

using shim::NoObject;
using shim::Result;

constexpr uint32_t kRemoteAccess = URMA_ACCESS_READ | URMA_ACCESS_WRITE | URMA_ACCESS_ATOMIC;

int CheckSegment(const urma_context_t* context, const urma_seg_cfg_t& cfg) {
  const auto& flag = cfg.flag.bs;
  if (cfg.va == 0) return Result(EINVAL, "va is 0");
  if ((flag.token_id_valid != 0) != (cfg.token_id != nullptr)) {
    return Result(EINVAL, "token_id_valid must be set exactly when there is a token_id");
  }
  if (cfg.token_id != nullptr &&
      (cfg.token_id->urma_ctx != context || cfg.token_id->ref.atomic_cnt != 0)) {
    return Result(EINVAL, "the token id is another context's, or has a segment already");
  }
  switch (flag.access) {
    case 0:
    case URMA_ACCESS_LOCAL_ONLY:
    case URMA_ACCESS_READ:
    case URMA_ACCESS_READ | URMA_ACCESS_WRITE:
    case kRemoteAccess: break;
    default:
      return Result(
          EINVAL, "LOCAL_ONLY goes with no other access, WRITE needs READ, and ATOMIC needs both");
  }
  if (flag.dsva != 0 || flag.user_iova != 0)
    return Result(EINVAL, "the device has neither dsva nor user_iova");
  return CheckTokenPolicy(flag.token_policy, &cfg.token_value);
}

channel::CreateRegion RegionFor(const Context& context, const urma_seg_cfg_t& cfg) {
  const auto& flag = cfg.flag.bs;
  const auto as = [&](uint32_t asked, uint32_t right) {
    return (flag.access & asked) != 0 ? right : 0;
  };
  const bool pins = flag.non_pin == 0;
  channel::CreateRegion region = {
      .domain = context.domain,
      .access = IBV_ACCESS_LOCAL_WRITE | as(URMA_ACCESS_READ, IBV_ACCESS_REMOTE_READ) |
                as(URMA_ACCESS_WRITE, IBV_ACCESS_REMOTE_WRITE) |
                as(URMA_ACCESS_ATOMIC, IBV_ACCESS_REMOTE_ATOMIC) |
                (pins ? 0 : IBV_ACCESS_ON_DEMAND),
      .address = cfg.va,
      .length = cfg.len,
      .iova = cfg.va,
      .unpinnable =
          pins && !shim::CanPin(reinterpret_cast<void*>(cfg.va), cfg.len, true) ? 1U : 0U};
  region.has_token = flag.token_policy != URMA_TOKEN_NONE ? 1 : 0;
  region.token = cfg.token_value.token;
  return region;
}

void Describe(const urma_context_t& context, const urma_seg_cfg_t& cfg, urma_seg_t& seg) {
  seg.ubva = {.eid = context.eid, .uasid = context.uasid, .va = cfg.va};
  seg.len = cfg.len;
  seg.attr.bs.token_policy = cfg.flag.bs.token_policy;
  seg.attr.bs.cacheable = cfg.flag.bs.cacheable;
  seg.attr.bs.access = cfg.flag.bs.access;
  seg.attr.bs.non_pin = cfg.flag.bs.non_pin;
  seg.attr.bs.user_token_id = cfg.flag.bs.token_id_valid;
}

}  // namespace

urma_token_id_t* AllocTokenId(urma_context_t* context, urma_token_id_flag_t flag) {
  if (flag.bs.multi_seg != 0) return NoObject(EINVAL, "a token id can have only one segment");
  return Adopt(context, new urma_token_id_t());
}

urma_status_t FreeTokenId(urma_token_id_t* token_id) {
  if (token_id->ref.atomic_cnt != 0) return Result(EINVAL, "a segment still has it");
  return Free(*token_id);
}

urma_target_seg_t* RegisterSeg(urma_context_t* context, urma_seg_cfg_t* cfg) {
  if (const int error = CheckSegment(context, *cfg)) return NoObject(error);
  shim::Context& link = LinkOf(context);
  channel::CreateRegion::Reply created{};
  if (const int error = link.Call(RegionFor(Own(context), *cfg), created)) return NoObject(error);
  if (link.checker() != nullptr) {
    link.checker()->OnRegistered({.key = created.key,
                                  .address = cfg->va,
                                  .iova = cfg->va,
                                  .length = cfg->len,
                                  .pinned = cfg->flag.bs.non_pin == 0,
                                  .remote = (cfg->flag.bs.access & kRemoteAccess) != 0});
  }
  auto* const segment = new Segment();
  Describe(*context, *cfg, segment->seg);
  segment->user_ctx = cfg->user_ctx;
  segment->handle = created.handle;
  segment->token = cfg->token_value.token;
  segment->token_id = cfg->token_id != nullptr ? cfg->token_id : AllocTokenId(context, {});
  segment->token_id->token_id = segment->seg.token_id = created.key;
  ++segment->token_id->ref.atomic_cnt;
  return Adopt(context, segment);
}

urma_status_t UnregisterSeg(urma_target_seg_t* segment) {
  if (Own(segment).imported) return Result(EINVAL, "the segment is an imported one");
  shim::Context& link = LinkOf(segment);
  if (const int error = shim::Destroy<channel::DestroyRegion>(link, segment->handle)) return error;
  if (link.checker() != nullptr) link.checker()->OnDeregistered(segment->seg.token_id);
  --segment->token_id->ref.atomic_cnt;
  if (segment->seg.attr.bs.user_token_id == 0) Free(*segment->token_id);
  return Free(Own(segment));
}

urma_status_t GetSegCtx(urma_target_seg_t* segment, urma_seg_t** description, uint32_t* size) {
  *size = sizeof(segment->seg);
  *description = HeapCopy(segment->seg);
  return *description != nullptr ? URMA_SUCCESS : URMA_ENOMEM;
}

urma_target_seg_t* ImportSeg(urma_context_t* context, urma_seg_t* remote, urma_token_t* token,
                             uint64_t /*address*/, urma_import_seg_flag_t flag) {
  if (const int error = CheckTokenPolicy(remote->attr.bs.token_policy, token))
    return NoObject(error);
  if (flag.bs.mapping != URMA_SEG_NOMAP)
    return NoObject(EINVAL, "the device can't map a segment for loads and stores");
  auto* const segment = new Segment();
  segment->seg = *remote;
  segment->token = token != nullptr ? token->token : 0;
  segment->imported = true;
  return Adopt(context, segment);
}

urma_status_t UnimportSeg(urma_target_seg_t* segment) {
  if (!Own(segment).imported) return Result(EINVAL, "the segment is a registered one");
  return Free(Own(segment));
}

}  // namespace fauxnic::urma
