#include "verbs_shim/driver/urma/rings.h"

#include <urma_opcode.h>

#include <atomic>

#include "transport/psn.h"

namespace fauxnic::driver::urma {
namespace {

using abi::urma::Record;

static_assert(static_cast<int>(abi::urma::Combining::kXor) == static_cast<int>(Combining::kXor));
static_assert(URMA_STRONG_ORDER == static_cast<int>(Placing::kStrong));

urma_cr_status_t StatusOf(const Completion& completion) {
  if (completion.marker == Marker::kSuspended) return URMA_CR_WR_SUSPEND_DONE;
  if (completion.marker == Marker::kFlushed) return URMA_CR_WR_FLUSH_ERR_DONE;
  switch (completion.detail.status) {
    case WorkStatus::kSuccess: return URMA_CR_SUCCESS;
    case WorkStatus::kLocalLength: return URMA_CR_LOC_LEN_ERR;
    case WorkStatus::kLocalProtection:
    case WorkStatus::kLocalAccess: return URMA_CR_LOC_ACCESS_ERR;
    case WorkStatus::kFlushed: return URMA_CR_WR_FLUSH_ERR;
    case WorkStatus::kBadResponse: return URMA_CR_REM_RESP_LEN_ERR;
    case WorkStatus::kRemoteInvalidRequest: return URMA_CR_REM_UNSUPPORTED_REQ_ERR;
    case WorkStatus::kRemoteOperation: return URMA_CR_REM_OPERATION_ERR;
    case WorkStatus::kRemoteAccess:
    case WorkStatus::kRemoteAborted: return URMA_CR_REM_ACCESS_ABORT_ERR;
    case WorkStatus::kRetriesExceeded:
    case WorkStatus::kResponseTimeout: return URMA_CR_ACK_TIMEOUT_ERR;
    case WorkStatus::kRnrRetriesExceeded: return URMA_CR_RNR_RETRY_CNT_EXC_ERR;
    default: return URMA_CR_LOC_OPERATION_ERR;
  }
}

urma_cr_opcode_t OpcodeOf(const Arrival& arrival) {
  if (arrival.operation == Operation::kWrite) return URMA_CR_OPC_WRITE_WITH_IMM;
  return arrival.immediate ? URMA_CR_OPC_SEND_WITH_IMM : URMA_CR_OPC_SEND;
}

Record RecordOf(const Completion& completion) {
  namespace flag = abi::urma::record_flag;
  const Arrival& detail = completion.detail;
  const urma_cr_status_t status = StatusOf(completion);
  return {.id = completion.id,
          .queue = completion.queue,
          .position = completion.position,
          .immediate = detail.immediate.value_or(0),
          .length = detail.length,
          .local = completion.qp,
          .source = detail.source_qp,
          .source_host = detail.source_host,
          .status = static_cast<uint8_t>(status),
          .opcode = static_cast<uint8_t>(OpcodeOf(detail)),
          .flags = static_cast<uint8_t>(
              (completion.receive ? flag::kReceive : 0) |
              (completion.marker != Marker::kNone ? flag::kMarker : 0) |
              (detail.solicited || status != URMA_CR_SUCCESS ? flag::kSolicited : 0))};
}

}  // namespace

size_t JfsRing::SizeFor(const WorkRingShape& shape) {
  return NativeSendRing::SizeFor(shape) + abi::urma::SendExtensions::SizeFor(shape.depth);
}

JfsRing::JfsRing(std::byte* memory, const WorkRingShape& shape, bool completes_in_order)
    : native_(memory, shape, std::nullopt),
      extensions_(memory, shape.depth, abi::SendStride(shape.max_segments, shape.max_inline)),
      completes_in_order_(completes_in_order) {}

void JfsRing::Read(uint64_t position, SendRequest& request) {
  native_.Read(position, request);
  // The fence keeps the compiler from reading the program's memory again in place of the copy.
  const abi::urma::SendExtension more = extensions_[position];
  std::atomic_signal_fence(std::memory_order_seq_cst);

  const bool known =
      more.place_order <= URMA_STRONG_ORDER && more.combining <= abi::urma::Combining::kXor;
  request.malformed = request.malformed || !known;
  request.placing = known ? static_cast<Placing>(more.place_order) : Placing::kUnordered;
  request.combining = known ? static_cast<Combining>(more.combining) : Combining::kAdd;
  request.completes_in_order = more.completes_in_order != 0;
  if (request.immediate) request.immediate = more.immediate;
  request.datagram.route.destination = {more.eid};
  // No queue has the highest number, so a wilder one finds nobody too.
  request.datagram.qp = std::min(more.target, kMask24);
  request.datagram.queue_key = more.token;
}

// The program takes this for news of all the earlier requests too.
void JfsRing::OnRetired(uint64_t position, const SendRequest& request) {
  if (completes_in_order_ || request.completes_in_order) native_.OnRetired(position, request);
}

size_t JfcRing::SizeFor(uint32_t depth) {
  return abi::CompletionRing::SizeFor(depth, sizeof(Record));
}

JfcRing::JfcRing(std::byte* memory, uint32_t depth, bool& written)
    : SharedCompletionRing(memory, written), ring_(memory, depth, sizeof(Record)) {}

bool JfcRing::Write(Time /*now*/, const Completion& completion) {
  if (!HasRoom(ring_.depth())) return false;
  *reinterpret_cast<Record*>(ring_.slot(produced())) = RecordOf(completion);
  latest_is_marker_ = completion.marker != Marker::kNone;
  Publish();
  return true;
}

bool JfcRing::TakeNotification(bool solicited) {
  return SharedCompletionRing::TakeNotification(solicited || latest_is_marker_);
}

}  // namespace fauxnic::driver::urma
