// The calls that the device doesn't have. Each fails as UMDK's does when its provider lacks it.

#include <urma_api.h>

#include <cerrno>

#include "verbs_shim/urma/failures.h"

namespace {

int Lacks(const char* call) {
  fauxnic::shim::Because("fauxnic's device doesn't have this call");
  return fauxnic::urma::Fail(call, fauxnic::abi::Verb::kSetOption, EINVAL);
}

}  // namespace

urma_status_t urma_alloc_jfc(urma_context_t*, urma_jfc_cfg_t*, urma_jfc_t**) {
  return Lacks(__func__);
}
urma_status_t urma_set_jfc_opt(urma_jfc_t*, uint64_t, void*, uint32_t) { return Lacks(__func__); }
urma_status_t urma_get_jfc_opt(urma_jfc_t*, uint64_t, void*, uint32_t) { return Lacks(__func__); }
urma_status_t urma_active_jfc(urma_jfc_t*) { return Lacks(__func__); }
urma_status_t urma_deactive_jfc(urma_jfc_t*) { return Lacks(__func__); }
urma_status_t urma_free_jfc(urma_jfc_t*) { return Lacks(__func__); }
urma_status_t urma_alloc_jfs(urma_context_t*, urma_jfs_cfg_t*, urma_jfs_t**) {
  return Lacks(__func__);
}
urma_status_t urma_set_jfs_opt(urma_jfs_t*, uint64_t, void*, uint32_t) { return Lacks(__func__); }
urma_status_t urma_get_jfs_opt(urma_jfs_t*, uint64_t, void*, uint32_t) { return Lacks(__func__); }
urma_status_t urma_active_jfs(urma_jfs_t*) { return Lacks(__func__); }
urma_status_t urma_deactive_jfs(urma_jfs_t*) { return Lacks(__func__); }
urma_status_t urma_free_jfs(urma_jfs_t*) { return Lacks(__func__); }
urma_status_t urma_alloc_jfr(urma_context_t*, urma_jfr_cfg_t*, urma_jfr_t**) {
  return Lacks(__func__);
}
urma_status_t urma_set_jfr_opt(urma_jfr_t*, uint64_t, void*, uint32_t) { return Lacks(__func__); }
urma_status_t urma_get_jfr_opt(urma_jfr_t*, uint64_t, void*, uint32_t) { return Lacks(__func__); }
urma_status_t urma_active_jfr(urma_jfr_t*) { return Lacks(__func__); }
urma_status_t urma_deactive_jfr(urma_jfr_t*) { return Lacks(__func__); }
urma_status_t urma_free_jfr(urma_jfr_t*) { return Lacks(__func__); }
urma_status_t urma_alloc_jetty(urma_context_t*, urma_jetty_cfg_t*, urma_jetty_t**) {
  return Lacks(__func__);
}
urma_status_t urma_set_jetty_opt(urma_jetty_t*, uint64_t, void*, uint32_t) {
  return Lacks(__func__);
}
urma_status_t urma_get_jetty_opt(urma_jetty_t*, uint64_t, void*, uint32_t) {
  return Lacks(__func__);
}
urma_status_t urma_active_jetty(urma_jetty_t*) { return Lacks(__func__); }
urma_status_t urma_deactive_jetty(urma_jetty_t*) { return Lacks(__func__); }
urma_status_t urma_free_jetty(urma_jetty_t*) { return Lacks(__func__); }
urma_status_t urma_modify_jfc(urma_jfc_t*, urma_jfc_attr_t*) { return Lacks(__func__); }
urma_jetty_grp_t* urma_create_jetty_grp(urma_context_t*, urma_jetty_grp_cfg_t*) {
  return fauxnic::shim::NoObject(Lacks(__func__));
}
urma_status_t urma_delete_jetty_grp(urma_jetty_grp_t*) { return Lacks(__func__); }
urma_notifier_t* urma_create_notifier(urma_context_t*) {
  return fauxnic::shim::NoObject(Lacks(__func__));
}
urma_status_t urma_delete_notifier(urma_notifier_t*) { return Lacks(__func__); }
int urma_wait_notify(urma_notifier_t*, uint32_t, urma_notify_t*, int) { return -Lacks(__func__); }
urma_status_t urma_ack_notify(urma_context_t*, uint32_t, urma_notify_t*) { return Lacks(__func__); }
urma_target_jetty_t* urma_import_jetty_async(urma_notifier_t*, const urma_rjetty_t*,
                                             const urma_token_t*, uint64_t, int) {
  return fauxnic::shim::NoObject(Lacks(__func__));
}
urma_status_t urma_unimport_jetty_async(urma_target_jetty_t*) { return Lacks(__func__); }
urma_status_t urma_bind_jetty_async(urma_notifier_t*, urma_jetty_t*, urma_target_jetty_t*, uint64_t,
                                    int) {
  return Lacks(__func__);
}
urma_status_t urma_unbind_jetty_async(urma_jetty_t*) { return Lacks(__func__); }
urma_target_jetty_t* urma_import_jfr_ex(urma_context_t*, urma_rjfr_t*, urma_token_t*,
                                        urma_import_jfr_ex_cfg_t*) {
  return fauxnic::shim::NoObject(Lacks(__func__));
}
urma_target_jetty_t* urma_import_jetty_ex(urma_context_t*, urma_rjetty_t*, urma_token_t*,
                                          urma_import_jetty_ex_cfg_t*) {
  return fauxnic::shim::NoObject(Lacks(__func__));
}
urma_status_t urma_bind_jetty_ex(urma_jetty_t*, urma_target_jetty_t*, urma_bind_jetty_ex_cfg_t*) {
  return Lacks(__func__);
}
int urma_get_tpn(urma_jetty_t*) { return -Lacks(__func__); }
int urma_modify_tp(urma_context_t*, uint32_t, urma_tp_cfg_t*, urma_tp_attr_t*,
                   urma_tp_attr_mask_t) {
  return Lacks(__func__);
}
urma_status_t urma_get_tp_list(urma_context_t*, urma_get_tp_cfg_t*, uint32_t*, urma_tp_info_t*) {
  return Lacks(__func__);
}
urma_status_t urma_set_tp_attr(const urma_context_t*, uint64_t, uint8_t, uint32_t,
                               const urma_tp_attr_value_t*) {
  return Lacks(__func__);
}
urma_status_t urma_get_tp_attr(const urma_context_t*, uint64_t, uint8_t*, uint32_t*,
                               urma_tp_attr_value_t*) {
  return Lacks(__func__);
}
urma_net_addr_info_t* urma_get_net_addr_list(urma_context_t*, uint32_t*) {
  return fauxnic::shim::NoObject(Lacks(__func__));
}
void urma_free_net_addr_list(urma_net_addr_info_t*) {}
urma_status_t urma_get_eid_by_ip(const urma_context_t*, const urma_net_addr_t*, urma_eid_t*) {
  return Lacks(__func__);
}
urma_status_t urma_get_ip_by_eid(const urma_context_t*, const urma_eid_t*, urma_net_addr_t*) {
  return Lacks(__func__);
}
urma_status_t urma_get_smac(const urma_context_t*, uint8_t*) { return Lacks(__func__); }
urma_status_t urma_get_dmac(const urma_context_t*, const urma_net_addr_t*, uint8_t*) {
  return Lacks(__func__);
}
urma_status_t urma_set_context_opt(urma_context_t*, urma_opt_name_t, const void*, size_t) {
  return Lacks(__func__);
}
urma_status_t urma_user_ctl(urma_context_t*, urma_user_ctl_in_t*, urma_user_ctl_out_t*) {
  return Lacks(__func__);
}
