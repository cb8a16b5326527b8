// Posting to a JFS or a jetty.

#include <algorithm>
#include <array>
#include <bit>
#include <cinttypes>
#include <cstdio>
#include <cstring>

#include "verbs_shim/preload/analysers.h"
#include "verbs_shim/urma/failures.h"
#include "verbs_shim/urma/posting.h"
#include "verbs_shim/urma/provider.h"

namespace fauxnic::urma {
namespace {

using abi::SendOpcode;
using abi::urma::Combining;
using shim::Result;
namespace flag = abi::send_flag;

// What a request does, whichever member of its union says so.
struct Operation {
  SendOpcode opcode = SendOpcode::kSend;
  urma_sg_t local{};
  urma_sg_t remote{};
  const uint64_t* immediate = nullptr;
  uint64_t operand = 0;
  uint64_t compare = 0;
  Combining combining = Combining::kAdd;
};

// Returns false for an opcode that the device doesn't have.
bool Parse(const urma_jfs_wr_t& request, Operation& operation) {
  const auto combines = [&](Combining how) {
    operation = {.opcode = SendOpcode::kFetchAdd,
                 .local = {request.faa.src, 1},
                 .remote = {request.faa.dst, 1},
                 .operand = request.faa.operand,
                 .combining = how};
  };
  switch (request.opcode) {
    case URMA_OPC_SEND: operation = {SendOpcode::kSend, request.send.src}; break;
    case URMA_OPC_SEND_IMM:
      operation = {SendOpcode::kSend, request.send.src, {}, &request.send.imm_data};
      break;
    case URMA_OPC_WRITE: operation = {SendOpcode::kWrite, request.rw.src, request.rw.dst}; break;
    case URMA_OPC_WRITE_IMM:
      operation = {SendOpcode::kWrite, request.rw.src, request.rw.dst, &request.rw.notify_data};
      break;
    case URMA_OPC_READ: operation = {SendOpcode::kRead, request.rw.dst, request.rw.src}; break;
    case URMA_OPC_CAS:
      operation = {.opcode = SendOpcode::kCompareSwap,
                   .local = {request.cas.src, 1},
                   .remote = {request.cas.dst, 1},
                   .operand = request.cas.swap_data,
                   .compare = request.cas.cmp_data};
      break;
    case URMA_OPC_FADD: combines(Combining::kAdd); break;
    case URMA_OPC_SWAP: combines(Combining::kSwap); break;
    case URMA_OPC_FSUB:
      combines(Combining::kAdd);
      operation.operand = -operation.operand;
      break;
    case URMA_OPC_FAND: combines(Combining::kAnd); break;
    case URMA_OPC_FOR: combines(Combining::kOr); break;
    case URMA_OPC_FXOR: combines(Combining::kXor); break;
    default: return false;
  }
  return true;
}

int CheckOperation(const SendQueue& sends, const urma_jfs_wr_t& request,
                   const Operation& operation) {
  if (sends.cfg.trans_mode == URMA_TM_UM && operation.opcode != SendOpcode::kSend) {
    return Result(EINVAL, "UM has only sends");
  }
  if (request.flag.bs.place_order > URMA_STRONG_ORDER)
    return Result(EINVAL, "place_order must be 0, 1 or 2");
  if (const int error = CheckList(operation.local, sends.max_segments)) return error;
  if (operation.opcode >= SendOpcode::kCompareSwap &&
      operation.local.sge->len != sizeof(uint64_t)) {
    return Result(EINVAL, "the device's atomics have 8 bytes");
  }
  return 0;
}

int CheckTarget(const SendQueue& sends, const urma_target_jetty_t* target) {
  if (target == nullptr) {
    return Result(EINVAL, sends.cfg.trans_mode == URMA_TM_RC ? "the jetty isn't bound"
                                                             : "its tjetty is null");
  }
  return target->trans_mode == sends.cfg.trans_mode && target->urma_ctx == sends.cfg.jfc->urma_ctx
             ? 0
             : Result(EINVAL, "its target has another mode, or is another context's");
}

int WriteRemote(const urma_sg_t& remote, abi::SendEntry& entry, abi::urma::SendExtension& more) {
  if (remote.num_sge != 1 || remote.sge == nullptr)
    return Result(EINVAL, "the remote side must be one SGE");
  const urma_sge_t& sge = *remote.sge;
  if (sge.tseg == nullptr && sge.user_tseg == nullptr)
    return Result(EINVAL, "the remote side needs a tseg or a user_tseg");
  entry.remote.address = sge.addr;
  entry.remote.key = sge.tseg != nullptr ? sge.tseg->seg.token_id : sge.user_tseg->token_id;
  more.token = sge.tseg != nullptr ? Own(sge.tseg).token : sge.user_tseg->token_value.token;
  return 0;
}

int WriteInline(const SendQueue& sends, std::span<const urma_sge_t> list, abi::SendEntry& entry) {
  entry.flags |= flag::kInline;
  for (const urma_sge_t& sge : list) {
    if (sge.len > sends.cfg.max_inline_data - entry.size)
      return Result(EINVAL, "its inline data is longer than the queue's max_inline_data");
    std::copy_n(reinterpret_cast<const std::byte*>(sge.addr), sge.len,
                reinterpret_cast<std::byte*>(&entry + 1) + entry.size);
    entry.size += static_cast<uint16_t>(sge.len);
  }
  return 0;
}

uint8_t FlagsOf(const urma_jfs_wr_t& request, const Operation& operation) {
  const auto& asked = request.flag.bs;
  return (asked.complete_enable != 0 ? flag::kSignalled : 0) |
         (asked.solicited_enable != 0 ? flag::kSolicited : 0) |
         (asked.fence != 0 ? flag::kFenced : 0) |
         (operation.immediate != nullptr ? flag::kImmediate : 0);
}

// Only a record can tell that a silent request is over, so the next one must not overtake it.
bool CompletesInOrder(const SendQueue& sends, const urma_jfs_wr_t& request) {
  return request.flag.bs.comp_order != 0 || request.flag.bs.complete_enable == 0 ||
         sends.signalled_until != sends.produced;
}

int RefuseForWantOfRoom(const SendQueue& sends) {
  const uint64_t freed = sends.freed.load();
  const bool hopeless = sends.signalled_until <= freed;
  std::array<char, 200> text{};
  (void)std::snprintf(text.data(), text.size(),
                      "all %u slots of %s %u are taken, from work request %" PRIu64 " on; %s",
                      sends.ring.depth(), sends.kind(), sends.number, sends.EntryAt(freed).id,
                      hopeless ? "none has complete_enable, so no record can ever free them"
                               : "their records free them once polled");
  if (hopeless && sends.checker != nullptr &&
      sends.ring.header().mode.load() == abi::RingMode::kOpen) {
    sends.checker->Accuse(channel::Flaw::kUndrainableQueue, text.data());
  }
  shim::BecauseOfCopy(text.data());
  return ENOMEM;
}

// Into the next slot, which stays free.
int WriteEntry(const SendQueue& sends, const urma_jfs_wr_t& request, urma_target_jetty_t* target) {
  Operation operation;
  if (!Parse(request, operation)) return Result(EINVAL, "the device doesn't have that opcode");
  if (const int error = CheckOperation(sends, request, operation)) return error;
  if (const int error = CheckTarget(sends, target)) return error;
  if (!sends.HasRoomAt(sends.produced)) return RefuseForWantOfRoom(sends);

  abi::SendEntry& entry = sends.EntryAt(sends.produced);
  entry = {.id = request.user_ctx,
           .tag = 0,
           .opcode = operation.opcode,
           .flags = FlagsOf(request, operation),
           .size = 0,
           .immediate = 0,
           .remote = {.address = 0,
                      .swap_or_add = operation.operand,
                      .compare = operation.compare,
                      .key = 0,
                      .srq = 0}};
  abi::urma::SendExtension& more = sends.extensions[sends.produced];
  more = {.eid = std::bit_cast<std::array<uint8_t, 16>>(target->id.eid),
          .immediate = operation.immediate != nullptr ? *operation.immediate : 0,
          .target = target->id.id,
          .token = Own(target).token,
          .place_order = static_cast<uint8_t>(request.flag.bs.place_order),
          .completes_in_order = CompletesInOrder(sends, request),
          .combining = operation.combining};
  if (operation.opcode != SendOpcode::kSend) {
    if (const int error = WriteRemote(operation.remote, entry, more)) return error;
  }

  const std::span<const urma_sge_t> local(operation.local.sge, operation.local.num_sge);
  // As in hardware's driver, the flag means nothing on a read or an atomic.
  if (request.flag.bs.inline_flag != 0 && operation.opcode <= SendOpcode::kWrite)
    return WriteInline(sends, local, entry);
  entry.size = static_cast<uint16_t>(local.size());
  return WriteSegments(target->urma_ctx, local, reinterpret_cast<abi::DataSegment*>(&entry + 1));
}

void ShowToChecker(const SendQueue& sends, abi::SendEntry& entry, const urma_jfs_wr_t& request) {
  using Order = channel::Checker::Order;
  const bool in_order =
      sends.cfg.flag.bs.order_type == URMA_OL || sends.cfg.flag.bs.order_type == URMA_OT;
  sends.checker->OnPosting(
      {.queue = sends.ring.header(),
       .position = sends.produced,
       .qp = sends.number,
       .id = entry.id,
       .send = &entry,
       .segments = {reinterpret_cast<const abi::DataSegment*>(&entry + 1),
                    (entry.flags & flag::kInline) == 0 ? entry.size : size_t{0}},
       .order = request.flag.bs.place_order == URMA_STRONG_ORDER ? Order::kAfterThem
                : in_order                                       ? Order::kAsInVerbs
                                                                 : Order::kMayOvertake,
       .kind = sends.kind()});
}

// Leaves `request` at the first one that was not posted. `bound` is an RC jetty's target.
int PostSends(SendQueue& sends, urma_target_jetty_t* const* bound, urma_jfs_wr_t*& request) {
  shim::Context& link = *sends.link;
  if (const int fault = link.Admit(abi::Verb::kPostSend, sends.number)) return fault;
  if (const int error = link.CheckFabric()) return Result(error, nullptr);
  const std::lock_guard lock(sends.mutex);
  if (sends.ring.header().mode.load() == abi::RingMode::kClosed)
    return Result(EINVAL, "the queue is in the state RESET");

  urma_jfs_wr_t* const chain = request;
  const uint64_t first = sends.produced;
  int error = 0;
  for (; request != nullptr; request = request->next) {
    error = WriteEntry(sends, *request, bound != nullptr ? *bound : request->tjetty);
    if (error != 0) break;
    if (sends.checker != nullptr) ShowToChecker(sends, sends.EntryAt(sends.produced), *request);
    ++sends.produced;
    if (request->flag.bs.complete_enable != 0) sends.signalled_until = sends.produced;
  }
  if (sends.produced == first) return error;
  const int64_t work_ps = shim::Spend(&channel::HostCosts::post_ps, sends.produced - first) +
                          shim::Spend(&channel::HostCosts::doorbell_ps);
  shim::analysers::NotePosting();
  if (const int failure =
          link.RingDoorbell(abi::DoorbellKind::kSend, sends.number, sends.produced, work_ps)) {
    request = chain;
    return Result(failure, nullptr);
  }
  return error;
}

urma_status_t Send(const char* call, SendQueue* sends, urma_target_jetty_t* const* bound,
                   urma_jfs_wr_t* chain, urma_jfs_wr_t** bad) {
  if (sends == nullptr || chain == nullptr || bad == nullptr)
    return FailForNull(call, abi::Verb::kPostSend);
  const int error = PostSends(*sends, bound, chain);
  if (error == 0) return URMA_SUCCESS;
  *bad = chain;
  return Fail(call, abi::Verb::kPostSend, error, sends->link);
}

}  // namespace

urma_status_t PostJfsWr(urma_jfs_t* jfs, urma_jfs_wr_t* chain, urma_jfs_wr_t** bad) {
  return Send("urma_post_jfs_wr", jfs != nullptr ? &Own(jfs).sends : nullptr, nullptr, chain, bad);
}

urma_status_t PostJettySendWr(urma_jetty_t* jetty, urma_jfs_wr_t* chain, urma_jfs_wr_t** bad) {
  const bool binds = jetty != nullptr && jetty->jetty_cfg.jfs_cfg.trans_mode == URMA_TM_RC;
  return Send("urma_post_jetty_send_wr", jetty != nullptr ? &Own(jetty).sends : nullptr,
              binds ? &jetty->remote_jetty : nullptr, chain, bad);
}

}  // namespace fauxnic::urma
