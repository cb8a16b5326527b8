// ibv_post_send, ibv_bind_mw and the ibv_wr_* calls.

#include <span>

#include "verbs_shim/preload/provider.h"
#include "verbs_shim/preload/send_builder.h"

namespace fauxnic::shim {
namespace {

using abi::SendOpcode;

abi::RemoteAccess At(uint32_t key, uint64_t address, uint64_t swap_or_add = 0,
                     uint64_t compare = 0) {
  return {.address = address, .swap_or_add = swap_or_add, .compare = compare, .key = key, .srq = 0};
}

void AddOperation(SendBuilder& builder, const ibv_send_wr& request, const void* call_site) {
  const auto add = [&](SendOpcode opcode) {
    builder.Add(opcode, request.wr_id, request.send_flags, call_site);
  };
  const auto& rdma = request.wr.rdma;
  const auto& atomic = request.wr.atomic;
  switch (request.opcode) {
    case IBV_WR_SEND:
    case IBV_WR_SEND_WITH_IMM: add(SendOpcode::kSend); break;
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
    case IBV_WR_RDMA_READ:
      add(request.opcode == IBV_WR_RDMA_READ ? SendOpcode::kRead : SendOpcode::kWrite);
      builder.SetRemote(At(rdma.rkey, rdma.remote_addr));
      break;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
      add(SendOpcode::kCompareSwap);
      builder.SetRemote(At(atomic.rkey, atomic.remote_addr, atomic.swap, atomic.compare_add));
      break;
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
      add(SendOpcode::kFetchAdd);
      builder.SetRemote(At(atomic.rkey, atomic.remote_addr, atomic.compare_add));
      break;
    case IBV_WR_ATOMIC_WRITE:
      add(SendOpcode::kAtomicWrite);
      builder.SetRemote(At(rdma.rkey, rdma.remote_addr));
      break;
    case IBV_WR_SEND_WITH_INV:
    case IBV_WR_LOCAL_INV:
      add(request.opcode == IBV_WR_LOCAL_INV ? SendOpcode::kInvalidate : SendOpcode::kSend);
      builder.SetInvalidation(request.invalidate_rkey);
      break;
    case IBV_WR_BIND_MW:
      add(SendOpcode::kBind);
      builder.SetBinding(request.bind_mw.mw, IBV_MW_TYPE_2, request.bind_mw.rkey,
                         request.bind_mw.bind_info);
      break;
    default:
      builder.Refuse(request.opcode <= IBV_WR_ATOMIC_WRITE ? EOPNOTSUPP : EINVAL,
                     "there is no such opcode here");
  }
  if (request.opcode == IBV_WR_SEND_WITH_IMM || request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
    builder.SetImmediate(request.imm_data);
  }
}

// As in hardware's drivers, the inline flag means nothing on a read or an atomic.
void AddData(SendBuilder& builder, const ibv_send_wr& request, uint32_t max_segments) {
  if (request.opcode == IBV_WR_BIND_MW || request.opcode == IBV_WR_LOCAL_INV) return;
  const auto count = static_cast<size_t>(request.num_sge);
  const bool may_inline =
      request.opcode < IBV_WR_RDMA_READ || request.opcode == IBV_WR_SEND_WITH_INV;
  if ((request.send_flags & IBV_SEND_INLINE) == 0 || !may_inline || count > max_segments) {
    builder.SetSegments(request.sg_list, count);
    return;
  }
  for (const ibv_sge& segment : std::span(request.sg_list, count)) {
    builder.AppendInline(reinterpret_cast<const void*>(segment.addr), segment.length);
  }
}

SendBuilder BuilderOf(ibv_qp_ex* qp) { return SendBuilder(Own<QueuePair>(qp)); }

// Inlined, so that the return address is that of the function which the program called.
[[gnu::always_inline]] inline SendBuilder Add(ibv_qp_ex* qp, SendOpcode opcode) {
  SendBuilder builder = BuilderOf(qp);
  builder.Add(opcode, qp->wr_id, qp->wr_flags, __builtin_return_address(0));
  return builder;
}

// A batch with an error is dropped whole.
int Complete(ibv_qp_ex* qp, abi::Verb verb) {
  SendBuilder builder = BuilderOf(qp);
  const int error = builder.error();
  if (error == 0) return Result(builder.Commit());
  builder.Explain(verb);
  builder.Abort();
  return Result(error);
}

void SetOperationFunctions(ibv_qp_ex& table) {
  table.wr_send = [](ibv_qp_ex* qp) { Add(qp, SendOpcode::kSend); };
  table.wr_send_imm = [](ibv_qp_ex* qp, uint32_t immediate) {
    Add(qp, SendOpcode::kSend).SetImmediate(immediate);
  };
  table.wr_rdma_write = [](ibv_qp_ex* qp, uint32_t key, uint64_t address) {
    Add(qp, SendOpcode::kWrite).SetRemote(At(key, address));
  };
  table.wr_rdma_write_imm = [](ibv_qp_ex* qp, uint32_t key, uint64_t address, uint32_t immediate) {
    SendBuilder builder = Add(qp, SendOpcode::kWrite);
    builder.SetRemote(At(key, address));
    builder.SetImmediate(immediate);
  };
  table.wr_rdma_read = [](ibv_qp_ex* qp, uint32_t key, uint64_t address) {
    Add(qp, SendOpcode::kRead).SetRemote(At(key, address));
  };
  table.wr_atomic_cmp_swp = [](ibv_qp_ex* qp, uint32_t key, uint64_t address, uint64_t compare,
                               uint64_t swap) {
    Add(qp, SendOpcode::kCompareSwap).SetRemote(At(key, address, swap, compare));
  };
  table.wr_atomic_fetch_add = [](ibv_qp_ex* qp, uint32_t key, uint64_t address, uint64_t add) {
    Add(qp, SendOpcode::kFetchAdd).SetRemote(At(key, address, add));
  };
  table.wr_atomic_write = [](ibv_qp_ex* qp, uint32_t key, uint64_t address, const void* word) {
    SendBuilder builder = Add(qp, SendOpcode::kAtomicWrite);
    builder.SetRemote(At(key, address));
    builder.SetAtomicWord(word);
  };
  table.wr_send_inv = [](ibv_qp_ex* qp, uint32_t key) {
    Add(qp, SendOpcode::kSend).SetInvalidation(key);
  };
  table.wr_local_inv = [](ibv_qp_ex* qp, uint32_t key) {
    Add(qp, SendOpcode::kInvalidate).SetInvalidation(key);
  };
  table.wr_bind_mw = [](ibv_qp_ex* qp, ibv_mw* mw, uint32_t key, const ibv_mw_bind_info* target) {
    Add(qp, SendOpcode::kBind).SetBinding(mw, IBV_MW_TYPE_2, key, *target);
  };
  table.wr_send_tso = [](ibv_qp_ex* qp, void* /*header*/, uint16_t /*size*/, uint16_t /*mss*/) {
    BuilderOf(qp).Refuse(EOPNOTSUPP, "there is no segmentation offload");
  };
}

}  // namespace

void SetBuilderFunctions(ibv_qp_ex& table) {
  SetOperationFunctions(table);
  table.wr_start = [](ibv_qp_ex* qp) { BuilderOf(qp).Start(); };
  table.wr_abort = [](ibv_qp_ex* qp) { BuilderOf(qp).Abort(); };
  table.wr_complete = [](ibv_qp_ex* qp) { return Complete(qp, abi::Verb::kPostSend); };
  table.wr_set_ud_addr = [](ibv_qp_ex* qp, ibv_ah* ah, uint32_t remote_qp, uint32_t queue_key) {
    BuilderOf(qp).SetDatagramAddress(ah, remote_qp, queue_key);
  };
  table.wr_set_xrc_srqn = [](ibv_qp_ex* qp, uint32_t number) {
    BuilderOf(qp).SetRemoteSrq(number);
  };
  table.wr_set_sge = [](ibv_qp_ex* qp, uint32_t key, uint64_t address, uint32_t length) {
    const ibv_sge segment = {.addr = address, .length = length, .lkey = key};
    BuilderOf(qp).SetSegments(&segment, 1);
  };
  table.wr_set_sge_list = [](ibv_qp_ex* qp, size_t count, const ibv_sge* segments) {
    BuilderOf(qp).SetSegments(segments, count);
  };
  table.wr_set_inline_data = [](ibv_qp_ex* qp, void* data, size_t size) {
    BuilderOf(qp).AppendInline(data, size);
  };
  table.wr_set_inline_data_list = [](ibv_qp_ex* qp, size_t count, const ibv_data_buf* buffers) {
    for (const ibv_data_buf& buffer : std::span(buffers, count)) {
      BuilderOf(qp).AppendInline(buffer.addr, buffer.length);
    }
  };
}

// The requests before a bad one are posted.
int PostSend(ibv_qp* verbs, ibv_send_wr* request, ibv_send_wr** bad_request) {
  auto& qp = Own<QueuePair>(verbs);
  ibv_send_wr* const first = request;
  SendBuilder builder(qp);
  builder.Start();
  for (; request != nullptr; request = request->next) {
    const uint64_t position = qp.building;
    AddOperation(builder, *request, __builtin_return_address(0));
    if (verbs->qp_type == IBV_QPT_UD && builder.error() == 0) {
      const auto& ud = request->wr.ud;
      builder.SetDatagramAddress(ud.ah, ud.remote_qpn, ud.remote_qkey);
    } else if (verbs->qp_type == IBV_QPT_XRC_SEND) {
      builder.SetRemoteSrq(request->qp_type.xrc.remote_srqn);
    }
    AddData(builder, *request, qp.sends.max_segments);
    if (builder.error() != 0) {
      qp.building = position;
      builder.Explain(abi::Verb::kPostSend);
      break;
    }
  }
  int error = builder.error();
  if (const int failure = builder.Commit()) {
    error = failure;
    request = first;
  }
  if (error != 0 && bad_request != nullptr) *bad_request = request;
  return Result(error);
}

// The window has its new key at once, though the NIC knows it only when the request is carried out.
int BindMw(ibv_qp* verbs, ibv_mw* mw, ibv_mw_bind* request) {
  const uint32_t key = ibv_inc_rkey(mw->rkey);
  SendBuilder builder(Own<QueuePair>(verbs));
  builder.Start(abi::Verb::kBindMw);
  builder.Add(SendOpcode::kBind, request->wr_id, request->send_flags, __builtin_return_address(0));
  builder.SetBinding(mw, IBV_MW_TYPE_1, key, request->bind_info);
  const int error = Complete(&Own<QueuePair>(verbs).verbs, abi::Verb::kBindMw);
  if (error == 0) mw->rkey = key;
  return error;
}

}  // namespace fauxnic::shim
