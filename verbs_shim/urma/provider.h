#pragma once

#include <urma_api.h>

#include <cstdint>

// What stands behind the calls of the same names. calls.cc has refused null arguments, and it
// explains what fails here, from the thread's latest cause.
namespace fauxnic::urma {

// devices.cc
urma_status_t QueryDevice(urma_device_t* device, urma_device_attr_t* attr);
urma_context_t* CreateContext(urma_device_t* device, uint32_t eid_index);
urma_status_t DeleteContext(urma_context_t* context);

// events.cc
urma_jfce_t* CreateJfce(urma_context_t* context);
urma_status_t DeleteJfce(urma_jfce_t* jfce);
int WaitJfc(urma_jfce_t* jfce, uint32_t capacity, int timeout_ms, urma_jfc_t** jfcs);

// completions.cc
urma_jfc_t* CreateJfc(urma_context_t* context, urma_jfc_cfg_t* cfg);
urma_status_t DeleteJfc(urma_jfc_t* jfc);
urma_status_t RearmJfc(urma_jfc_t* jfc, bool solicited_only);

// send_queues.cc
urma_jfs_t* CreateJfs(urma_context_t* context, urma_jfs_cfg_t* cfg);
urma_status_t ModifyJfs(urma_jfs_t* jfs, urma_jfs_attr_t* attr);
urma_status_t QueryJfs(urma_jfs_t* jfs, urma_jfs_cfg_t* cfg, urma_jfs_attr_t* attr);
int FlushJfs(urma_jfs_t* jfs, int capacity, urma_cr_t* records);
urma_status_t DeleteJfs(urma_jfs_t* jfs);
urma_jetty_t* CreateJetty(urma_context_t* context, urma_jetty_cfg_t* cfg);
urma_status_t ModifyJetty(urma_jetty_t* jetty, urma_jetty_attr_t* attr);
urma_status_t QueryJetty(urma_jetty_t* jetty, urma_jetty_cfg_t* cfg, urma_jetty_attr_t* attr);
int FlushJetty(urma_jetty_t* jetty, int capacity, urma_cr_t* records);
urma_status_t DeleteJetty(urma_jetty_t* jetty);

// receive_queues.cc
urma_jfr_t* CreateJfr(urma_context_t* context, urma_jfr_cfg_t* cfg);
urma_status_t ModifyJfr(urma_jfr_t* jfr, urma_jfr_attr_t* attr);
urma_status_t QueryJfr(urma_jfr_t* jfr, urma_jfr_cfg_t* cfg, urma_jfr_attr_t* attr);
urma_status_t DeleteJfr(urma_jfr_t* jfr);

// targets.cc
urma_status_t GetRjetty(urma_jetty_t* jetty, urma_rjetty_t** description, uint32_t* size);
urma_target_jetty_t* ImportJfr(urma_context_t* context, urma_rjfr_t* remote, urma_token_t* token);
urma_target_jetty_t* ImportJetty(urma_context_t* context, urma_rjetty_t* remote,
                                 urma_token_t* token);
urma_status_t Unimport(urma_target_jetty_t* target);
urma_status_t BindJetty(urma_jetty_t* jetty, urma_target_jetty_t* target);
urma_status_t UnbindJetty(urma_jetty_t* jetty);
urma_status_t AdviseJfr(urma_jfs_t* jfs, urma_target_jetty_t* target);
urma_status_t AdviseJetty(urma_jetty_t* jetty, urma_target_jetty_t* target);

// segments.cc
urma_token_id_t* AllocTokenId(urma_context_t* context, urma_token_id_flag_t flag);
urma_status_t FreeTokenId(urma_token_id_t* token_id);
urma_target_seg_t* RegisterSeg(urma_context_t* context, urma_seg_cfg_t* cfg);
urma_status_t UnregisterSeg(urma_target_seg_t* segment);
urma_status_t GetSegCtx(urma_target_seg_t* segment, urma_seg_t** description, uint32_t* size);
urma_target_seg_t* ImportSeg(urma_context_t* context, urma_seg_t* remote, urma_token_t* token,
                             uint64_t address, urma_import_seg_flag_t flag);
urma_status_t UnimportSeg(urma_target_seg_t* segment);

// These do all that themselves, at less cost. They are in sends.cc, receives.cc and completions.cc.
urma_status_t PostJfsWr(urma_jfs_t* jfs, urma_jfs_wr_t* chain, urma_jfs_wr_t** bad);
urma_status_t PostJettySendWr(urma_jetty_t* jetty, urma_jfs_wr_t* chain, urma_jfs_wr_t** bad);
urma_status_t PostJfrWr(urma_jfr_t* jfr, urma_jfr_wr_t* chain, urma_jfr_wr_t** bad);
urma_status_t PostJettyRecvWr(urma_jetty_t* jetty, urma_jfr_wr_t* chain, urma_jfr_wr_t** bad);
int PollJfc(urma_jfc_t* jfc, int capacity, urma_cr_t* records);

}  // namespace fauxnic::urma
