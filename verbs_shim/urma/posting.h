#pragma once

#include <urma_api.h>

#include <span>

#include "verbs_shim/urma/objects.h"

namespace fauxnic::urma {

// Copies a request's local SGEs into its entry. It returns 0 or EINVAL, and notes the cause.
inline int WriteSegments(const urma_context_t* context, std::span<const urma_sge_t> list,
                         abi::DataSegment* out) {
  for (const urma_sge_t& sge : list) {
    const bool registered =
        sge.tseg != nullptr && sge.tseg->urma_ctx == context && !Own(sge.tseg).imported;
    if (!registered && sge.len > 0) {
      return shim::Result(EINVAL, "a local SGE needs a segment that is registered in this context");
    }
    *out++ = {
        .address = sge.addr, .length = sge.len, .key = registered ? sge.tseg->seg.token_id : 0};
  }
  return 0;
}

inline int CheckList(const urma_sg_t& list, uint32_t most) {
  if (list.num_sge > most) return shim::Result(EINVAL, "it has more SGEs than its queue's max_sge");
  return list.num_sge > 0 && list.sge == nullptr ? shim::Result(EINVAL, "its list of SGEs is null")
                                                 : 0;
}

}  // namespace fauxnic::urma
