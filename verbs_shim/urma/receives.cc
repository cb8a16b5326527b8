// Posting to a JFR, directly or through a jetty.

#include "verbs_shim/preload/analysers.h"
#include "verbs_shim/urma/failures.h"
#include "verbs_shim/urma/posting.h"
#include "verbs_shim/urma/provider.h"

namespace fauxnic::urma {
namespace {

using shim::Result;

constexpr abi::Verb kPostRecv = abi::Verb::kPostRecv;

int WriteEntry(Jfr& jfr, const urma_jfr_wr_t& request) {
  shim::WorkQueue& queue = jfr.receives;
  if (const int error = CheckList(request.src, queue.max_segments)) return error;
  if (!queue.HasRoomAt(queue.produced)) {
    return Result(ENOMEM, "the JFR is full; a slot is free once its record has been polled");
  }
  auto& entry = *reinterpret_cast<abi::ReceiveEntry*>(queue.ring.slot(queue.produced));
  auto* const segments = reinterpret_cast<abi::DataSegment*>(&entry + 1);
  entry = {.id = request.user_ctx, .size = request.src.num_sge};
  if (const int error = WriteSegments(jfr.urma_ctx, {request.src.sge, entry.size}, segments))
    return error;
  if (queue.checker != nullptr) {
    queue.checker->OnPosting({.queue = queue.ring.header(),
                              .position = queue.produced,
                              .qp = jfr.jfr_id.id,
                              .id = entry.id,
                              .send = nullptr,
                              .segments = {segments, entry.size},
                              .kind = "JFR"});
  }
  ++queue.produced;
  return 0;
}

// Leaves `request` at the first one that was not posted.
int PostReceives(Jfr& jfr, uint32_t number, urma_jfr_wr_t*& request) {
  shim::Context& link = LinkOf(&jfr);
  if (const int fault = link.Admit(kPostRecv, number)) return fault;
  if (const int error = link.CheckFabric()) return Result(error, nullptr);
  shim::WorkQueue& queue = jfr.receives;
  const std::lock_guard lock(queue.mutex);
  if (queue.ring.header().mode.load() != abi::RingMode::kOpen)
    return Result(EINVAL, "the JFR isn't in the state READY");
  const uint64_t first = queue.produced;
  int error = 0;
  while (request != nullptr && (error = WriteEntry(jfr, *request)) == 0) request = request->next;
  shim::analysers::NotePosting();
  queue.ring.header().produced.store(queue.produced);
  shim::Spend(&channel::HostCosts::post_ps, queue.produced - first);
  return error;
}

urma_status_t Receive(const char* call, urma_jfr_t* jfr, uint32_t number, urma_jfr_wr_t* chain,
                      urma_jfr_wr_t** bad) {
  if (jfr == nullptr || chain == nullptr || bad == nullptr) return FailForNull(call, kPostRecv);
  const int error = PostReceives(Own(jfr), number, chain);
  if (error == 0) return URMA_SUCCESS;
  *bad = chain;
  return Fail(call, kPostRecv, error, &LinkOf(jfr));
}

}  // namespace

urma_status_t PostJfrWr(urma_jfr_t* jfr, urma_jfr_wr_t* chain, urma_jfr_wr_t** bad) {
  return Receive("urma_post_jfr_wr", jfr, jfr != nullptr ? jfr->jfr_id.id : 0, chain, bad);
}

urma_status_t PostJettyRecvWr(urma_jetty_t* jetty, urma_jfr_wr_t* chain, urma_jfr_wr_t** bad) {
  constexpr const char* kCall = "urma_post_jetty_recv_wr";
  if (jetty == nullptr) return FailForNull(kCall, kPostRecv);
  return Receive(kCall, jetty->jetty_cfg.shared.jfr, jetty->jetty_id.id, chain, bad);
}

}  // namespace fauxnic::urma
