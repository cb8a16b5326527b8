// Making, changing and deleting JFRs.

#include <memory>

#include "verbs_shim/urma/objects.h"
#include "verbs_shim/urma/provider.h"
#include "verbs_shim/urma/rules.h"

namespace fauxnic::urma {
namespace {

namespace commands = channel::urma;
using shim::NoObject;

// Its records would point at receives that are gone.
void Empty(Jfr& jfr) {
  shim::Context& link = LinkOf(&jfr);
  if (link.inherited()) return;
  Own(jfr.jfr_cfg.jfc).Purge(jfr.jfr_id.id, &jfr);
  std::unique_lock lock(jfr.jetties_mutex);
  const auto jetties = jfr.jetties;
  lock.unlock();
  for (const auto& [number, jetty] : jetties) Own(jetty).receive_jfc().Purge(number, &jfr);
  jfr.receives.Forget(link);
}

}  // namespace

urma_jfr_t* CreateJfr(urma_context_t* context, urma_jfr_cfg_t* cfg) {
  if (CheckJfc(context, cfg->jfc) != 0 || SettleOrder(cfg->trans_mode, cfg->flag) != 0 ||
      CheckTokenPolicy(cfg->flag.bs.token_policy, &cfg->token_value) != 0) {
    return NoObject(EINVAL);
  }
  if (cfg->flag.bs.tag_matching != 0) return NoObject(EINVAL, "the device has no tag matching");
  shim::Context& link = LinkOf(context);
  auto jfr = std::make_unique<Jfr>();
  const commands::CreateJfr command = {.domain = Own(context).domain,
                                       .jfc = HandleOf(cfg->jfc),
                                       .number = cfg->id,
                                       .depth = cfg->depth,
                                       .max_segments = std::max<uint32_t>(cfg->max_sge, 1),
                                       .mode = cfg->trans_mode,
                                       .min_rnr_timer = cfg->min_rnr_timer,
                                       .has_token = cfg->flag.bs.token_policy,
                                       .token = cfg->token_value.token,
                                       .element = shim::Cookie(jfr->events),
                                       .cookie = shim::Cookie(*jfr)};
  commands::QueueCreated created{};
  if (const int error = link.Call(command, created)) return NoObject(error);
  if (!jfr->receives.Map(link, created.ring, cfg->depth, command.max_segments,
                         abi::ReceiveStride(command.max_segments))) {
    return shim::Abandon<commands::DestroyJfr>(link, created.handle, ENOMEM);
  }
  jfr->jfr_id = IdOf(*context, created.number);
  jfr->jfr_cfg = *cfg;
  jfr->handle = created.handle;
  jfr->urma_jfr_opt.is_actived = true;
  return Adopt(context, jfr.release());
}

urma_status_t ModifyJfr(urma_jfr_t* jfr, urma_jfr_attr_t* attr) {
  if (attr->mask == 0) return shim::Result(EINVAL, "its mask is empty");
  if (const int error = LinkOf(jfr).error()) return error;
  shim::WorkQueue& queue = Own(jfr).receives;
  const std::lock_guard lock(queue.mutex);
  commands::ModifyJfr::Reply now{};
  const commands::ModifyJfr command = {HandleOf(jfr), attr->mask, attr->rx_threshold, attr->state};
  if (const int error = LinkOf(jfr).Call(command, now)) return error;
  if (now.state == URMA_JFR_STATE_RESET) {
    Empty(Own(jfr));
    queue.freed = queue.produced;
  }
  return URMA_SUCCESS;
}

urma_status_t QueryJfr(urma_jfr_t* jfr, urma_jfr_cfg_t* cfg, urma_jfr_attr_t* attr) {
  commands::ModifyJfr::Reply now{};
  if (const int error = LinkOf(jfr).Call(commands::ModifyJfr{HandleOf(jfr)}, now)) return error;
  *cfg = jfr->jfr_cfg;
  cfg->id = jfr->jfr_id.id;
  *attr = {.mask = JFR_RX_THRESHOLD | JFR_STATE,
           .rx_threshold = now.threshold,
           .state = static_cast<urma_jfr_state_t>(now.state)};
  return URMA_SUCCESS;
}

urma_status_t DeleteJfr(urma_jfr_t* jfr) {
  if (const int error = Own(jfr).events.Destroy<commands::DestroyJfr>(
          jfr, abi::Verb::kDestroySrq, jfr->jfr_cfg.flag.bs.non_blocking)) {
    return error;
  }
  Empty(Own(jfr));
  return Free(Own(jfr));
}

}  // namespace fauxnic::urma
