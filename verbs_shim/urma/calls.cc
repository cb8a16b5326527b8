// The way into the library: a call is checked for null arguments, may be failed by a fault, has its
// failure explained, and passes through the recorder if there is one.

#include <algorithm>
#include <cstdlib>
#include <type_traits>

#include "verbs_shim/urma/failures.h"
#include "verbs_shim/urma/objects.h"
#include "verbs_shim/urma/provider.h"
#include "verbs_shim/urma/recorder_hook.h"

namespace fauxnic::urma {
namespace {

using abi::Verb;

// Only a token may be left out.
template <typename T>
bool IsMissing(T argument) {
  if constexpr (std::is_pointer_v<T> && !std::is_same_v<T, urma_token_t*>)
    return argument == nullptr;
  return false;
}

uint32_t NumberOf(urma_jfs_t* jfs) { return jfs->jfs_id.id; }
uint32_t NumberOf(urma_jfr_t* jfr) { return jfr->jfr_id.id; }
uint32_t NumberOf(urma_jetty_t* jetty) { return jetty->jetty_id.id; }
uint32_t NumberOf(void* /*other*/) { return 0; }

// How a call is known to faults and explanations, and how it fails.
struct Identity {
  const char* name;
  Verb verb;
  bool counts = false;  // It fails with a negative number, and no fault chooses it.
};

template <typename Value, typename Subject, typename... Rest>
Value Guard(const Identity& call, Value (*function)(Subject*, Rest...), Subject* subject,
            std::type_identity_t<Rest>... rest) {
  shim::NameCall(call.name);
  shim::Because(nullptr);
  int error = 0;
  shim::Context* link = nullptr;
  if (subject == nullptr || (IsMissing(rest) || ...)) {
    shim::Because("an argument is null");
    error = EINVAL;
  } else if constexpr (!std::is_same_v<Subject, urma_device_t>) {
    link = &LinkOf(subject);
    if (!call.counts) error = link->Admit(call.verb, NumberOf(subject));
  }
  if (error == 0) {
    const Value value = function(subject, rest...);
    if constexpr (std::is_pointer_v<Value>) {
      if (value != nullptr) return value;
      error = errno;
    } else {
      if (value == 0 || (call.counts && value > 0)) return value;
      error = std::abs(value);
    }
  }
  Fail(call.name, call.verb, error, link);
  if constexpr (std::is_pointer_v<Value>) {
    return nullptr;
  } else {
    // UMDK has no status for an object that is in use.
    return call.counts ? -error : error == EBUSY ? URMA_FAIL : error;
  }
}

#define FAUXNIC_GUARDED(name, function, ...)                            \
  .name = [](auto... arguments) {                                       \
    return Guard({"urma_" #name, __VA_ARGS__}, function, arguments...); \
  }

Calls OwnCalls() {
  return {
      // The context lets a fault fail its own opening.
      .create_context = CreateContext,
      FAUXNIC_GUARDED(delete_context, DeleteContext, Verb::kDeallocPd),
      FAUXNIC_GUARDED(create_jfc, CreateJfc, Verb::kCreateCq),
      FAUXNIC_GUARDED(delete_jfc, DeleteJfc, Verb::kDestroyCq),
      FAUXNIC_GUARDED(create_jfs, CreateJfs, Verb::kCreateQp),
      FAUXNIC_GUARDED(modify_jfs, ModifyJfs, Verb::kModifyQp),
      FAUXNIC_GUARDED(delete_jfs, DeleteJfs, Verb::kDestroyQp),
      FAUXNIC_GUARDED(flush_jfs, FlushJfs, Verb::kModifyQp, true),
      FAUXNIC_GUARDED(create_jfr, CreateJfr, Verb::kCreateSrq),
      FAUXNIC_GUARDED(modify_jfr, ModifyJfr, Verb::kModifySrq),
      FAUXNIC_GUARDED(delete_jfr, DeleteJfr, Verb::kDestroySrq),
      FAUXNIC_GUARDED(create_jetty, CreateJetty, Verb::kCreateQp),
      FAUXNIC_GUARDED(modify_jetty, ModifyJetty, Verb::kModifyQp),
      FAUXNIC_GUARDED(delete_jetty, DeleteJetty, Verb::kDestroyQp),
      FAUXNIC_GUARDED(flush_jetty, FlushJetty, Verb::kModifyQp, true),
      FAUXNIC_GUARDED(register_seg, RegisterSeg, Verb::kRegMr),
      FAUXNIC_GUARDED(unregister_seg, UnregisterSeg, Verb::kDeregMr),
      FAUXNIC_GUARDED(import_seg, ImportSeg, Verb::kCreateAh),
      FAUXNIC_GUARDED(import_jfr, ImportJfr, Verb::kCreateAh),
      FAUXNIC_GUARDED(unimport_jfr, Unimport, Verb::kDestroyAh),
      FAUXNIC_GUARDED(import_jetty, ImportJetty, Verb::kCreateAh),
      FAUXNIC_GUARDED(unimport_jetty, Unimport, Verb::kDestroyAh),
      .post_jfs_wr = PostJfsWr,
      .post_jfr_wr = PostJfrWr,
      .post_jetty_send_wr = PostJettySendWr,
      .post_jetty_recv_wr = PostJettyRecvWr,
      .poll_jfc = PollJfc,
      FAUXNIC_GUARDED(rearm_jfc, RearmJfc, Verb::kReqNotifyCq),
      .wait_jfc =
          [](auto... arguments) {
            return std::max(
                -1, Guard({"urma_wait_jfc", Verb::kReqNotifyCq, true}, WaitJfc, arguments...));
          },
  };
}

const Calls& TheCalls() {
  static const Calls calls = [] {
    Calls own = OwnCalls();
    if (fauxnic_record_urma != nullptr) fauxnic_record_urma(&own);
    return own;
  }();
  return calls;
}

}  // namespace

// With C linkage, these are the functions of urma_api.h.
extern "C" {

urma_context_t* urma_create_context(urma_device_t* device, uint32_t eid_index) {
  return TheCalls().create_context(device, eid_index);
}
urma_status_t urma_delete_context(urma_context_t* context) {
  return TheCalls().delete_context(context);
}
urma_jfc_t* urma_create_jfc(urma_context_t* context, urma_jfc_cfg_t* cfg) {
  return TheCalls().create_jfc(context, cfg);
}
urma_status_t urma_delete_jfc(urma_jfc_t* jfc) { return TheCalls().delete_jfc(jfc); }
urma_jfs_t* urma_create_jfs(urma_context_t* context, urma_jfs_cfg_t* cfg) {
  return TheCalls().create_jfs(context, cfg);
}
urma_status_t urma_modify_jfs(urma_jfs_t* jfs, urma_jfs_attr_t* attr) {
  return TheCalls().modify_jfs(jfs, attr);
}
urma_status_t urma_delete_jfs(urma_jfs_t* jfs) { return TheCalls().delete_jfs(jfs); }
int urma_flush_jfs(urma_jfs_t* jfs, int capacity, urma_cr_t* records) {
  return TheCalls().flush_jfs(jfs, capacity, records);
}
urma_jfr_t* urma_create_jfr(urma_context_t* context, urma_jfr_cfg_t* cfg) {
  return TheCalls().create_jfr(context, cfg);
}
urma_status_t urma_modify_jfr(urma_jfr_t* jfr, urma_jfr_attr_t* attr) {
  return TheCalls().modify_jfr(jfr, attr);
}
urma_status_t urma_delete_jfr(urma_jfr_t* jfr) { return TheCalls().delete_jfr(jfr); }
urma_jetty_t* urma_create_jetty(urma_context_t* context, urma_jetty_cfg_t* cfg) {
  return TheCalls().create_jetty(context, cfg);
}
urma_status_t urma_modify_jetty(urma_jetty_t* jetty, urma_jetty_attr_t* attr) {
  return TheCalls().modify_jetty(jetty, attr);
}
urma_status_t urma_delete_jetty(urma_jetty_t* jetty) { return TheCalls().delete_jetty(jetty); }
int urma_flush_jetty(urma_jetty_t* jetty, int capacity, urma_cr_t* records) {
  return TheCalls().flush_jetty(jetty, capacity, records);
}
urma_target_seg_t* urma_register_seg(urma_context_t* context, urma_seg_cfg_t* cfg) {
  return TheCalls().register_seg(context, cfg);
}
urma_status_t urma_unregister_seg(urma_target_seg_t* segment) {
  return TheCalls().unregister_seg(segment);
}
urma_target_seg_t* urma_import_seg(urma_context_t* context, urma_seg_t* remote, urma_token_t* token,
                                   uint64_t address, urma_import_seg_flag_t flag) {
  return TheCalls().import_seg(context, remote, token, address, flag);
}
urma_target_jetty_t* urma_import_jfr(urma_context_t* context, urma_rjfr_t* remote,
                                     urma_token_t* token) {
  return TheCalls().import_jfr(context, remote, token);
}
urma_status_t urma_unimport_jfr(urma_target_jetty_t* target) {
  return TheCalls().unimport_jfr(target);
}
urma_target_jetty_t* urma_import_jetty(urma_context_t* context, urma_rjetty_t* remote,
                                       urma_token_t* token) {
  return TheCalls().import_jetty(context, remote, token);
}
urma_status_t urma_unimport_jetty(urma_target_jetty_t* target) {
  return TheCalls().unimport_jetty(target);
}
urma_status_t urma_post_jfs_wr(urma_jfs_t* jfs, urma_jfs_wr_t* chain, urma_jfs_wr_t** bad) {
  return TheCalls().post_jfs_wr(jfs, chain, bad);
}
urma_status_t urma_post_jfr_wr(urma_jfr_t* jfr, urma_jfr_wr_t* chain, urma_jfr_wr_t** bad) {
  return TheCalls().post_jfr_wr(jfr, chain, bad);
}
urma_status_t urma_post_jetty_send_wr(urma_jetty_t* jetty, urma_jfs_wr_t* chain,
                                      urma_jfs_wr_t** bad) {
  return TheCalls().post_jetty_send_wr(jetty, chain, bad);
}
urma_status_t urma_post_jetty_recv_wr(urma_jetty_t* jetty, urma_jfr_wr_t* chain,
                                      urma_jfr_wr_t** bad) {
  return TheCalls().post_jetty_recv_wr(jetty, chain, bad);
}
int urma_poll_jfc(urma_jfc_t* jfc, int capacity, urma_cr_t* records) {
  return TheCalls().poll_jfc(jfc, capacity, records);
}
urma_status_t urma_rearm_jfc(urma_jfc_t* jfc, bool solicited_only) {
  return TheCalls().rearm_jfc(jfc, solicited_only);
}
int urma_wait_jfc(urma_jfce_t* jfce, uint32_t capacity, int timeout_ms, urma_jfc_t* jfcs[]) {
  return TheCalls().wait_jfc(jfce, capacity, timeout_ms, jfcs);
}

urma_status_t urma_query_device(urma_device_t* device, urma_device_attr_t* attr) {
  return Guard({__func__, Verb::kQueryDevice}, QueryDevice, device, attr);
}
urma_jfce_t* urma_create_jfce(urma_context_t* context) {
  return Guard({__func__, Verb::kCreateCompChannel}, CreateJfce, context);
}
urma_status_t urma_delete_jfce(urma_jfce_t* jfce) {
  return Guard({__func__, Verb::kDestroyCq}, DeleteJfce, jfce);
}
urma_status_t urma_query_jfs(urma_jfs_t* jfs, urma_jfs_cfg_t* cfg, urma_jfs_attr_t* attr) {
  return Guard({__func__, Verb::kQueryQp}, QueryJfs, jfs, cfg, attr);
}
urma_status_t urma_query_jfr(urma_jfr_t* jfr, urma_jfr_cfg_t* cfg, urma_jfr_attr_t* attr) {
  return Guard({__func__, Verb::kQuerySrq}, QueryJfr, jfr, cfg, attr);
}
urma_status_t urma_query_jetty(urma_jetty_t* jetty, urma_jetty_cfg_t* cfg,
                               urma_jetty_attr_t* attr) {
  return Guard({__func__, Verb::kQueryQp}, QueryJetty, jetty, cfg, attr);
}
urma_status_t urma_get_rjetty(urma_jetty_t* jetty, urma_rjetty_t** description, uint32_t* size) {
  return Guard({__func__, Verb::kQueryQp}, GetRjetty, jetty, description, size);
}
urma_status_t urma_bind_jetty(urma_jetty_t* jetty, urma_target_jetty_t* target) {
  return Guard({__func__, Verb::kConnect}, BindJetty, jetty, target);
}
urma_status_t urma_unbind_jetty(urma_jetty_t* jetty) {
  return Guard({__func__, Verb::kDisconnect}, UnbindJetty, jetty);
}
urma_status_t urma_advise_jfr(urma_jfs_t* jfs, urma_target_jetty_t* target) {
  return Guard({__func__, Verb::kResolveRoute}, AdviseJfr, jfs, target);
}
urma_status_t urma_unadvise_jfr(urma_jfs_t* jfs, urma_target_jetty_t* target) {
  return Guard({__func__, Verb::kResolveRoute}, AdviseJfr, jfs, target);
}
urma_status_t urma_advise_jetty(urma_jetty_t* jetty, urma_target_jetty_t* target) {
  return Guard({__func__, Verb::kResolveRoute}, AdviseJetty, jetty, target);
}
urma_status_t urma_unadvise_jetty(urma_jetty_t* jetty, urma_target_jetty_t* target) {
  return Guard({__func__, Verb::kResolveRoute}, AdviseJetty, jetty, target);
}
urma_token_id_t* urma_alloc_token_id_ex(urma_context_t* context, urma_token_id_flag_t flag) {
  return Guard({__func__, Verb::kAllocMw}, AllocTokenId, context, flag);
}
urma_status_t urma_free_token_id(urma_token_id_t* token_id) {
  return Guard({__func__, Verb::kDeallocMw}, FreeTokenId, token_id);
}
urma_status_t urma_get_seg_ctx(urma_target_seg_t* segment, urma_seg_t** description,
                               uint32_t* size) {
  return Guard({__func__, Verb::kQueryQp}, GetSegCtx, segment, description, size);
}
urma_status_t urma_unimport_seg(urma_target_seg_t* segment) {
  return Guard({__func__, Verb::kDestroyAh}, UnimportSeg, segment);
}
urma_token_id_t* urma_alloc_token_id(urma_context_t* context) {
  return Guard({__func__, Verb::kAllocMw}, AllocTokenId, context, {});
}

}  // extern "C"
}  // namespace fauxnic::urma
