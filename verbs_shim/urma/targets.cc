// Imported JFRs and jetties. They are only this process's notes: a wrong one fails when it is used.

#include <cstring>

#include "verbs_shim/urma/heap_copy.h"
#include "verbs_shim/urma/objects.h"
#include "verbs_shim/urma/provider.h"
#include "verbs_shim/urma/rules.h"

namespace fauxnic::urma {
namespace {

using shim::NoObject;
using shim::Result;

Target* Import(urma_context_t* context, const urma_jetty_id_t& id, urma_target_type_t type,
               auto& remote, const urma_token_t* token) {
  if (SettleOrder(remote.trans_mode, remote.flag) != 0 ||
      CheckTokenPolicy(remote.flag.bs.token_policy, token) != 0) {
    return NoObject(EINVAL);
  }
  if (const int error = LinkOf(context).error()) return NoObject(error);
  auto* const target = new Target();
  target->id = id;
  target->trans_mode = remote.trans_mode;
  target->type = type;
  target->flag = remote.flag;
  target->tp_type = remote.tp_type;
  target->token = token != nullptr ? token->token : 0;
  return Adopt(context, target);
}

urma_status_t Advise(const SendQueue& sends, const urma_target_jetty_t& target) {
  return sends.cfg.trans_mode == URMA_TM_RM && target.trans_mode == URMA_TM_RM
             ? URMA_SUCCESS
             : Result(EINVAL, "advice is only for RM");
}

}  // namespace

urma_status_t GetRjetty(urma_jetty_t* jetty, urma_rjetty_t** description, uint32_t* size) {
  urma_rjetty_t made;
  std::memset(&made, 0, sizeof(made));  // Its padding is sent to peers too.
  made.jetty_id = jetty->jetty_id;
  made.trans_mode = jetty->jetty_cfg.jfs_cfg.trans_mode;
  made.type = URMA_JETTY;
  made.flag.bs.order_type = jetty->jetty_cfg.jfs_cfg.flag.bs.order_type;
  made.flag.bs.token_policy = jetty->jetty_cfg.shared.jfr->jfr_cfg.flag.bs.token_policy;
  *size = sizeof(made);
  *description = HeapCopy(made);
  return *description != nullptr ? URMA_SUCCESS : URMA_ENOMEM;
}

urma_target_jetty_t* ImportJfr(urma_context_t* context, urma_rjfr_t* remote, urma_token_t* token) {
  return Import(context, remote->jfr_id, URMA_JFR, *remote, token);
}

urma_target_jetty_t* ImportJetty(urma_context_t* context, urma_rjetty_t* remote,
                                 urma_token_t* token) {
  if (remote->type == URMA_JETTY_GROUP) return NoObject(EINVAL, "the device has no jetty groups");
  if (remote->tp_type == (remote->trans_mode == URMA_TM_UM ? URMA_RTP : URMA_UTP)) {
    return NoObject(EINVAL, "tp_type can't be RTP in UM, nor UTP in the reliable modes");
  }
  return Import(context, remote->jetty_id, remote->type, *remote, token);
}

urma_status_t Unimport(urma_target_jetty_t* target) {
  if (Own(target).bindings > 0) return Result(EBUSY, "a jetty is bound to it; unbind that first");
  return Free(Own(target));
}

urma_status_t BindJetty(urma_jetty_t* jetty, urma_target_jetty_t* target) {
  const urma_jfs_cfg_t& cfg = jetty->jetty_cfg.jfs_cfg;
  if (cfg.trans_mode != URMA_TM_RC || target->trans_mode != URMA_TM_RC ||
      cfg.flag.bs.order_type != target->flag.bs.order_type) {
    return Result(EPERM, "both sides must be RC, and have the same order type");
  }
  if (target->urma_ctx != jetty->urma_ctx) return Result(EINVAL, "the target is another context's");
  if (const int error = LinkOf(jetty).error()) return error;
  const std::lock_guard lock(Own(jetty).sends.mutex);
  if (jetty->remote_jetty == target) return URMA_SUCCESS;
  if (jetty->remote_jetty != nullptr) return Result(EEXIST, "the jetty is bound already");
  jetty->remote_jetty = target;
  ++Own(target).bindings;
  return URMA_SUCCESS;
}

urma_status_t UnbindJetty(urma_jetty_t* jetty) {
  // A forked child takes no lock, since another thread may have held it at the fork.
  std::unique_lock lock(Own(jetty).sends.mutex, std::defer_lock);
  if (!LinkOf(jetty).inherited()) lock.lock();
  if (jetty->remote_jetty == nullptr) return Result(EINVAL, "the jetty isn't bound");
  --Own(jetty->remote_jetty).bindings;
  jetty->remote_jetty = nullptr;
  return URMA_SUCCESS;
}

urma_status_t AdviseJfr(urma_jfs_t* jfs, urma_target_jetty_t* target) {
  return Advise(Own(jfs).sends, *target);
}

urma_status_t AdviseJetty(urma_jetty_t* jetty, urma_target_jetty_t* target) {
  return Advise(Own(jetty).sends, *target);
}

}  // namespace fauxnic::urma
