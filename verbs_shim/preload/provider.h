#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>

#include <infiniband/verbs.h>

#include "verbs_shim/preload/context.h"
#include "verbs_shim/preload/refusals.h"

// The operations that the shim gives libibverbs. The library answers the rest with EOPNOTSUPP.
namespace fauxnic::shim {

// Stands in for the library's verbs_set_ops.
void OnSetOperations(void* library_context, const void* table);

// The next table that this thread sets is the stock provider's, for this device file.
void ExpectStockProvider(int device_fd);

// device_verbs.cc
int QueryDevice(ibv_context* verbs, const ibv_query_device_ex_input* input,
                ibv_device_attr_ex* attributes, size_t size);
int QueryPort(ibv_context* verbs, uint8_t port, ibv_port_attr* attributes);
int QueryRtValues(ibv_context* verbs, ibv_values_ex* values);
ibv_ah* CreateAh(ibv_pd* pd, ibv_ah_attr* attributes);
int DestroyAh(ibv_ah* ah);

// domain_verbs.cc
ibv_pd* AllocPd(ibv_context* verbs);
ibv_pd* AllocParentDomain(ibv_context* verbs, ibv_parent_domain_init_attr* attributes);
int DeallocPd(ibv_pd* pd);
ibv_td* AllocTd(ibv_context* verbs, ibv_td_init_attr* attributes);
int DeallocTd(ibv_td* td);
ibv_xrcd* OpenXrcd(ibv_context* verbs, ibv_xrcd_init_attr* attributes);
int CloseXrcd(ibv_xrcd* xrcd);

// memory_verbs.cc
// The part of ibv_reg_mr that is the kernel's.
int RegisterRegion(Context& context, channel::CreateRegion& region,
                   channel::CreateRegion::Reply& created);
ibv_mr* RegMr(ibv_pd* pd, void* address, size_t length, uint64_t iova, int access);
ibv_mr* RegDmMr(ibv_pd* pd, ibv_dm* dm, uint64_t offset, size_t length, unsigned access);
int ReregMr(ibv_mr* mr, int flags, ibv_pd* pd, void* address, size_t length, int access);
int DeregMr(ibv_mr* mr);
int AdviseMr(ibv_pd* pd, ibv_advise_mr_advice advice, uint32_t flags, ibv_sge* segments,
             uint32_t count);
ibv_mw* AllocMw(ibv_pd* pd, ibv_mw_type type);
int DeallocMw(ibv_mw* mw);

// device_memory_verbs.cc
ibv_dm* AllocDm(ibv_context* verbs, ibv_alloc_dm_attr* attributes);
int FreeDm(ibv_dm* dm);

// completion_verbs.cc
ibv_cq* CreateCq(ibv_context* verbs, int depth, ibv_comp_channel* channel, int vector);
ibv_cq_ex* CreateCqEx(ibv_context* verbs, ibv_cq_init_attr_ex* attributes);
int ResizeCq(ibv_cq* verbs, int depth);
int DestroyCq(ibv_cq* verbs);
int PollCq(ibv_cq* verbs, int capacity, ibv_wc* completions);
int ReqNotifyCq(ibv_cq* verbs, int solicited_only);
void Arm(abi::CompletionRingHeader& header, abi::Arming wanted);
void OnCqEvent(ibv_cq* verbs);

// receive_verbs.cc
ibv_srq* CreateSrq(ibv_pd* pd, ibv_srq_init_attr* attributes);
ibv_srq* CreateSrqEx(ibv_context* verbs, ibv_srq_init_attr_ex* attributes);
int ModifySrq(ibv_srq* srq, ibv_srq_attr* attributes, int mask);
int QuerySrq(ibv_srq* srq, ibv_srq_attr* attributes);
int GetSrqNum(ibv_srq* verbs, uint32_t* number);
int DestroySrq(ibv_srq* verbs);
int PostSrqRecv(ibv_srq* verbs, ibv_recv_wr* request, ibv_recv_wr** bad_request);
int PostRecv(ibv_qp* verbs, ibv_recv_wr* request, ibv_recv_wr** bad_request);

// queue_pair_verbs.cc
ibv_qp* CreateQp(ibv_pd* pd, ibv_qp_init_attr* attributes);
ibv_qp* CreateQpEx(ibv_context* verbs, ibv_qp_init_attr_ex* attributes);
ibv_qp* OpenQp(ibv_context* verbs, ibv_qp_open_attr* attributes);
int ModifyQp(ibv_qp* verbs, ibv_qp_attr* attributes, int mask);
int ModifyQpRateLimit(ibv_qp* verbs, ibv_qp_rate_limit_attr* attributes);
int QueryQp(ibv_qp* verbs, ibv_qp_attr* attributes, int mask, ibv_qp_init_attr* init_attributes);
int AttachMcast(ibv_qp* verbs, const ibv_gid* group, uint16_t lid);
int DetachMcast(ibv_qp* verbs, const ibv_gid* group, uint16_t lid);
int DestroyQp(ibv_qp* verbs);

// send_verbs.cc
int PostSend(ibv_qp* verbs, ibv_send_wr* request, ibv_send_wr** bad_request);
int BindMw(ibv_qp* verbs, ibv_mw* mw, ibv_mw_bind* request);
void SetBuilderFunctions(ibv_qp_ex& table);

}  // namespace fauxnic::shim
