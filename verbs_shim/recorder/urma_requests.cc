#include "verbs_shim/recorder/urma_requests.h"

#include <algorithm>
#include <array>

#include "traces/vocabulary.h"
#include "verbs_shim/hook/registry.h"

namespace fauxnic::recorder {
namespace {

constinit Registry<uint32_t> tokens;

using SegmentBuffer = std::array<ibv_sge, kMaxSegments>;

// A list that is longer than its queue allows is refused unread, and so may not be there.
Segments Translate(const urma_sg_t& list, uint8_t most, SegmentBuffer& buffer) {
  const size_t count =
      list.sge != nullptr && list.num_sge <= std::max<uint8_t>(most, 1) ? list.num_sge : 0;
  for (size_t i = 0; i < count; ++i) {
    const urma_sge_t& sge = list.sge[i];
    buffer[i] = {sge.addr, sge.len, sge.tseg != nullptr ? sge.tseg->seg.token_id : 0};
  }
  return std::span(buffer).first(count);
}

void Reach(const urma_sge_t* remote, entry::PostSend& line) {
  if (remote == nullptr) return;
  line.remote_address = remote->addr;
  if (remote->tseg != nullptr) {
    line.rkey = remote->tseg->seg.token_id;
    line.remote_qkey = TokenOf(remote->tseg);
  } else if (remote->user_tseg != nullptr) {
    line.rkey = remote->user_tseg->token_id;
    line.remote_qkey = remote->user_tseg->token_value.token;
  }
}

// Returns its local side.
urma_sg_t Describe(const urma_jfs_wr_t& request, entry::PostSend& line) {
  const auto transfers = [&](uint32_t opcode, const urma_sg_t& local, const urma_sg_t& remote) {
    line.opcode = opcode;
    Reach(remote.num_sge == 1 ? remote.sge : nullptr, line);
    return local;
  };
  const auto combines = [&](uint32_t opcode) {
    line.compare_add = request.faa.operand;
    return transfers(opcode, {request.faa.src, 1}, {request.faa.dst, 1});
  };
  switch (request.opcode) {
    case URMA_OPC_SEND: return transfers(IBV_WR_SEND, request.send.src, {});
    case URMA_OPC_SEND_INVALIDATE: return transfers(IBV_WR_SEND_WITH_INV, request.send.src, {});
    case URMA_OPC_SEND_IMM:
      line.immediate = request.send.imm_data;
      return transfers(IBV_WR_SEND_WITH_IMM, request.send.src, {});
    case URMA_OPC_WRITE: return transfers(IBV_WR_RDMA_WRITE, request.rw.src, request.rw.dst);
    case URMA_OPC_WRITE_IMM:
      line.immediate = request.rw.notify_data;
      return transfers(IBV_WR_RDMA_WRITE_WITH_IMM, request.rw.src, request.rw.dst);
    case URMA_OPC_READ: return transfers(IBV_WR_RDMA_READ, request.rw.dst, request.rw.src);
    case URMA_OPC_CAS:
      line.compare_add = request.cas.cmp_data;
      line.swap = request.cas.swap_data;
      return transfers(IBV_WR_ATOMIC_CMP_AND_SWP, {request.cas.src, 1}, {request.cas.dst, 1});
    case URMA_OPC_FADD: return combines(IBV_WR_ATOMIC_FETCH_AND_ADD);
    case URMA_OPC_SWAP: return combines(trace::kAtomicSwap);
    case URMA_OPC_FSUB: return combines(trace::kFetchAndSub);
    case URMA_OPC_FAND: return combines(trace::kFetchAndAnd);
    case URMA_OPC_FOR: return combines(trace::kFetchAndOr);
    case URMA_OPC_FXOR: return combines(trace::kFetchAndXor);
    default: return transfers(IBV_WR_DRIVER1, {}, {});
  }
}

uint32_t FlagsOf(const urma_jfs_wr_t& request) {
  const auto& asked = request.flag.bs;
  const auto when = [](bool condition, uint32_t flag) { return condition ? flag : 0; };
  return when(asked.complete_enable != 0, IBV_SEND_SIGNALED) |
         when(asked.solicited_enable != 0, IBV_SEND_SOLICITED) |
         when(asked.fence != 0, IBV_SEND_FENCE) | when(asked.inline_flag != 0, IBV_SEND_INLINE) |
         when(asked.place_order == URMA_RELAX_ORDER, trace::kRelaxed) |
         when(asked.place_order == URMA_STRONG_ORDER, trace::kStrong) |
         when(asked.comp_order != 0, trace::kCompletesInOrder);
}

ibv_wc_status StatusOf(urma_cr_status_t status) {
  switch (status) {
    case URMA_CR_SUCCESS: return IBV_WC_SUCCESS;
    case URMA_CR_LOC_LEN_ERR: return IBV_WC_LOC_LEN_ERR;
    case URMA_CR_UNSUPPORTED_OPCODE_ERR:
    case URMA_CR_LOC_OPERATION_ERR: return IBV_WC_LOC_QP_OP_ERR;
    case URMA_CR_LOC_ACCESS_ERR: return IBV_WC_LOC_PROT_ERR;
    case URMA_CR_REM_RESP_LEN_ERR: return IBV_WC_BAD_RESP_ERR;
    case URMA_CR_REM_UNSUPPORTED_REQ_ERR: return IBV_WC_REM_INV_REQ_ERR;
    case URMA_CR_REM_OPERATION_ERR: return IBV_WC_REM_OP_ERR;
    case URMA_CR_REM_ACCESS_ABORT_ERR: return IBV_WC_REM_ACCESS_ERR;
    case URMA_CR_ACK_TIMEOUT_ERR: return IBV_WC_RETRY_EXC_ERR;
    case URMA_CR_RNR_RETRY_CNT_EXC_ERR: return IBV_WC_RNR_RETRY_EXC_ERR;
    case URMA_CR_WR_FLUSH_ERR:
    case URMA_CR_WR_UNHANDLED: return IBV_WC_WR_FLUSH_ERR;
    default: return IBV_WC_FATAL_ERR;
  }
}

entry::Completion CompletionOf(const urma_cr_t& record, const urma_jfc_t* jfc, int64_t waited_ns) {
  const bool written = record.opcode == URMA_CR_OPC_WRITE_WITH_IMM;
  const bool has_immediate = written || record.opcode == URMA_CR_OPC_SEND_WITH_IMM;
  const ibv_wc_opcode of_receive = written ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV;
  return {.cq = AddressOf(jfc),
          .wr_id = record.user_ctx,
          .immediate = record.imm_data,
          .waited_ns = waited_ns,
          .status = StatusOf(record.status),
          .opcode = record.flag.bs.s_r != 0 ? of_receive : IBV_WC_SEND,
          .flags = has_immediate ? uint32_t{IBV_WC_WITH_IMM} : 0,
          .byte_len = record.completion_len,
          .qpn = record.local_id,
          .src_qp = record.remote_id.id,
          .vendor_err = record.status,
          .tells_only_side = 1};
}

}  // namespace

uint32_t& TokenOf(const void* imported) { return tokens[imported]; }

void AddUrmaSend(Intent& intent, const void* queue, const urma_jfs_cfg_t& cfg,
                 const urma_jfs_wr_t& request, const urma_target_jetty_t* target) {
  entry::PostSend line{};
  line.qp = AddressOf(queue);
  line.wr_id = request.user_ctx;
  line.flags = FlagsOf(request);
  if (target != nullptr) {
    line.ah = AddressOf(target);
    line.remote_qpn = target->id.id;
    line.remote_qkey = TokenOf(target);
  }
  SegmentBuffer buffer;
  const Segments segments = Translate(Describe(request, line), cfg.max_sge, buffer);
  AddSend(intent, line, segments, request.next != nullptr);
}

void AddUrmaReceive(Intent& intent, const urma_jfr_t* jfr, const urma_jfr_wr_t& request) {
  SegmentBuffer buffer;
  AddReceive(intent, ReceivesOf(jfr), true, request.user_ctx,
             Translate(request.src, jfr->jfr_cfg.max_sge, buffer));
}

// A marker is of no request, so it becomes the event that says the same in verbs.
void NoteRecords(RingWriter& ring, const urma_jfc_t* jfc, std::span<const urma_cr_t> records) {
  const int64_t now_ns = MonotonicNanoseconds();
  for (const urma_cr_t& record : records) {
    const int64_t waited_ns = EndWait(now_ns);
    if (record.status == URMA_CR_WR_SUSPEND_DONE) {
      ring.Append(entry::AsyncEvent{record.user_data, IBV_EVENT_SQ_DRAINED}, now_ns);
    } else if (record.status == URMA_CR_WR_FLUSH_ERR_DONE) {
      ring.Append(entry::AsyncEvent{record.user_data, IBV_EVENT_QP_LAST_WQE_REACHED}, now_ns);
    } else {
      ring.Append(CompletionOf(record, jfc, waited_ns), now_ns);
    }
  }
  ring.Settle();
}

}  // namespace fauxnic::recorder
