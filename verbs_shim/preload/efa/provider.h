#pragma once

#include <infiniband/verbs.h>

#include "verbs_shim/preload/context.h"

// On an EFA device the stock libefa stays the provider. The shim stands in front of its functions,
// to ring doorbells, to wait, and for faults and explanations.
namespace fauxnic::shim::efa {

bool Serves(const Context& context);

// Sets libefa's table, and the wrappers. False if the library's layout isn't understood.
bool WrapLibefa(void* library_context, const void* table);

// What libefa has for the operations that are wrapped in other files.
struct StockOperations {
  decltype(ibv_context_ops::post_send) post_send;
  decltype(ibv_context_ops::post_recv) post_recv;
  decltype(ibv_context_ops::poll_cq) poll_cq;
  decltype(ibv_context_ops::req_notify_cq) req_notify_cq;
};
inline constinit StockOperations stock_operations{};

// posting.cc
int PostSend(ibv_qp* verbs, ibv_send_wr* first, ibv_send_wr** bad_request);
int PostRecv(ibv_qp* verbs, ibv_recv_wr* first, ibv_recv_wr** bad_request);
// Stands in front of the ibv_wr_* functions of a queue pair, if there is one that has them. Once is
// enough, and more does nothing.
ibv_qp* WrapFunctionsOf(ibv_qp* verbs);

// polling.cc
int PollCq(ibv_cq* verbs, int capacity, ibv_wc* completions);
int ReqNotifyCq(ibv_cq* verbs, int solicited_only);
ibv_cq_ex* WrapFunctionsOf(ibv_cq_ex* verbs);

}  // namespace fauxnic::shim::efa
