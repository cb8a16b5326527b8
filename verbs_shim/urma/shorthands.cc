// The calls that only stand for others.

#include <urma_api.h>

#include <cstdlib>

namespace {

template <typename Object>
urma_status_t DeleteEach(urma_status_t (*delete_one)(Object*), Object** objects, int count,
                         Object** bad) {
  if (objects == nullptr || count <= 0 || bad == nullptr) return URMA_EINVAL;
  for (int i = 0; i < count; ++i) {
    if (const urma_status_t status = delete_one(objects[i])) {
      *bad = objects[i];
      return status;
    }
  }
  return URMA_SUCCESS;
}

urma_status_t PostOne(urma_jfs_t* jfs, urma_opcode_t opcode, urma_target_jetty_t* target,
                      urma_sge_t source, urma_sge_t destination, urma_jfs_wr_flag_t flag,
                      uint64_t user_ctx) {
  urma_jfs_wr_t request{};
  request.opcode = opcode;
  request.flag = flag;
  request.tjetty = target;
  request.user_ctx = user_ctx;
  if (opcode == URMA_OPC_SEND) {
    request.send.src = {&source, 1};
  } else {
    request.rw.src = {&source, 1};
    request.rw.dst = {&destination, 1};
  }
  urma_jfs_wr_t* bad = nullptr;
  return urma_post_jfs_wr(jfs, &request, &bad);
}

}  // namespace

urma_status_t urma_delete_jfc_batch(urma_jfc_t** jfcs, int count, urma_jfc_t** bad) {
  return DeleteEach(urma_delete_jfc, jfcs, count, bad);
}

urma_status_t urma_delete_jfs_batch(urma_jfs_t** queues, int count, urma_jfs_t** bad) {
  return DeleteEach(urma_delete_jfs, queues, count, bad);
}

urma_status_t urma_delete_jfr_batch(urma_jfr_t** queues, int count, urma_jfr_t** bad) {
  return DeleteEach(urma_delete_jfr, queues, count, bad);
}

urma_status_t urma_delete_jetty_batch(urma_jetty_t** jetties, int count, urma_jetty_t** bad) {
  return DeleteEach(urma_delete_jetty, jetties, count, bad);
}

urma_status_t urma_write(urma_jfs_t* jfs, urma_target_jetty_t* target,
                         urma_target_seg_t* dst_segment, urma_target_seg_t* src_segment,
                         uint64_t dst, uint64_t src, uint32_t length, urma_jfs_wr_flag_t flag,
                         uint64_t user_ctx) {
  return PostOne(jfs, URMA_OPC_WRITE, target, {src, length, src_segment, nullptr},
                 {dst, length, dst_segment, nullptr}, flag, user_ctx);
}

urma_status_t urma_read(urma_jfs_t* jfs, urma_target_jetty_t* target,
                        urma_target_seg_t* dst_segment, urma_target_seg_t* src_segment,
                        uint64_t dst, uint64_t src, uint32_t length, urma_jfs_wr_flag_t flag,
                        uint64_t user_ctx) {
  return PostOne(jfs, URMA_OPC_READ, target, {src, length, src_segment, nullptr},
                 {dst, length, dst_segment, nullptr}, flag, user_ctx);
}

urma_status_t urma_send(urma_jfs_t* jfs, urma_target_jetty_t* target, urma_target_seg_t* segment,
                        uint64_t address, uint32_t length, urma_jfs_wr_flag_t flag,
                        uint64_t user_ctx) {
  return PostOne(jfs, URMA_OPC_SEND, target, {address, length, segment, nullptr}, {}, flag,
                 user_ctx);
}

urma_status_t urma_recv(urma_jfr_t* jfr, urma_target_seg_t* segment, uint64_t address,
                        uint32_t length, uint64_t user_ctx) {
  urma_sge_t buffer = {address, length, segment, nullptr};
  urma_jfr_wr_t request = {.src = {&buffer, 1}, .user_ctx = user_ctx, .next = nullptr};
  urma_jfr_wr_t* bad = nullptr;
  return urma_post_jfr_wr(jfr, &request, &bad);
}

// As in UMDK, a UB device never calls back.
urma_status_t urma_advise_jfr_async(urma_jfs_t* jfs, urma_target_jetty_t* target,
                                    urma_advise_async_cb_func callback, void* argument) {
  return callback != nullptr && argument != nullptr ? urma_advise_jfr(jfs, target) : URMA_EINVAL;
}

// Programs also pass these what they have allocated themselves.
void urma_put_rjetty(urma_rjetty_t* description) { std::free(description); }
void urma_put_seg_ctx(urma_seg_t* description) { std::free(description); }
void urma_free_device_list(urma_device_t** list) { std::free(static_cast<void*>(list)); }
void urma_free_eid_list(urma_eid_info_t* list) { std::free(list); }
