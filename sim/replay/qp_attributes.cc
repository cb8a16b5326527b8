#include "sim/replay/qp_attributes.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "transport/psn.h"

namespace fauxnic::replay {

std::optional<Service> ServiceOf(uint32_t qp_type) {
  switch (qp_type) {
    case IBV_QPT_RC: return Service::kReliable;
    case IBV_QPT_UC: return Service::kUnreliable;
    case IBV_QPT_UD: return Service::kDatagram;
    case IBV_QPT_XRC_SEND:
    case IBV_QPT_XRC_RECV: return Service::kExtended;
    default: return std::nullopt;
  }
}

std::optional<Operation> OperationOf(uint32_t opcode) {
  switch (opcode) {
    case IBV_WR_SEND:
    case IBV_WR_SEND_WITH_IMM:
    case IBV_WR_SEND_WITH_INV: return Operation::kSend;
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM: return Operation::kWrite;
    case IBV_WR_RDMA_READ: return Operation::kRead;
    case IBV_WR_ATOMIC_CMP_AND_SWP: return Operation::kCompareSwap;
    case IBV_WR_ATOMIC_FETCH_AND_ADD: return Operation::kFetchAdd;
    case IBV_WR_ATOMIC_WRITE: return Operation::kAtomicWrite;
    case IBV_WR_BIND_MW: return Operation::kBind;
    case IBV_WR_LOCAL_INV: return Operation::kInvalidate;
    default: break;
  }
  return trace::IsJettyAtomic(opcode) ? std::optional(Operation::kFetchAdd) : std::nullopt;
}

uint32_t JettyStatusOf(const trace::Completion& line) {
  // Older releases of libefa call these codes general.
  constexpr uint32_t kBadAddress = 7;
  constexpr uint32_t kUnknownPeer = 14;
  constexpr uint32_t kUnreachable = 15;
  switch (line.status) {
    case IBV_WC_RESP_TIMEOUT_ERR: return IBV_WC_RETRY_EXC_ERR;
    case IBV_WC_REM_INV_RD_REQ_ERR:
    case IBV_WC_REM_ABORT_ERR: return IBV_WC_REM_OP_ERR;
    case IBV_WC_GENERAL_ERR: break;
    default: return line.status;
  }
  if (line.vendor_err == kBadAddress) return IBV_WC_REM_ACCESS_ERR;
  if (line.vendor_err == kUnknownPeer) return IBV_WC_REM_OP_ERR;
  return line.vendor_err == kUnreachable ? uint32_t{IBV_WC_RETRY_EXC_ERR} : line.status;
}

absl::Status CheckAttributes(const trace::ModifyQp& change) {
  const uint32_t mtu = change.mtu.value_or(kMaxPayload);
  const auto rules = std::to_array<std::pair<bool, const char*>>({
      {change.state.value_or(0) <= IBV_QPS_ERR && change.state != IBV_QPS_SQE,
       "no call can move a queue pair to that state"},
      {std::has_single_bit(mtu) && mtu >= 256 && mtu <= kMaxPayload,
       "\"mtu\" must be 256, 512, 1024, 2048 or 4096"},
      {change.timeout.value_or(0) <= 31, "\"timeout\" is above 31"},
      {change.min_rnr_timer.value_or(0) <= 31, "\"min_rnr_timer\" is above 31"},
      {change.retry_cnt.value_or(0) <= 7, "\"retry_cnt\" is above 7"},
      {change.rnr_retry.value_or(0) <= 7, "\"rnr_retry\" is above 7"},
  });
  for (const auto& [holds, otherwise] : rules) {
    if (!holds) return absl::InvalidArgumentError(otherwise);
  }
  return absl::OkStatus();
}

ConnectionSettings SettingsOf(const trace::ModifyQp& attributes, const Abilities& abilities) {
  constexpr uint8_t kEveryRight = 0xf;
  const auto depth = [&](std::optional<uint8_t> asked) {
    return std::min(asked.value_or(UINT8_MAX), abilities.read_depth);
  };
  return {.route = {},
          .queue_key = attributes.qkey.value_or(0),
          .mtu = std::min<uint32_t>(attributes.mtu.value_or(kMaxPayload), abilities.mtu),
          .first_send_psn = WrapPsn(attributes.sq_psn.value_or(0)),
          .first_receive_psn = WrapPsn(attributes.rq_psn.value_or(0)),
          .remote_rights = {static_cast<uint8_t>(attributes.access.value_or(kEveryRight) &
                                                 kEveryRight)},
          .timeout = attributes.timeout.value_or(14),
          .retry_count = attributes.retry_cnt.value_or(7),
          .rnr_retry = attributes.rnr_retry.value_or(7),
          .min_rnr_timer = attributes.min_rnr_timer.value_or(12),
          .max_reads_out = depth(attributes.max_rd_atomic),
          .max_reads_in = depth(attributes.max_dest_rd_atomic)};
}

absl::InlinedVector<ibv_qp_state, 4> MovesBetween(uint32_t from, uint32_t to) {
  if (from == to) return {};
  if (to == IBV_QPS_RESET || to == IBV_QPS_ERR) return {static_cast<ibv_qp_state>(to)};
  if (to == IBV_QPS_RTS && (from == IBV_QPS_SQD || from == IBV_QPS_SQE)) return {IBV_QPS_RTS};
  absl::InlinedVector<ibv_qp_state, 4> moves;
  while (from < to) moves.push_back(static_cast<ibv_qp_state>(++from));
  return moves;
}

}  // namespace fauxnic::replay
