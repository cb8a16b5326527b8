#include "sim/model_trace/work_lines.h"

#include <array>

namespace fauxnic {
namespace {

struct Opcodes {
  ibv_wr_opcode of_request;
  ibv_wc_opcode of_completion;
};

Opcodes OpcodesOf(Operation operation) {
  constexpr auto kOpcodes = std::to_array<Opcodes>({
      {IBV_WR_SEND, IBV_WC_SEND},
      {IBV_WR_RDMA_WRITE, IBV_WC_RDMA_WRITE},
      {IBV_WR_RDMA_READ, IBV_WC_RDMA_READ},
      {IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WC_COMP_SWAP},
      {IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WC_FETCH_ADD},
      {IBV_WR_ATOMIC_WRITE, IBV_WC_ATOMIC_WRITE},
      {IBV_WR_BIND_MW, IBV_WC_BIND_MW},
      {IBV_WR_LOCAL_INV, IBV_WC_LOCAL_INV},
  });
  return kOpcodes[static_cast<size_t>(operation)];
}

}  // namespace

trace::RegMr RegistrationOf(const MemoryRegion& registered, trace::Handle pd, trace::Handle id) {
  const Region& region = registered.region();
  trace::RegMr line;
  line.id = id;
  line.pd = pd;
  line.address = region.address;
  line.length = region.length;
  line.access = region.rights.bits;
  line.lkey = registered.key();
  line.page_size = region.page_size;
  return line;
}

trace::PostSend LineOf(const SendRequest& request, trace::Handle qp, bool more) {
  trace::PostSend line = {.qp = qp,
                          .wr_id = request.id,
                          .opcode = OpcodesOf(request.operation).of_request,
                          .flags = request.signalled ? uint32_t{IBV_SEND_SIGNALED} : 0,
                          .segments = {request.segments.begin(), request.segments.end()},
                          .more = more};
  if (!request.inline_data.empty()) {
    line.flags |= IBV_SEND_INLINE;
    line.segments = {Segment{.length = static_cast<uint32_t>(request.length)}};
  }
  if (line.reaches_memory()) {
    line.remote_address = request.remote_address;
    line.rkey = request.remote_key;
  }
  return line;
}

trace::PostRecv LineOf(const ReceiveRequest& request) {
  return {.wr_id = request.id, .segments = {request.segments.begin(), request.segments.end()}};
}

trace::Completion LineOf(const Completion& completion, trace::Handle qp) {
  const Arrival& detail = completion.detail;
  trace::Completion line = {
      .qp = qp, .wr_id = completion.id, .status = static_cast<uint32_t>(detail.status)};
  if (detail.status == WorkStatus::kSuccess) {
    line.opcode = OpcodeOf(completion);
    if (completion.receive) line.byte_len = detail.length;
  }
  return line;
}

ibv_wc_opcode OpcodeOf(const Completion& completion) {
  const Operation operation = completion.detail.operation;
  if (!completion.receive) return OpcodesOf(operation).of_completion;
  return operation == Operation::kWrite ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV;
}

}  // namespace fauxnic
