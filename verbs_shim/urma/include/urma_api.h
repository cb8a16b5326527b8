// URMA's calls, as liburma.so.0 of openEuler's UMDK 26.06.0 has them. docs/urma.md is the manual.
//
// A call that returns a pointer fails with NULL and errno, one that returns a status with that
// status, and one that returns a count with a negative number.
#ifndef URMA_API_H
#define URMA_API_H

#include "urma_types.h"

#ifdef __cplusplus
extern "C" {
#endif

// The library, its devices and their contexts. A device lasts until urma_uninit.
urma_status_t urma_init(urma_init_attr_t* conf);
urma_status_t urma_uninit(void);
urma_device_t** urma_get_device_list(int* count);
void urma_free_device_list(urma_device_t** list);
urma_device_t* urma_get_device_by_name(char* name);
urma_device_t* urma_get_device_by_eid(urma_eid_t eid, urma_transport_type_t type);
urma_eid_info_t* urma_get_eid_list(urma_device_t* device, uint32_t* count);
void urma_free_eid_list(urma_eid_info_t* list);
urma_status_t urma_query_device(urma_device_t* device, urma_device_attr_t* attr);
urma_context_t* urma_create_context(urma_device_t* device, uint32_t eid_index);
// URMA_EAGAIN while any object made from it is alive.
urma_status_t urma_delete_context(urma_context_t* context);
urma_status_t urma_get_uasid(uint32_t* uasid);

// Each event must be acknowledged before its object can be deleted.
urma_status_t urma_get_async_event(urma_context_t* context, urma_async_event_t* event);
void urma_ack_async_event(urma_async_event_t* event);

// Completions.
urma_jfce_t* urma_create_jfce(urma_context_t* context);
urma_status_t urma_delete_jfce(urma_jfce_t* jfce);
urma_jfc_t* urma_create_jfc(urma_context_t* context, urma_jfc_cfg_t* cfg);
// Waits until its events have been acknowledged, or with `non_blocking` gives URMA_EAGAIN.
urma_status_t urma_delete_jfc(urma_jfc_t* jfc);
urma_status_t urma_delete_jfc_batch(urma_jfc_t** jfcs, int count, urma_jfc_t** bad);
int urma_poll_jfc(urma_jfc_t* jfc, int capacity, urma_cr_t* records);
// Asks for one event: at the next record, or at once if one is unread.
urma_status_t urma_rearm_jfc(urma_jfc_t* jfc, bool solicited_only);
// A timeout of -1 never ends. It returns how many JFCs it stored, and 0 when the time is up.
int urma_wait_jfc(urma_jfce_t* jfce, uint32_t capacity, int timeout_ms, urma_jfc_t* jfcs[]);
void urma_ack_jfc(urma_jfc_t* jfcs[], uint32_t events[], uint32_t count);

// Send queues. A new one is ready at once.
urma_jfs_t* urma_create_jfs(urma_context_t* context, urma_jfs_cfg_t* cfg);
urma_status_t urma_modify_jfs(urma_jfs_t* jfs, urma_jfs_attr_t* attr);
urma_status_t urma_query_jfs(urma_jfs_t* jfs, urma_jfs_cfg_t* cfg, urma_jfs_attr_t* attr);
// Once a marker has been polled, this hands back the requests that never started.
int urma_flush_jfs(urma_jfs_t* jfs, int capacity, urma_cr_t* records);
urma_status_t urma_delete_jfs(urma_jfs_t* jfs);
urma_status_t urma_delete_jfs_batch(urma_jfs_t** queues, int count, urma_jfs_t** bad);

// Receive queues.
urma_jfr_t* urma_create_jfr(urma_context_t* context, urma_jfr_cfg_t* cfg);
urma_status_t urma_modify_jfr(urma_jfr_t* jfr, urma_jfr_attr_t* attr);
urma_status_t urma_query_jfr(urma_jfr_t* jfr, urma_jfr_cfg_t* cfg, urma_jfr_attr_t* attr);
urma_status_t urma_delete_jfr(urma_jfr_t* jfr);
urma_status_t urma_delete_jfr_batch(urma_jfr_t** queues, int count, urma_jfr_t** bad);

// Jetties. Each shares a JFR of its own mode and order type.
urma_jetty_t* urma_create_jetty(urma_context_t* context, urma_jetty_cfg_t* cfg);
urma_status_t urma_modify_jetty(urma_jetty_t* jetty, urma_jetty_attr_t* attr);
urma_status_t urma_query_jetty(urma_jetty_t* jetty, urma_jetty_cfg_t* cfg, urma_jetty_attr_t* attr);
int urma_flush_jetty(urma_jetty_t* jetty, int capacity, urma_cr_t* records);
urma_status_t urma_delete_jetty(urma_jetty_t* jetty);
urma_status_t urma_delete_jetty_batch(urma_jetty_t** jetties, int count, urma_jetty_t** bad);

// Targets. The token is that of the remote JFR.
urma_status_t urma_get_rjetty(urma_jetty_t* jetty, urma_rjetty_t** description, uint32_t* size);
void urma_put_rjetty(urma_rjetty_t* description);
urma_target_jetty_t* urma_import_jfr(urma_context_t* context, urma_rjfr_t* remote,
                                     urma_token_t* token);
urma_status_t urma_unimport_jfr(urma_target_jetty_t* target);
urma_target_jetty_t* urma_import_jetty(urma_context_t* context, urma_rjetty_t* remote,
                                       urma_token_t* token);
urma_status_t urma_unimport_jetty(urma_target_jetty_t* target);
// For RC. Neither can be deleted while they are bound.
urma_status_t urma_bind_jetty(urma_jetty_t* jetty, urma_target_jetty_t* target);
urma_status_t urma_unbind_jetty(urma_jetty_t* jetty);
// For RM. A UB device needs no advice, so these do nothing.
urma_status_t urma_advise_jfr(urma_jfs_t* jfs, urma_target_jetty_t* target);
urma_status_t urma_advise_jfr_async(urma_jfs_t* jfs, urma_target_jetty_t* target,
                                    urma_advise_async_cb_func callback, void* argument);
urma_status_t urma_unadvise_jfr(urma_jfs_t* jfs, urma_target_jetty_t* target);
urma_status_t urma_advise_jetty(urma_jetty_t* jetty, urma_target_jetty_t* target);
urma_status_t urma_unadvise_jetty(urma_jetty_t* jetty, urma_target_jetty_t* target);

// Segments. Requests address an imported one by its owner's addresses.
urma_token_id_t* urma_alloc_token_id(urma_context_t* context);
urma_token_id_t* urma_alloc_token_id_ex(urma_context_t* context, urma_token_id_flag_t flag);
urma_status_t urma_free_token_id(urma_token_id_t* token_id);
urma_target_seg_t* urma_register_seg(urma_context_t* context, urma_seg_cfg_t* cfg);
urma_status_t urma_unregister_seg(urma_target_seg_t* segment);
urma_status_t urma_get_seg_ctx(urma_target_seg_t* segment, urma_seg_t** description,
                               uint32_t* size);
void urma_put_seg_ctx(urma_seg_t* description);
urma_target_seg_t* urma_import_seg(urma_context_t* context, urma_seg_t* remote, urma_token_t* token,
                                   uint64_t address, urma_import_seg_flag_t flag);
urma_status_t urma_unimport_seg(urma_target_seg_t* segment);

// Posting. A chain is taken up to the request that is stored in `bad`. A full queue is URMA_ENOMEM.
urma_status_t urma_post_jfs_wr(urma_jfs_t* jfs, urma_jfs_wr_t* chain, urma_jfs_wr_t** bad);
urma_status_t urma_post_jfr_wr(urma_jfr_t* jfr, urma_jfr_wr_t* chain, urma_jfr_wr_t** bad);
urma_status_t urma_post_jetty_send_wr(urma_jetty_t* jetty, urma_jfs_wr_t* chain,
                                      urma_jfs_wr_t** bad);
urma_status_t urma_post_jetty_recv_wr(urma_jetty_t* jetty, urma_jfr_wr_t* chain,
                                      urma_jfr_wr_t** bad);
urma_status_t urma_write(urma_jfs_t* jfs, urma_target_jetty_t* target,
                         urma_target_seg_t* dst_segment, urma_target_seg_t* src_segment,
                         uint64_t dst, uint64_t src, uint32_t length, urma_jfs_wr_flag_t flag,
                         uint64_t user_ctx);
urma_status_t urma_read(urma_jfs_t* jfs, urma_target_jetty_t* target,
                        urma_target_seg_t* dst_segment, urma_target_seg_t* src_segment,
                        uint64_t dst, uint64_t src, uint32_t length, urma_jfs_wr_flag_t flag,
                        uint64_t user_ctx);
urma_status_t urma_send(urma_jfs_t* jfs, urma_target_jetty_t* target, urma_target_seg_t* segment,
                        uint64_t address, uint32_t length, urma_jfs_wr_flag_t flag,
                        uint64_t user_ctx);
urma_status_t urma_recv(urma_jfr_t* jfr, urma_target_seg_t* segment, uint64_t address,
                        uint32_t length, uint64_t user_ctx);

// The log, which hears why calls fail.
urma_status_t urma_register_log_func(urma_log_cb_t callback);
urma_status_t urma_register_loc_log_func(urma_loc_log_cb callback);
urma_status_t urma_unregister_log_func(void);
urma_vlog_level_t urma_log_get_level(void);
void urma_log_set_level(urma_vlog_level_t level);
const char* urma_log_get_thread_tag(void);
void urma_log_set_thread_tag(const char* tag);

// The device has none of the rest. They fail with EINVAL, as UMDK's do when a provider lacks them.
urma_status_t urma_alloc_jfc(urma_context_t* context, urma_jfc_cfg_t* cfg, urma_jfc_t** jfc);
urma_status_t urma_set_jfc_opt(urma_jfc_t* jfc, uint64_t option, void* value, uint32_t size);
urma_status_t urma_get_jfc_opt(urma_jfc_t* jfc, uint64_t option, void* value, uint32_t size);
urma_status_t urma_active_jfc(urma_jfc_t* jfc);
urma_status_t urma_deactive_jfc(urma_jfc_t* jfc);
urma_status_t urma_free_jfc(urma_jfc_t* jfc);
urma_status_t urma_alloc_jfs(urma_context_t* context, urma_jfs_cfg_t* cfg, urma_jfs_t** jfs);
urma_status_t urma_set_jfs_opt(urma_jfs_t* jfs, uint64_t option, void* value, uint32_t size);
urma_status_t urma_get_jfs_opt(urma_jfs_t* jfs, uint64_t option, void* value, uint32_t size);
urma_status_t urma_active_jfs(urma_jfs_t* jfs);
urma_status_t urma_deactive_jfs(urma_jfs_t* jfs);
urma_status_t urma_free_jfs(urma_jfs_t* jfs);
urma_status_t urma_alloc_jfr(urma_context_t* context, urma_jfr_cfg_t* cfg, urma_jfr_t** jfr);
urma_status_t urma_set_jfr_opt(urma_jfr_t* jfr, uint64_t option, void* value, uint32_t size);
urma_status_t urma_get_jfr_opt(urma_jfr_t* jfr, uint64_t option, void* value, uint32_t size);
urma_status_t urma_active_jfr(urma_jfr_t* jfr);
urma_status_t urma_deactive_jfr(urma_jfr_t* jfr);
urma_status_t urma_free_jfr(urma_jfr_t* jfr);
urma_status_t urma_alloc_jetty(urma_context_t* context, urma_jetty_cfg_t* cfg,
                               urma_jetty_t** jetty);
urma_status_t urma_set_jetty_opt(urma_jetty_t* jetty, uint64_t option, void* value, uint32_t size);
urma_status_t urma_get_jetty_opt(urma_jetty_t* jetty, uint64_t option, void* value, uint32_t size);
urma_status_t urma_active_jetty(urma_jetty_t* jetty);
urma_status_t urma_deactive_jetty(urma_jetty_t* jetty);
urma_status_t urma_free_jetty(urma_jetty_t* jetty);
urma_status_t urma_modify_jfc(urma_jfc_t* jfc, urma_jfc_attr_t* attr);
urma_jetty_grp_t* urma_create_jetty_grp(urma_context_t* context, urma_jetty_grp_cfg_t* cfg);
urma_status_t urma_delete_jetty_grp(urma_jetty_grp_t* group);
urma_notifier_t* urma_create_notifier(urma_context_t* context);
urma_status_t urma_delete_notifier(urma_notifier_t* notifier);
int urma_wait_notify(urma_notifier_t* notifier, uint32_t capacity, urma_notify_t* notices,
                     int timeout);
urma_status_t urma_ack_notify(urma_context_t* context, uint32_t count, urma_notify_t* notices);
urma_target_jetty_t* urma_import_jetty_async(urma_notifier_t* notifier, const urma_rjetty_t* remote,
                                             const urma_token_t* token, uint64_t user_ctx,
                                             int timeout);
urma_status_t urma_unimport_jetty_async(urma_target_jetty_t* target);
urma_status_t urma_bind_jetty_async(urma_notifier_t* notifier, urma_jetty_t* jetty,
                                    urma_target_jetty_t* target, uint64_t user_ctx, int timeout);
urma_status_t urma_unbind_jetty_async(urma_jetty_t* jetty);
urma_target_jetty_t* urma_import_jfr_ex(urma_context_t* context, urma_rjfr_t* remote,
                                        urma_token_t* token, urma_import_jfr_ex_cfg_t* cfg);
urma_target_jetty_t* urma_import_jetty_ex(urma_context_t* context, urma_rjetty_t* remote,
                                          urma_token_t* token, urma_import_jetty_ex_cfg_t* cfg);
urma_status_t urma_bind_jetty_ex(urma_jetty_t* jetty, urma_target_jetty_t* target,
                                 urma_bind_jetty_ex_cfg_t* cfg);
int urma_get_tpn(urma_jetty_t* jetty);
int urma_modify_tp(urma_context_t* context, uint32_t tpn, urma_tp_cfg_t* cfg, urma_tp_attr_t* attr,
                   urma_tp_attr_mask_t mask);
urma_status_t urma_get_tp_list(urma_context_t* context, urma_get_tp_cfg_t* cfg, uint32_t* count,
                               urma_tp_info_t* list);
urma_status_t urma_set_tp_attr(const urma_context_t* context, uint64_t tp, uint8_t count,
                               uint32_t mask, const urma_tp_attr_value_t* attr);
urma_status_t urma_get_tp_attr(const urma_context_t* context, uint64_t tp, uint8_t* count,
                               uint32_t* mask, urma_tp_attr_value_t* attr);
urma_net_addr_info_t* urma_get_net_addr_list(urma_context_t* context, uint32_t* count);
void urma_free_net_addr_list(urma_net_addr_info_t* list);
urma_status_t urma_get_eid_by_ip(const urma_context_t* context, const urma_net_addr_t* address,
                                 urma_eid_t* eid);
urma_status_t urma_get_ip_by_eid(const urma_context_t* context, const urma_eid_t* eid,
                                 urma_net_addr_t* address);
urma_status_t urma_get_smac(const urma_context_t* context, uint8_t* mac);
urma_status_t urma_get_dmac(const urma_context_t* context, const urma_net_addr_t* address,
                            uint8_t* mac);
urma_status_t urma_set_context_opt(urma_context_t* context, urma_opt_name_t option,
                                   const void* value, size_t size);
urma_status_t urma_user_ctl(urma_context_t* context, urma_user_ctl_in_t* in,
                            urma_user_ctl_out_t* out);

#ifdef __cplusplus
}
#endif

#endif  // URMA_API_H
