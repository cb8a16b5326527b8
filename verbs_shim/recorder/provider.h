#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include <infiniband/verbs.h>

#include "verbs_shim/recorder/entries.h"

// The operations that the recorder puts in front of a provider's.
namespace fauxnic::recorder {

// object_verbs.cc
void FreeContext(ibv_context* context);
ibv_pd* AllocPd(ibv_context* context);
ibv_pd* AllocParentDomain(ibv_context* context, ibv_parent_domain_init_attr* attributes);
int DeallocPd(ibv_pd* pd);
ibv_xrcd* OpenXrcd(ibv_context* context, ibv_xrcd_init_attr* attributes);
int CloseXrcd(ibv_xrcd* xrcd);
ibv_mr* RegMr(ibv_pd* pd, void* address, size_t length, uint64_t iova, int access);
ibv_mr* RegDmMr(ibv_pd* pd, ibv_dm* dm, uint64_t offset, size_t length, unsigned access);
ibv_mr* RegDmabufMr(ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova, int fd, int access);
int ReregMr(ibv_mr* mr, int flags, ibv_pd* pd, void* address, size_t length, int access);
int DeregMr(ibv_mr* mr);
ibv_mw* AllocMw(ibv_pd* pd, ibv_mw_type type);
int DeallocMw(ibv_mw* mw);
ibv_ah* CreateAh(ibv_pd* pd, ibv_ah_attr* attributes);
int DestroyAh(ibv_ah* ah);
ibv_srq* CreateSrq(ibv_pd* pd, ibv_srq_init_attr* attributes);
ibv_srq* CreateSrqEx(ibv_context* context, ibv_srq_init_attr_ex* attributes);
int ModifySrq(ibv_srq* srq, ibv_srq_attr* attributes, int mask);
int DestroySrq(ibv_srq* srq);
ibv_qp* CreateQp(ibv_pd* pd, ibv_qp_init_attr* attributes);
ibv_qp* CreateQpEx(ibv_context* context, ibv_qp_init_attr_ex* attributes);
ibv_qp* OpenQp(ibv_context* context, ibv_qp_open_attr* attributes);
int ModifyQp(ibv_qp* qp, ibv_qp_attr* attributes, int mask);
int ModifyQpRateLimit(ibv_qp* qp, ibv_qp_rate_limit_attr* attributes);
int AttachMcast(ibv_qp* qp, const ibv_gid* group, uint16_t lid);
int DetachMcast(ibv_qp* qp, const ibv_gid* group, uint16_t lid);
int DestroyQp(ibv_qp* qp);
// For a call that has returned `qp`, which is null if it failed.
ibv_qp* NoteQp(ibv_qp* qp, ibv_pd* pd, const ibv_qp_init_attr& attributes);
ibv_qp* NoteQp(ibv_qp* qp, ibv_context* context, const ibv_qp_init_attr_ex& attributes);

// efa_calls.cc
// Nothing unless the device is an EFA, whose queue pairs are all jetties.
std::optional<entry::JettyTraits> JettiesOf(ibv_context* context, const ibv_device_attr& device,
                                            const ibv_port_attr& port);

// completion_verbs.cc
ibv_cq* CreateCq(ibv_context* context, int depth, ibv_comp_channel* channel, int vector);
ibv_cq_ex* CreateCqEx(ibv_context* context, ibv_cq_init_attr_ex* attributes);
ibv_cq_ex* CreateCqExBy(ibv_context* context, ibv_cq_init_attr_ex* attributes,
                        const std::function<ibv_cq_ex*()>& create);
int ResizeCq(ibv_cq* cq, int depth);
int DestroyCq(ibv_cq* cq);
int PollCq(ibv_cq* cq, int capacity, ibv_wc* completions);
int ReqNotifyCq(ibv_cq* cq, int solicited_only);
void OnCqEvent(ibv_cq* cq);
void OnAsyncEvent(ibv_context* context, ibv_async_event* event);

// post_verbs.cc
int PostSend(ibv_qp* qp, ibv_send_wr* first, ibv_send_wr** bad_request);
int BindMw(ibv_qp* qp, ibv_mw* mw, ibv_mw_bind* request);
int PostRecv(ibv_qp* qp, ibv_recv_wr* first, ibv_recv_wr** bad_request);
int PostSrqRecv(ibv_srq* srq, ibv_recv_wr* first, ibv_recv_wr** bad_request);
// Whether a queue pair has the ibv_wr_* functions.
bool& IsExtended(const ibv_qp* qp);
// Stands in front of those, where it doesn't already.
void WrapBuilder(ibv_qp_ex& qp);

// What a context's provider has for each of them.
struct Provider {
  decltype(&FreeContext) free_context;
  decltype(&AllocPd) alloc_pd;
  decltype(&AllocParentDomain) alloc_parent_domain;
  decltype(&DeallocPd) dealloc_pd;
  decltype(&OpenXrcd) open_xrcd;
  decltype(&CloseXrcd) close_xrcd;
  decltype(&RegMr) reg_mr;
  decltype(&RegDmMr) reg_dm_mr;
  decltype(&RegDmabufMr) reg_dmabuf_mr;
  decltype(&ReregMr) rereg_mr;
  decltype(&DeregMr) dereg_mr;
  decltype(&AllocMw) alloc_mw;
  decltype(&DeallocMw) dealloc_mw;
  decltype(&CreateAh) create_ah;
  decltype(&DestroyAh) destroy_ah;
  decltype(&CreateSrq) create_srq;
  decltype(&CreateSrqEx) create_srq_ex;
  decltype(&ModifySrq) modify_srq;
  decltype(&DestroySrq) destroy_srq;
  decltype(&CreateQp) create_qp;
  decltype(&CreateQpEx) create_qp_ex;
  decltype(&OpenQp) open_qp;
  decltype(&ModifyQp) modify_qp;
  decltype(&ModifyQpRateLimit) modify_qp_rate_limit;
  decltype(&AttachMcast) attach_mcast;
  decltype(&DetachMcast) detach_mcast;
  decltype(&DestroyQp) destroy_qp;
  decltype(&CreateCq) create_cq;
  decltype(&CreateCqEx) create_cq_ex;
  decltype(&ResizeCq) resize_cq;
  decltype(&DestroyCq) destroy_cq;
  decltype(&PollCq) poll_cq;
  decltype(&ReqNotifyCq) req_notify_cq;
  decltype(&OnCqEvent) cq_event;
  decltype(&OnAsyncEvent) async_event;
  decltype(&PostSend) post_send;
  decltype(&BindMw) bind_mw;
  decltype(&PostRecv) post_recv;
  decltype(&PostSrqRecv) post_srq_recv;

  std::optional<entry::JettyTraits> jetties;
  std::atomic<uint32_t> introduced_in;  // The incarnation that has recorded the context's opening.
};

Provider& ProviderOf(const ibv_context* context);

// The same, having recorded the context's opening. That waits for its first use, since it can't be
// queried while the library is still setting it up.
Provider& Introduced(ibv_context* context);

void NoteOpening(const void* context, const char* device, std::span<const ibv_gid> gids,
                 uint16_t lid);

// For each time that a provider sets some of its operations.
void WrapOperations(void* library_context);

}  // namespace fauxnic::recorder
