#pragma once

#include <urma_api.h>

#include <cerrno>
#include <cstdint>

#include "verbs_shim/preload/refusals.h"

// The rules that queues, targets and segments share. Each returns 0 or EINVAL, and notes its cause.
namespace fauxnic::urma {

// Replaces the order type 0 in `flag` by the mode's own.
int SettleOrder(urma_transport_mode_t mode, auto& flag) {
  if (mode != URMA_TM_RM && mode != URMA_TM_RC && mode != URMA_TM_UM) {
    return shim::Result(EINVAL, "trans_mode must be RM, RC or UM");
  }
  const uint32_t usual = mode == URMA_TM_RM ? URMA_OI : mode == URMA_TM_RC ? URMA_OL : URMA_NO;
  const uint32_t order = flag.bs.order_type == URMA_DEF_ORDER ? usual : flag.bs.order_type;
  if (order != usual && (mode != URMA_TM_RC || (order != URMA_OT && order != URMA_NO))) {
    return shim::Result(EINVAL,
                        "the order type must be OI in RM, NO in UM, and OT, OL or NO in RC");
  }
  flag.bs.order_type = order;
  return 0;
}

inline int CheckJfc(const urma_context_t* context, const urma_jfc_t* jfc) {
  return jfc != nullptr && jfc->urma_ctx == context
             ? 0
             : shim::Result(EINVAL, "it needs a JFC of its own context");
}

inline int CheckTokenPolicy(uint32_t policy, const urma_token_t* token) {
  if (policy > URMA_TOKEN_PLAIN_TEXT) {
    return shim::Result(EINVAL, "the device has only the token policies NONE and PLAIN_TEXT");
  }
  return policy != URMA_TOKEN_NONE && token == nullptr
             ? shim::Result(EINVAL, "the token policy needs a token")
             : 0;
}

}  // namespace fauxnic::urma
