// The calls that make, change and destroy objects, but for completion queues. The library fills in
// a new object's context only after these return.

#include <sys/stat.h>

#include <cstring>
#include <utility>

#include "traces/vocabulary.h"
#include "verbs_shim/recorder/journal.h"
#include "verbs_shim/recorder/provider.h"

namespace fauxnic::recorder {
namespace {

ibv_mr* NoteRegion(ibv_mr* mr, entry::RegMr made) {
  made.mr = AddressOf(mr);
  if (mr != nullptr) {
    made.lkey = mr->lkey;
    made.rkey = mr->rkey;
  }
  return NoteMaking(mr, made);
}

entry::RegMr Region(const ibv_pd* pd, uint64_t address, size_t length, uint64_t iova,
                    uint32_t access) {
  entry::RegMr region{};
  region.pd = AddressOf(pd);
  region.address = address;
  region.length = length;
  region.iova = iova;
  region.access = access;
  return region;
}

entry::RegMr OnDevice(entry::RegMr region) {
  region.on_device = 1;
  return region;
}

entry::CreateSrq SharedQueue(const ibv_srq* srq, const ibv_pd* pd, const ibv_srq_attr& sizes) {
  entry::CreateSrq made{};
  made.srq = AddressOf(srq);
  made.pd = AddressOf(pd);
  made.max_wr = sizes.max_wr;
  made.max_sge = sizes.max_sge;
  return made;
}

// The two kinds of attributes begin alike. What a type has no use for may hold anything.
ibv_qp* NoteAnyQp(ibv_qp* qp, const Provider& provider, const ibv_pd* pd, const ibv_xrcd* xrcd,
                  const auto& attributes) {
  const bool sends = attributes.qp_type != IBV_QPT_XRC_RECV;
  const bool receives = sends && attributes.qp_type != IBV_QPT_XRC_SEND;
  entry::CreateQp made = {.qp = AddressOf(qp),
                          .pd = sends ? AddressOf(pd) : 0,
                          .xrcd = sends ? 0 : AddressOf(xrcd),
                          .send_cq = sends ? AddressOf(attributes.send_cq) : 0,
                          .recv_cq = receives ? AddressOf(attributes.recv_cq) : 0,
                          .srq = receives ? AddressOf(attributes.srq) : 0,
                          .capacities = sends ? attributes.cap : ibv_qp_cap{},
                          .type = attributes.qp_type,
                          .qpn = qp != nullptr ? qp->qp_num : 0,
                          .sq_sig_all = sends && attributes.sq_sig_all != 0,
                          .jetty = {}};
  if (provider.jetties && qp != nullptr) {
    made.type = trace::kJetty;
    made.jetty = *provider.jetties;
    if (attributes.qp_type == IBV_QPT_UD)
      made.jetty.traits |= trace::kUnreliable | trace::kRouteHeader;
  }
  return NoteMaking(qp, made);
}

}  // namespace

void FreeContext(ibv_context* context) {
  const auto free_context = Introduced(context).free_context;
  Note(entry::Destroy{AddressOf(context)});
  free_context(context);
}

ibv_pd* AllocPd(ibv_context* context) {
  ibv_pd* const pd = Introduced(context).alloc_pd(context);
  return NoteMaking(pd, entry::AllocPd{AddressOf(pd), AddressOf(context), 0});
}

ibv_pd* AllocParentDomain(ibv_context* context, ibv_parent_domain_init_attr* attributes) {
  ibv_pd* const pd = Introduced(context).alloc_parent_domain(context, attributes);
  return NoteMaking(pd,
                    entry::AllocPd{AddressOf(pd), AddressOf(context), AddressOf(attributes->pd)});
}

int DeallocPd(ibv_pd* pd) { return AttemptDestruction(pd, ProviderOf(pd->context).dealloc_pd); }

ibv_xrcd* OpenXrcd(ibv_context* context, ibv_xrcd_init_attr* attributes) {
  struct stat file{};
  if ((attributes->comp_mask & IBV_XRCD_INIT_ATTR_FD) != 0 && attributes->fd >= 0) {
    fstat(attributes->fd, &file);
  }
  ibv_xrcd* const xrcd = Introduced(context).open_xrcd(context, attributes);
  return NoteMaking(xrcd, entry::OpenXrcd{AddressOf(xrcd), AddressOf(context), file.st_ino});
}

int CloseXrcd(ibv_xrcd* xrcd) {
  return AttemptDestruction(xrcd, ProviderOf(xrcd->context).close_xrcd);
}

ibv_mr* RegMr(ibv_pd* pd, void* address, size_t length, uint64_t iova, int access) {
  return NoteRegion(ProviderOf(pd->context).reg_mr(pd, address, length, iova, access),
                    Region(pd, AddressOf(address), length, iova, access));
}

ibv_mr* RegDmMr(ibv_pd* pd, ibv_dm* dm, uint64_t offset, size_t length, unsigned access) {
  return NoteRegion(ProviderOf(pd->context).reg_dm_mr(pd, dm, offset, length, access),
                    OnDevice(Region(pd, 0, length, 0, access)));
}

ibv_mr* RegDmabufMr(ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova, int fd, int access) {
  return NoteRegion(ProviderOf(pd->context).reg_dmabuf_mr(pd, offset, length, iova, fd, access),
                    Region(pd, offset, length, iova, access));
}

int ReregMr(ibv_mr* mr, int flags, ibv_pd* pd, void* address, size_t length, int access) {
  const int result = ProviderOf(mr->context).rereg_mr(mr, flags, pd, address, length, access);
  entry::RegMr asked = Region(pd, AddressOf(address), length, AddressOf(address), access);
  asked.mr = AddressOf(mr);
  asked.lkey = mr->lkey;
  asked.rkey = mr->rkey;
  Note(entry::ReregMr{asked, static_cast<uint32_t>(flags)}, ErrorOf(result));
  return result;
}

int DeregMr(ibv_mr* mr) { return AttemptDestruction(mr, ProviderOf(mr->context).dereg_mr); }

ibv_mw* AllocMw(ibv_pd* pd, ibv_mw_type type) {
  ibv_mw* const mw = ProviderOf(pd->context).alloc_mw(pd, type);
  return NoteMaking(
      mw, entry::AllocMw{AddressOf(mw), AddressOf(pd), type, mw != nullptr ? mw->rkey : 0});
}

int DeallocMw(ibv_mw* mw) { return AttemptDestruction(mw, ProviderOf(mw->context).dealloc_mw); }

ibv_ah* CreateAh(ibv_pd* pd, ibv_ah_attr* attributes) {
  ibv_ah* const ah = ProviderOf(pd->context).create_ah(pd, attributes);
  return NoteMaking(ah, entry::CreateAh{AddressOf(ah), AddressOf(pd), *attributes});
}

int DestroyAh(ibv_ah* ah) { return AttemptDestruction(ah, ProviderOf(ah->context).destroy_ah); }

ibv_srq* CreateSrq(ibv_pd* pd, ibv_srq_init_attr* attributes) {
  ibv_srq* const srq = ProviderOf(pd->context).create_srq(pd, attributes);
  return NoteMaking(srq, SharedQueue(srq, pd, attributes->attr));
}

ibv_srq* CreateSrqEx(ibv_context* context, ibv_srq_init_attr_ex* attributes) {
  ibv_srq* const srq = ProviderOf(context).create_srq_ex(context, attributes);
  const auto has = [&](uint32_t field) { return (attributes->comp_mask & field) != 0; };
  entry::CreateSrq made =
      SharedQueue(srq, has(IBV_SRQ_INIT_ATTR_PD) ? attributes->pd : nullptr, attributes->attr);
  if (has(IBV_SRQ_INIT_ATTR_TYPE) && attributes->srq_type == IBV_SRQT_XRC) {
    made.xrcd = has(IBV_SRQ_INIT_ATTR_XRCD) ? AddressOf(attributes->xrcd) : 0;
    made.cq = has(IBV_SRQ_INIT_ATTR_CQ) ? AddressOf(attributes->cq) : 0;
    if (srq != nullptr) verbs_get_ctx(context)->get_srq_num(srq, &made.srqn);
  }
  return NoteMaking(srq, made);
}

int ModifySrq(ibv_srq* srq, ibv_srq_attr* attributes, int mask) {
  return Attempt(entry::ModifySrq{AddressOf(srq), *attributes, static_cast<uint32_t>(mask)},
                 [&] { return ProviderOf(srq->context).modify_srq(srq, attributes, mask); });
}

int DestroySrq(ibv_srq* srq) {
  return AttemptDestruction(srq, ProviderOf(srq->context).destroy_srq);
}

ibv_qp* NoteQp(ibv_qp* qp, ibv_pd* pd, const ibv_qp_init_attr& attributes) {
  return NoteAnyQp(qp, ProviderOf(pd->context), pd, nullptr, attributes);
}

ibv_qp* NoteQp(ibv_qp* qp, ibv_context* context, const ibv_qp_init_attr_ex& attributes) {
  const auto has = [&](uint32_t field) { return (attributes.comp_mask & field) != 0; };
  if (qp != nullptr && has(IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)) {
    IsExtended(qp) = true;
    WrapBuilder(*reinterpret_cast<ibv_qp_ex*>(qp));
  }
  return NoteAnyQp(qp, ProviderOf(context), has(IBV_QP_INIT_ATTR_PD) ? attributes.pd : nullptr,
                   has(IBV_QP_INIT_ATTR_XRCD) ? attributes.xrcd : nullptr, attributes);
}

ibv_qp* CreateQp(ibv_pd* pd, ibv_qp_init_attr* attributes) {
  return NoteQp(ProviderOf(pd->context).create_qp(pd, attributes), pd, *attributes);
}

ibv_qp* CreateQpEx(ibv_context* context, ibv_qp_init_attr_ex* attributes) {
  return NoteQp(ProviderOf(context).create_qp_ex(context, attributes), context, *attributes);
}

ibv_qp* OpenQp(ibv_context* context, ibv_qp_open_attr* attributes) {
  ibv_qp* const qp = ProviderOf(context).open_qp(context, attributes);
  return NoteMaking(qp,
                    entry::OpenQp{AddressOf(qp), AddressOf(attributes->xrcd), attributes->qp_num});
}

int ModifyQp(ibv_qp* qp, ibv_qp_attr* attributes, int mask) {
  // A program that was built before there were rate limits has a shorter structure.
  entry::ModifyQp change{};
  change.qp = AddressOf(qp);
  change.mask = mask;
  std::memcpy(&change.attributes, attributes, offsetof(ibv_qp_attr, rate_limit));
  if ((mask & IBV_QP_RATE_LIMIT) != 0) change.attributes.rate_limit = attributes->rate_limit;
  const int result =
      Attempt(change, [&] { return ProviderOf(qp->context).modify_qp(qp, attributes, mask); });
  // mlx5 replaces wr_complete as the state changes.
  if (IsExtended(qp)) WrapBuilder(*reinterpret_cast<ibv_qp_ex*>(qp));
  return result;
}

int ModifyQpRateLimit(ibv_qp* qp, ibv_qp_rate_limit_attr* attributes) {
  entry::ModifyQp change{};
  change.qp = AddressOf(qp);
  change.mask = IBV_QP_RATE_LIMIT;
  change.attributes.rate_limit = attributes->rate_limit;
  change.max_burst_sz = attributes->max_burst_sz;
  return Attempt(change,
                 [&] { return ProviderOf(qp->context).modify_qp_rate_limit(qp, attributes); });
}

int AttachMcast(ibv_qp* qp, const ibv_gid* group, uint16_t lid) {
  return Attempt(entry::Multicast{.qp = AddressOf(qp), .group = *group, .attaches = 1},
                 [&] { return ProviderOf(qp->context).attach_mcast(qp, group, lid); });
}

int DetachMcast(ibv_qp* qp, const ibv_gid* group, uint16_t lid) {
  return Attempt(entry::Multicast{.qp = AddressOf(qp), .group = *group, .attaches = 0},
                 [&] { return ProviderOf(qp->context).detach_mcast(qp, group, lid); });
}

// As soon as it is gone, another thread may make one in its place.
int DestroyQp(ibv_qp* qp) {
  const bool was_extended = std::exchange(IsExtended(qp), false);
  const int result = AttemptDestruction(qp, ProviderOf(qp->context).destroy_qp);
  if (result != 0) IsExtended(qp) = was_extended;
  return result;
}

}  // namespace fauxnic::recorder
