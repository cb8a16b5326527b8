// Makes each mistake that a URMA request can, between a JFS and a JFR of one context, and prints
// the status of each record.

#include <urma_api.h>

#include <array>
#include <cstdio>
#include <cstdlib>

namespace {

constexpr uint32_t kToken = 77;

template <typename T>
T* Made(T* object) {
  if (object == nullptr) std::abort();
  return object;
}

void Succeeds(urma_status_t status) {
  if (status != URMA_SUCCESS) std::abort();
}

class Blunderer {
 public:
  Blunderer() {
    Succeeds(urma_init(nullptr));
    int count = 0;
    urma_device_t** const devices = Made(urma_get_device_list(&count));
    context_ = Made(urma_create_context(*devices, 0));
    urma_free_device_list(devices);
    urma_jfc_cfg_t records{};
    records.depth = 64;
    jfc_ = Made(urma_create_jfc(context_, &records));

    urma_seg_cfg_t range{};
    range.va = reinterpret_cast<uint64_t>(memory_.data());
    range.len = sizeof(memory_);
    range.token_value = {kToken};
    range.flag.bs.token_policy = URMA_TOKEN_PLAIN_TEXT;
    range.flag.bs.access = URMA_ACCESS_READ | URMA_ACCESS_WRITE | URMA_ACCESS_ATOMIC;
    segment_ = Made(urma_register_seg(context_, &range));

    urma_jfr_cfg_t receiving{};
    receiving.depth = receiving.max_sge = receiving.min_rnr_timer = 4;
    receiving.flag.bs.token_policy = URMA_TOKEN_PLAIN_TEXT;
    receiving.token_value = {kToken};
    receiving.trans_mode = URMA_TM_RM;
    receiving.jfc = jfc_;
    jfr_ = Made(urma_create_jfr(context_, &receiving));

    urma_jfs_cfg_t sending{};
    sending.depth = sending.max_sge = 4;
    sending.err_timeout = URMA_TYPICAL_ERR_TIMEOUT;
    sending.trans_mode = URMA_TM_RM;
    sending.jfc = jfc_;
    jfs_ = Made(urma_create_jfs(context_, &sending));
  }

  void Run() {
    Do(URMA_OPC_FXOR, 8, kToken);
    Do(URMA_OPC_WRITE, 8, kToken + 1);
    Do(URMA_OPC_READ, sizeof(memory_) + 1, kToken);
    Do(URMA_OPC_SEND, 8, kToken);  // There is no receive.
    Receive();
    Do(URMA_OPC_SEND, 8, kToken + 1);
    Do(URMA_OPC_SEND_IMM, 8, kToken);
    Poll();
    Receive();
    Do(URMA_OPC_SEND, 9, kToken);
    Poll();

    // This one is never begun. Each move has its marker.
    MoveTo(URMA_JETTY_STATE_SUSPENDED);
    Post(URMA_OPC_WRITE, 8, kToken);
    MoveTo(URMA_JETTY_STATE_ERROR);
    urma_cr_t record{};
    if (urma_flush_jfs(jfs_, 1, &record) == 1) std::printf("%d\n", record.status);
    Succeeds(urma_delete_jfs(jfs_));
  }

 private:
  void Receive() { Succeeds(urma_recv(jfr_, segment_, segment_->seg.ubva.va, 8, 0)); }

  // `shown` is the token for both the target and its segment.
  void Post(urma_opcode_t opcode, uint32_t length, uint32_t shown) {
    urma_token_t token = {shown};
    urma_rjfr_t target{};
    target.jfr_id = jfr_->jfr_id;
    target.trans_mode = URMA_TM_RM;
    urma_sge_t local = {segment_->seg.ubva.va, length, segment_, nullptr};
    urma_sge_t remote = local;
    remote.tseg = Made(urma_import_seg(context_, &segment_->seg, &token, 0, {}));

    urma_jfs_wr_t request{};
    request.opcode = opcode;
    request.flag.bs.complete_enable = 1;
    request.tjetty = Made(urma_import_jfr(context_, &target, &token));
    request.user_ctx = ++posted_;
    switch (opcode) {
      case URMA_OPC_FXOR: request.faa = {&remote, &local, {1}}; break;
      case URMA_OPC_WRITE: request.rw = {{&local, 1}, {&remote, 1}, 0, 0}; break;
      case URMA_OPC_READ: request.rw = {{&remote, 1}, {&local, 1}, 0, 0}; break;
      default: request.send = {{&local, 1}, 0, 0xfedcba9876543210, nullptr};
    }
    urma_jfs_wr_t* bad = nullptr;
    Succeeds(urma_post_jfs_wr(jfs_, &request, &bad));
  }

  void Poll() {
    urma_cr_t record{};
    while (urma_poll_jfc(jfc_, 1, &record) == 0) {
    }
    std::printf("%d\n", record.status);
  }

  void Do(urma_opcode_t opcode, uint32_t length, uint32_t shown) {
    Post(opcode, length, shown);
    Poll();
  }

  void MoveTo(urma_jfs_state_t state) {
    urma_jfs_attr_t change = {JFS_STATE, state};
    Succeeds(urma_modify_jfs(jfs_, &change));
    Poll();
  }

  std::array<uint64_t, 8> memory_{};
  uint64_t posted_ = 0;
  urma_context_t* context_;
  urma_jfc_t* jfc_;
  urma_target_seg_t* segment_;
  urma_jfr_t* jfr_;
  urma_jfs_t* jfs_;
};

}  // namespace

int main() { Blunderer().Run(); }
