#include "verbs_shim/recorder/provider.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <string_view>
#include <vector>

#include "verbs_shim/hook/library_layout.h"
#include "verbs_shim/hook/loaded_function.h"
#include "verbs_shim/hook/registry.h"
#include "verbs_shim/recorder/journal.h"

namespace fauxnic::recorder {
namespace {

using shim::HiddenOperation;

constinit Registry<Provider> providers;

template <typename Function>
shim::Wrapper Wrap(auto operation, Function* ours, Function*& theirs) {
  return {.operation = operation,
          .function = reinterpret_cast<shim::AnyFunction>(ours),
          .wrapped = reinterpret_cast<shim::AnyFunction*>(&theirs)};
}

#define BASIC(field) shim::BasicOffset(offsetof(ibv_context_ops, field))
#define EXTENDED(field) shim::ExtendedOffset(offsetof(verbs_context, field))
auto WrappersAround(Provider& next) {
  return std::array{
      Wrap(HiddenOperation::kFreeContext, FreeContext, next.free_context),
      Wrap(BASIC(_compat_alloc_pd), AllocPd, next.alloc_pd),
      Wrap(EXTENDED(alloc_parent_domain), AllocParentDomain, next.alloc_parent_domain),
      Wrap(BASIC(_compat_dealloc_pd), DeallocPd, next.dealloc_pd),
      Wrap(EXTENDED(open_xrcd), OpenXrcd, next.open_xrcd),
      Wrap(EXTENDED(close_xrcd), CloseXrcd, next.close_xrcd),
      Wrap(BASIC(_compat_reg_mr), RegMr, next.reg_mr),
      Wrap(EXTENDED(reg_dm_mr), RegDmMr, next.reg_dm_mr),
      Wrap(HiddenOperation::kRegDmabufMr, RegDmabufMr, next.reg_dmabuf_mr),
      Wrap(BASIC(_compat_rereg_mr), ReregMr, next.rereg_mr),
      Wrap(BASIC(_compat_dereg_mr), DeregMr, next.dereg_mr),
      Wrap(BASIC(alloc_mw), AllocMw, next.alloc_mw),
      Wrap(BASIC(dealloc_mw), DeallocMw, next.dealloc_mw),
      Wrap(BASIC(_compat_create_ah), CreateAh, next.create_ah),
      Wrap(BASIC(_compat_destroy_ah), DestroyAh, next.destroy_ah),
      Wrap(BASIC(_compat_create_srq), CreateSrq, next.create_srq),
      Wrap(EXTENDED(create_srq_ex), CreateSrqEx, next.create_srq_ex),
      Wrap(BASIC(_compat_modify_srq), ModifySrq, next.modify_srq),
      Wrap(BASIC(_compat_destroy_srq), DestroySrq, next.destroy_srq),
      Wrap(BASIC(_compat_create_qp), CreateQp, next.create_qp),
      Wrap(EXTENDED(create_qp_ex), CreateQpEx, next.create_qp_ex),
      Wrap(EXTENDED(open_qp), OpenQp, next.open_qp),
      Wrap(BASIC(_compat_modify_qp), ModifyQp, next.modify_qp),
      Wrap(EXTENDED(modify_qp_rate_limit), ModifyQpRateLimit, next.modify_qp_rate_limit),
      Wrap(BASIC(_compat_attach_mcast), AttachMcast, next.attach_mcast),
      Wrap(BASIC(_compat_detach_mcast), DetachMcast, next.detach_mcast),
      Wrap(BASIC(_compat_destroy_qp), DestroyQp, next.destroy_qp),
      Wrap(BASIC(_compat_create_cq), CreateCq, next.create_cq),
      Wrap(HiddenOperation::kCreateCqEx, CreateCqEx, next.create_cq_ex),
      Wrap(BASIC(_compat_resize_cq), ResizeCq, next.resize_cq),
      Wrap(BASIC(_compat_destroy_cq), DestroyCq, next.destroy_cq),
      Wrap(BASIC(poll_cq), PollCq, next.poll_cq),
      Wrap(BASIC(req_notify_cq), ReqNotifyCq, next.req_notify_cq),
      Wrap(BASIC(_compat_cq_event), OnCqEvent, next.cq_event),
      Wrap(BASIC(_compat_async_event), OnAsyncEvent, next.async_event),
      Wrap(BASIC(post_send), PostSend, next.post_send),
      Wrap(BASIC(bind_mw), BindMw, next.bind_mw),
      Wrap(BASIC(post_recv), PostRecv, next.post_recv),
      Wrap(BASIC(post_srq_recv), PostSrqRecv, next.post_srq_recv),
  };
}
#undef BASIC
#undef EXTENDED

// Returns the context's GIDs. The first port's table comes first, so that a GID's place in the list
// is its index.
std::vector<ibv_gid> Survey(ibv_context* context, uint16_t& lid, Provider& provider) {
  auto* const query_gid =
      shim::LoadedFunction<decltype(ibv_query_gid)>(shim::kVerbsLibrary, "ibv_query_gid");
  auto* const query_port = shim::LoadedFunction<int(ibv_context*, uint8_t, ibv_port_attr*)>(
      shim::kVerbsLibrary, "ibv_query_port");
  auto* const query_device =
      shim::LoadedFunction<decltype(ibv_query_device)>(shim::kVerbsLibrary, "ibv_query_device");
  std::vector<ibv_gid> gids;
  ibv_device_attr device{};
  if (query_device(context, &device) != 0) return gids;
  ibv_port_attr attributes{};
  for (int port = 1; port <= device.phys_port_cnt && query_port(context, port, &attributes) == 0;
       ++port) {
    if (port == 1) provider.jetties = JettiesOf(context, device, attributes);
    if (lid == 0) lid = attributes.lid;
    size_t in_use = gids.size();
    for (int index = 0; index < attributes.gid_tbl_len && gids.size() < kMaxGids; ++index) {
      ibv_gid& gid = gids.emplace_back();
      // On InfiniBand an empty entry still has the subnet's prefix.
      if (query_gid(context, port, index, &gid) != 0 || gid.global.interface_id == 0) gid = {};
      if (gid.global.interface_id != 0) in_use = gids.size();
    }
    gids.resize(in_use);
  }
  return gids;
}

}  // namespace

void NoteOpening(const void* context, const char* device, std::span<const ibv_gid> gids,
                 uint16_t lid) {
  RingWriter* const ring = ThreadRing();
  if (ring == nullptr) return;
  entry::Open open{};
  open.context = AddressOf(context);
  std::string_view(device).copy(open.device.data(), open.device.size());
  std::string_view(program_invocation_short_name).copy(open.program.data(), open.program.size());
  open.lid = lid;
  open.gid_count = gids.size();
  entry::Open& added = ring->Append(open, MonotonicNanoseconds(), gids.size_bytes());
  std::ranges::copy(gids, reinterpret_cast<ibv_gid*>(&added + 1));
  ring->Settle();
}

Provider& ProviderOf(const ibv_context* context) { return providers[context]; }

// Two threads may both do it, and the collector passes over the second.
Provider& Introduced(ibv_context* context) {
  Provider& provider = ProviderOf(context);
  if (provider.introduced_in == Incarnation()) return provider;
  const int error_before = errno;
  if (ThreadRing() != nullptr) {
    uint16_t lid = 0;
    const std::vector<ibv_gid> gids = Survey(context, lid, provider);
    NoteOpening(context, context->device->name, gids, lid);
  }
  provider.introduced_in = Incarnation();
  errno = error_before;
  return provider;
}

void WrapOperations(void* library_context) {
  const int error_before = errno;
  CheckConnection();
  Provider& provider = ProviderOf(shim::PublicContextOf(library_context));
  provider.introduced_in = 0;
  if (!shim::WrapProvider(library_context, WrappersAround(provider))) {
    ExplainNotRecorded("this release of libibverbs has a layout that fauxnic doesn't know");
  }
  errno = error_before;
}

}  // namespace fauxnic::recorder
