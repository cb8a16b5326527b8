#include "traces/tools/filter.h"

#include <algorithm>
#include <array>

#include <rdma/rdma_cma.h>

namespace fauxnic::trace {
namespace {

template <typename... Lines>
std::vector<std::string> NamesOf(const std::variant<Lines...>* /*body*/) {
  return {std::string(Lines::kOp)...};
}

bool IsAmong(const auto& value, const auto& list) {
  return std::ranges::find(list, value) != list.end();
}

}  // namespace

bool IsError(const Record& record) {
  if (record.error != 0) return true;
  if (const auto* line = record.As<Completion>()) return line->status != IBV_WC_SUCCESS;
  if (const auto* line = record.As<AsyncEvent>()) {
    constexpr std::array<uint32_t, 8> kFailures = {IBV_EVENT_CQ_ERR,       IBV_EVENT_QP_FATAL,
                                                   IBV_EVENT_QP_REQ_ERR,   IBV_EVENT_QP_ACCESS_ERR,
                                                   IBV_EVENT_PATH_MIG_ERR, IBV_EVENT_DEVICE_FATAL,
                                                   IBV_EVENT_PORT_ERR,     IBV_EVENT_SRQ_ERR};
    return IsAmong(line->event, kFailures);
  }
  if (const auto* line = record.As<CmEvent>()) {
    constexpr std::array<uint32_t, 7> kFailures = {
        RDMA_CM_EVENT_ADDR_ERROR,     RDMA_CM_EVENT_ROUTE_ERROR, RDMA_CM_EVENT_CONNECT_ERROR,
        RDMA_CM_EVENT_UNREACHABLE,    RDMA_CM_EVENT_REJECTED,    RDMA_CM_EVENT_DEVICE_REMOVAL,
        RDMA_CM_EVENT_MULTICAST_ERROR};
    return IsAmong(line->event, kFailures);
  }
  return false;
}

std::vector<std::string> OpNames() { return NamesOf(static_cast<const Body*>(nullptr)); }

bool Filter::Passes(const Record& record, const Census& census, const Meaning& meaning) const {
  if (record.time < from || record.time > until || (errors_only && !IsError(record))) return false;
  if (!processes.empty() && !IsAmong(record.process, processes)) return false;
  if (!ops.empty() && !IsAmong(record.op(), ops)) return false;
  if (qps.empty() && qpns.empty()) return true;

  // A call that failed has no subject, and a destroyed object is no longer in the census.
  bool concerned = false;
  const auto consider = [&](const ObjectPtr& qp) {
    concerned |= qp && qp->kind == Kind::kQp && (qps.empty() || IsAmong(qp->id, qps)) &&
                 (qpns.empty() || IsAmong(qp->qpn, qpns));
  };
  ForEachHandle(record, [&](std::string_view /*key*/, Handle id, Kind /*kind*/, Role /*role*/) {
    consider(census.Find(id));
  });
  consider(meaning.subject);
  std::ranges::for_each(meaning.destroyed, consider);
  return concerned;
}

}  // namespace fauxnic::trace
