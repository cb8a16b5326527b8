#include "traces/vocabulary.h"

#include <algorithm>
#include <array>
#include <cerrno>

#include <rdma/rdma_cma.h>

namespace fauxnic::trace {
namespace {

#define NAMED(prefix, name) {prefix##name, #name}
constexpr auto kQpTypesNames = std::to_array<Name>(
    {NAMED(IBV_QPT_, RC), NAMED(IBV_QPT_, UC), NAMED(IBV_QPT_, UD), NAMED(IBV_QPT_, RAW_PACKET),
     NAMED(IBV_QPT_, XRC_SEND), NAMED(IBV_QPT_, XRC_RECV), NAMED(IBV_QPT_, DRIVER),
     Name{kJetty, "JETTY"}, Name{kJfs, "JFS"}, Name{kJfr, "JFR"}});

constexpr auto kQpStatesNames = std::to_array<Name>(
    {NAMED(IBV_QPS_, RESET), NAMED(IBV_QPS_, INIT), NAMED(IBV_QPS_, RTR), NAMED(IBV_QPS_, RTS),
     NAMED(IBV_QPS_, SQD), NAMED(IBV_QPS_, SQE), NAMED(IBV_QPS_, ERR)});

constexpr auto kRequestOpcodesNames = std::to_array<Name>(
    {NAMED(IBV_WR_, RDMA_WRITE), NAMED(IBV_WR_, RDMA_WRITE_WITH_IMM), NAMED(IBV_WR_, SEND),
     NAMED(IBV_WR_, SEND_WITH_IMM), NAMED(IBV_WR_, RDMA_READ), NAMED(IBV_WR_, ATOMIC_CMP_AND_SWP),
     NAMED(IBV_WR_, ATOMIC_FETCH_AND_ADD), NAMED(IBV_WR_, LOCAL_INV), NAMED(IBV_WR_, BIND_MW),
     NAMED(IBV_WR_, SEND_WITH_INV), NAMED(IBV_WR_, TSO), NAMED(IBV_WR_, ATOMIC_WRITE),
     Name{kAtomicSwap, "ATOMIC_SWAP"}, Name{kFetchAndSub, "ATOMIC_FETCH_AND_SUB"},
     Name{kFetchAndAnd, "ATOMIC_FETCH_AND_AND"}, Name{kFetchAndOr, "ATOMIC_FETCH_AND_OR"},
     Name{kFetchAndXor, "ATOMIC_FETCH_AND_XOR"}});

constexpr auto kCompletionOpcodesNames = std::to_array<Name>(
    {NAMED(IBV_WC_, SEND), NAMED(IBV_WC_, RDMA_WRITE), NAMED(IBV_WC_, RDMA_READ),
     NAMED(IBV_WC_, COMP_SWAP), NAMED(IBV_WC_, FETCH_ADD), NAMED(IBV_WC_, BIND_MW),
     NAMED(IBV_WC_, LOCAL_INV), NAMED(IBV_WC_, TSO), NAMED(IBV_WC_, ATOMIC_WRITE),
     NAMED(IBV_WC_, RECV), NAMED(IBV_WC_, RECV_RDMA_WITH_IMM)});

constexpr auto kStatusesNames = std::to_array<Name>(
    {NAMED(IBV_WC_, SUCCESS), NAMED(IBV_WC_, LOC_LEN_ERR), NAMED(IBV_WC_, LOC_QP_OP_ERR),
     NAMED(IBV_WC_, LOC_EEC_OP_ERR), NAMED(IBV_WC_, LOC_PROT_ERR), NAMED(IBV_WC_, WR_FLUSH_ERR),
     NAMED(IBV_WC_, MW_BIND_ERR), NAMED(IBV_WC_, BAD_RESP_ERR), NAMED(IBV_WC_, LOC_ACCESS_ERR),
     NAMED(IBV_WC_, REM_INV_REQ_ERR), NAMED(IBV_WC_, REM_ACCESS_ERR), NAMED(IBV_WC_, REM_OP_ERR),
     NAMED(IBV_WC_, RETRY_EXC_ERR), NAMED(IBV_WC_, RNR_RETRY_EXC_ERR),
     NAMED(IBV_WC_, REM_INV_RD_REQ_ERR), NAMED(IBV_WC_, REM_ABORT_ERR), NAMED(IBV_WC_, FATAL_ERR),
     NAMED(IBV_WC_, RESP_TIMEOUT_ERR), NAMED(IBV_WC_, GENERAL_ERR)});

constexpr auto kAsyncEventsNames = std::to_array<Name>(
    {NAMED(IBV_EVENT_, CQ_ERR), NAMED(IBV_EVENT_, QP_FATAL), NAMED(IBV_EVENT_, QP_REQ_ERR),
     NAMED(IBV_EVENT_, QP_ACCESS_ERR), NAMED(IBV_EVENT_, COMM_EST), NAMED(IBV_EVENT_, SQ_DRAINED),
     NAMED(IBV_EVENT_, PATH_MIG), NAMED(IBV_EVENT_, PATH_MIG_ERR), NAMED(IBV_EVENT_, DEVICE_FATAL),
     NAMED(IBV_EVENT_, PORT_ACTIVE), NAMED(IBV_EVENT_, PORT_ERR), NAMED(IBV_EVENT_, LID_CHANGE),
     NAMED(IBV_EVENT_, PKEY_CHANGE), NAMED(IBV_EVENT_, SM_CHANGE), NAMED(IBV_EVENT_, SRQ_ERR),
     NAMED(IBV_EVENT_, SRQ_LIMIT_REACHED), NAMED(IBV_EVENT_, QP_LAST_WQE_REACHED),
     NAMED(IBV_EVENT_, CLIENT_REREGISTER), NAMED(IBV_EVENT_, GID_CHANGE)});

constexpr auto kCmEventsNames = std::to_array<Name>(
    {NAMED(RDMA_CM_EVENT_, ADDR_RESOLVED), NAMED(RDMA_CM_EVENT_, ADDR_ERROR),
     NAMED(RDMA_CM_EVENT_, ROUTE_RESOLVED), NAMED(RDMA_CM_EVENT_, ROUTE_ERROR),
     NAMED(RDMA_CM_EVENT_, CONNECT_REQUEST), NAMED(RDMA_CM_EVENT_, CONNECT_RESPONSE),
     NAMED(RDMA_CM_EVENT_, CONNECT_ERROR), NAMED(RDMA_CM_EVENT_, UNREACHABLE),
     NAMED(RDMA_CM_EVENT_, REJECTED), NAMED(RDMA_CM_EVENT_, ESTABLISHED),
     NAMED(RDMA_CM_EVENT_, DISCONNECTED), NAMED(RDMA_CM_EVENT_, DEVICE_REMOVAL),
     NAMED(RDMA_CM_EVENT_, MULTICAST_JOIN), NAMED(RDMA_CM_EVENT_, MULTICAST_ERROR),
     NAMED(RDMA_CM_EVENT_, ADDR_CHANGE), NAMED(RDMA_CM_EVENT_, TIMEWAIT_EXIT)});

constexpr auto kErrorsNames = std::to_array<Name>({{EPERM, "EPERM"},
                                                   {ENOENT, "ENOENT"},
                                                   {EIO, "EIO"},
                                                   {EAGAIN, "EAGAIN"},
                                                   {ENOMEM, "ENOMEM"},
                                                   {EACCES, "EACCES"},
                                                   {EFAULT, "EFAULT"},
                                                   {EBUSY, "EBUSY"},
                                                   {ENODEV, "ENODEV"},
                                                   {EINVAL, "EINVAL"},
                                                   {ENOSPC, "ENOSPC"},
                                                   {EOVERFLOW, "EOVERFLOW"},
                                                   {EOPNOTSUPP, "EOPNOTSUPP"},
                                                   {ENETUNREACH, "ENETUNREACH"},
                                                   {ETIMEDOUT, "ETIMEDOUT"}});

constexpr auto kAccessFlagsNames = std::to_array<Name>(
    {NAMED(IBV_ACCESS_, LOCAL_WRITE), NAMED(IBV_ACCESS_, REMOTE_WRITE),
     NAMED(IBV_ACCESS_, REMOTE_READ), NAMED(IBV_ACCESS_, REMOTE_ATOMIC),
     NAMED(IBV_ACCESS_, MW_BIND), NAMED(IBV_ACCESS_, ZERO_BASED), NAMED(IBV_ACCESS_, ON_DEMAND),
     NAMED(IBV_ACCESS_, HUGETLB), NAMED(IBV_ACCESS_, RELAXED_ORDERING)});

constexpr auto kSendFlagsNames = std::to_array<Name>(
    {NAMED(IBV_SEND_, FENCE), NAMED(IBV_SEND_, SIGNALED), NAMED(IBV_SEND_, SOLICITED),
     NAMED(IBV_SEND_, INLINE), NAMED(IBV_SEND_, IP_CSUM), Name{kRelaxed, "RELAXED"},
     Name{kStrong, "STRONG"}, Name{kCompletesInOrder, "COMP_ORDER"}});

constexpr auto kTraitsNames = std::to_array<Name>({{kUnreliable, "UNRELIABLE"},
                                                   {kInOrder, "IN_ORDER"},
                                                   {kAllCompleteInOrder, "COMP_ORDER"},
                                                   {kRouteHeader, "GRH"},
                                                   {kGuarded, "GUARDED"}});
#undef NAMED

}  // namespace

const OneOf kQpTypes = {kQpTypesNames};
const OneOf kQpStates = {kQpStatesNames};
const OneOf kRequestOpcodes = {kRequestOpcodesNames};
const OneOf kCompletionOpcodes = {kCompletionOpcodesNames};
const OneOf kStatuses = {kStatusesNames};
const OneOf kAsyncEvents = {kAsyncEventsNames};
const OneOf kCmEvents = {kCmEventsNames};
const OneOf kErrors = {kErrorsNames};
const SetOf kAccessFlags = {{kAccessFlagsNames}};
const SetOf kSendFlags = {{kSendFlagsNames}};
const SetOf kTraits = {{kTraitsNames}};

std::optional<uint32_t> OneOf::Find(std::string_view text) const {
  const auto found = std::ranges::find(names, text, &Name::text);
  return found == names.end() ? std::nullopt : std::optional(found->value);
}

std::optional<std::string_view> OneOf::Find(uint32_t value) const {
  const auto found = std::ranges::find(names, value, &Name::value);
  return found == names.end() ? std::nullopt : std::optional(found->text);
}

std::string OneOf::Spell(uint32_t value) const {
  const std::optional<std::string_view> text = Find(value);
  return text ? std::string(*text) : std::to_string(value);
}

}  // namespace fauxnic::trace
