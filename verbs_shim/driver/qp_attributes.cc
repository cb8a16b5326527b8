#include "verbs_shim/driver/qp_attributes.h"

#include <array>
#include <bit>
#include <cstring>
#include <optional>
#include <string>

#include <absl/strings/str_cat.h>

#include "core/status_macros.h"
#include "transport/psn.h"
#include "verbs_shim/channel/protocol.h"

namespace fauxnic::driver {
namespace {

struct Masks {
  uint32_t required = 0;
  uint32_t optional = 0;
};

struct Transition {
  ibv_qp_state from;
  ibv_qp_state to;
  Masks rc;
  Masks uc;
  Masks ud;
};

constexpr uint32_t kCurrent = IBV_QP_CUR_STATE;
constexpr uint32_t kRights = IBV_QP_ACCESS_FLAGS;
constexpr uint32_t kPartition = IBV_QP_PKEY_INDEX;
constexpr uint32_t kQueueKey = IBV_QP_QKEY;
constexpr uint32_t kPort = kPartition | IBV_QP_PORT;
constexpr uint32_t kPeer = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
constexpr uint32_t kResponding = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
constexpr uint32_t kRequesting =
    IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
constexpr uint32_t kMigration = IBV_QP_PATH_MIG_STATE;
constexpr uint32_t kLimit = IBV_QP_RATE_LIMIT;
constexpr uint32_t kUnsupported = IBV_QP_ALT_PATH | IBV_QP_CAP;

constexpr Masks kRcSending = {0, kCurrent | kRights | kMigration | IBV_QP_MIN_RNR_TIMER};
constexpr Masks kUcSending = {0, kCurrent | kRights | kMigration};
constexpr Masks kUdSending = {0, kCurrent | kQueueKey};
constexpr Masks kDraining = {0, IBV_QP_EN_SQD_ASYNC_NOTIFY};

// As Linux allows them. Any state may also go to reset, and any but that to error, with no more.
constexpr auto kTransitions = std::to_array<Transition>({
    {IBV_QPS_RESET, IBV_QPS_INIT, {kPort | kRights}, {kPort | kRights}, {kPort | kQueueKey}},
    {IBV_QPS_INIT,
     IBV_QPS_INIT,
     {0, kPort | kRights},
     {0, kPort | kRights},
     {0, kPort | kQueueKey}},
    {IBV_QPS_INIT,
     IBV_QPS_RTR,
     {kPeer | kResponding, kRights | kPartition | kLimit},
     {kPeer, kRights | kPartition},
     {0, kPartition | kQueueKey}},
    {IBV_QPS_RTR,
     IBV_QPS_RTS,
     {IBV_QP_SQ_PSN | kRequesting, kRcSending.optional | kLimit},
     {IBV_QP_SQ_PSN, kUcSending.optional | kLimit},
     {IBV_QP_SQ_PSN, kUdSending.optional | kLimit}},
    {IBV_QPS_RTS,
     IBV_QPS_RTS,
     {0, kRcSending.optional | kLimit},
     {0, kUcSending.optional | kLimit},
     {0, kUdSending.optional | kLimit}},
    {IBV_QPS_RTS, IBV_QPS_SQD, kDraining, kDraining, kDraining},
    {IBV_QPS_SQD, IBV_QPS_RTS, kRcSending, kUcSending, kUdSending},
    {IBV_QPS_SQD,
     IBV_QPS_SQD,
     {0, kPort | IBV_QP_AV | kRequesting | kResponding | kRights | kMigration},
     {0, kPartition | IBV_QP_AV | kRights | kMigration},
     {0, kPartition | kQueueKey}},
    {IBV_QPS_SQE, IBV_QPS_RTS, {}, {0, kCurrent | kRights}, kUdSending},
});

// An enumeration from a program may hold any number, which C++ forbids reading as one.
template <typename Enum>
uint32_t Raw(const Enum& field) {
  uint32_t value = 0;
  std::memcpy(&value, &field, sizeof(value));
  return value;
}

// Each end of an XRC connection is half an RC queue pair, and Linux skips the other's attributes.
uint32_t IgnoredBy(ibv_qp_type type) {
  if (type == IBV_QPT_XRC_SEND) return kResponding;
  return type == IBV_QPT_XRC_RECV ? kRequesting & ~IBV_QP_TIMEOUT : 0;
}

std::optional<Masks> MasksFor(ibv_qp_type type, uint32_t from, uint32_t to) {
  if (to == IBV_QPS_RESET || (to == IBV_QPS_ERR && from != IBV_QPS_RESET)) return Masks{};
  for (const Transition& transition : kTransitions) {
    if (transition.from != from || transition.to != to) continue;
    if (type == IBV_QPT_UD) return transition.ud;
    // EFA's SRD is like UD, but for one attribute.
    if (type == IBV_QPT_DRIVER) {
      return Masks{transition.ud.required,
                   transition.ud.optional | (from == IBV_QPS_RTR ? IBV_QP_RNR_RETRY : 0)};
    }
    if (type == IBV_QPT_UC) return transition.uc;
    return Masks{transition.rc.required & ~IgnoredBy(type), transition.rc.optional};
  }
  return std::nullopt;
}

std::string NamesIn(uint32_t mask) {
  constexpr std::array kByBit = {"STATE",
                                 "CUR_STATE",
                                 "EN_SQD_ASYNC_NOTIFY",
                                 "ACCESS_FLAGS",
                                 "PKEY_INDEX",
                                 "PORT",
                                 "QKEY",
                                 "AV",
                                 "PATH_MTU",
                                 "TIMEOUT",
                                 "RETRY_CNT",
                                 "RNR_RETRY",
                                 "RQ_PSN",
                                 "MAX_QP_RD_ATOMIC",
                                 "ALT_PATH",
                                 "MIN_RNR_TIMER",
                                 "SQ_PSN",
                                 "MAX_DEST_RD_ATOMIC",
                                 "PATH_MIG_STATE",
                                 "CAP",
                                 "DEST_QPN"};
  static_assert(IBV_QP_DEST_QPN == 1 << (kByBit.size() - 1));
  std::string names;
  for (; mask != 0; mask &= mask - 1) {
    const size_t bit = std::countr_zero(mask);
    absl::StrAppend(&names, names.empty() ? "" : " | ",
                    bit < kByBit.size()              ? absl::StrCat("IBV_QP_", kByBit[bit])
                    : 1U << bit == IBV_QP_RATE_LIMIT ? "IBV_QP_RATE_LIMIT"
                                                     : absl::StrCat("1 << ", bit));
  }
  return names;
}

absl::Status CheckMask(ibv_qp_type type, uint32_t from, uint32_t to, uint32_t mask) {
  const std::optional<Masks> masks = MasksFor(type, from, to);
  if (!masks) {
    return absl::InvalidArgumentError(
        absl::StrCat("a QP can't go from ", NameOfState(from), " to ", NameOfState(to)));
  }
  if (const uint32_t missing = masks->required & ~mask; missing != 0) {
    return absl::InvalidArgumentError(absl::StrCat("the mask lacks ", NamesIn(missing)));
  }
  const uint32_t extra = mask & ~(IBV_QP_STATE | masks->required | masks->optional);
  if ((extra & ~kUnsupported) != 0) {
    return absl::InvalidArgumentError(absl::StrCat("this move can't set ", NamesIn(extra)));
  }
  if (extra != 0) return absl::UnimplementedError("no alternate path or resizing");
  return absl::OkStatus();
}

absl::Status CheckValues(const Device& device, const ibv_qp_attr& current,
                         const ibv_qp_attr& change, uint32_t mask) {
  struct Rule {
    uint32_t attribute;
    bool holds;
    const char* otherwise;
  };
  const uint32_t mtu = Raw(change.path_mtu);
  const uint32_t max_reads = device.limits.max_rd_atom;
  const auto rules = std::to_array<Rule>({
      {kCurrent, Raw(change.cur_qp_state) == current.qp_state, "cur_qp_state is not the state"},
      {IBV_QP_PORT, change.port_num == channel::kPortNumber, "port_num must be 1"},
      {kPartition, change.pkey_index == 0, "pkey_index must be 0"},
      {IBV_QP_PATH_MTU, mtu >= IBV_MTU_256, "path_mtu is 0, which is no ibv_mtu"},
      {IBV_QP_PATH_MTU, mtu <= device.active_mtu(), "path_mtu is too large"},
      {IBV_QP_DEST_QPN, change.dest_qp_num <= kMask24, "dest_qp_num has more than 24 bits"},
      {IBV_QP_TIMEOUT, change.timeout <= 31, "timeout is above 31"},
      {IBV_QP_MIN_RNR_TIMER, change.min_rnr_timer <= 31, "min_rnr_timer is above 31"},
      {IBV_QP_RETRY_CNT, change.retry_cnt <= 7, "retry_cnt is above 7"},
      {IBV_QP_RNR_RETRY, change.rnr_retry <= 7, "rnr_retry is above 7"},
      {IBV_QP_MAX_QP_RD_ATOMIC, change.max_rd_atomic <= max_reads, "max_rd_atomic is too large"},
      {IBV_QP_MAX_DEST_RD_ATOMIC, change.max_dest_rd_atomic <= max_reads,
       "max_dest_rd_atomic is too large"},
  });
  for (const Rule& rule : rules) {
    if ((mask & rule.attribute) != 0 && !rule.holds)
      return absl::InvalidArgumentError(rule.otherwise);
  }
  if ((mask & kMigration) != 0 && Raw(change.path_mig_state) != IBV_MIG_MIGRATED) {
    return absl::UnimplementedError("no path migration");
  }
  return (mask & IBV_QP_AV) != 0 ? CheckAddress(change.ah_attr) : absl::OkStatus();
}

IpAddress AddressOf(const ibv_gid& gid) { return std::bit_cast<IpAddress>(gid); }

}  // namespace

const char* NameOfState(uint32_t state) {
  constexpr std::array kNames = {"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};
  return state < kNames.size() ? kNames[state] : "an unknown state";
}

absl::Status CheckAddress(const ibv_ah_attr& address) {
  if (address.port_num != channel::kPortNumber) {
    return absl::InvalidArgumentError("the address's port_num must be 1");
  }
  if (address.is_global == 0) return absl::InvalidArgumentError("RoCE needs is_global and a GID");
  if (address.grh.sgid_index >= kGidCount) return absl::InvalidArgumentError("no such sgid_index");
  if (GidOf(0, address.grh.sgid_index).is_ipv4() != AddressOf(address.grh.dgid).is_ipv4()) {
    return absl::InvalidArgumentError("one GID is IPv4 and the other IPv6");
  }
  return absl::OkStatus();
}

Route RouteFrom(const Device& device, const ibv_ah_attr& address) {
  const ibv_global_route& route = address.grh;
  return {.source = GidOf(device.nic.host(), route.sgid_index),
          .destination = AddressOf(route.dgid),
          .flow_label = route.flow_label,
          .traffic_class = route.traffic_class,
          .hop_limit = HopLimitFor(route.hop_limit)};
}

absl::StatusOr<ibv_qp_attr> ApplyChange(const Device& device, ibv_qp_type type,
                                        const ibv_qp_attr& current, const ibv_qp_attr& change,
                                        uint32_t mask) {
  const uint32_t state = Raw((mask & IBV_QP_STATE) != 0 ? change.qp_state : current.qp_state);
  mask &= ~IgnoredBy(type);
  FAUXNIC_RETURN_IF_ERROR(CheckMask(type, current.qp_state, state, mask));
  FAUXNIC_RETURN_IF_ERROR(CheckValues(device, current, change, mask));
  if (state == IBV_QPS_RESET) return InitialAttributes(device, current.cap);

  ibv_qp_attr next = current;
  const auto take = [&](uint32_t attribute, auto field) {
    if ((mask & attribute) != 0) next.*field = change.*field;
  };
  next.qp_state = static_cast<ibv_qp_state>(state);
  if (state != current.qp_state) next.en_sqd_async_notify = 0;
  take(IBV_QP_EN_SQD_ASYNC_NOTIFY, &ibv_qp_attr::en_sqd_async_notify);
  take(IBV_QP_ACCESS_FLAGS, &ibv_qp_attr::qp_access_flags);
  take(IBV_QP_PORT, &ibv_qp_attr::port_num);
  take(IBV_QP_QKEY, &ibv_qp_attr::qkey);
  take(IBV_QP_AV, &ibv_qp_attr::ah_attr);
  take(IBV_QP_PATH_MTU, &ibv_qp_attr::path_mtu);
  take(IBV_QP_TIMEOUT, &ibv_qp_attr::timeout);
  take(IBV_QP_RETRY_CNT, &ibv_qp_attr::retry_cnt);
  take(IBV_QP_RNR_RETRY, &ibv_qp_attr::rnr_retry);
  take(IBV_QP_RQ_PSN, &ibv_qp_attr::rq_psn);
  take(IBV_QP_SQ_PSN, &ibv_qp_attr::sq_psn);
  take(IBV_QP_MAX_QP_RD_ATOMIC, &ibv_qp_attr::max_rd_atomic);
  take(IBV_QP_MAX_DEST_RD_ATOMIC, &ibv_qp_attr::max_dest_rd_atomic);
  take(IBV_QP_MIN_RNR_TIMER, &ibv_qp_attr::min_rnr_timer);
  take(IBV_QP_DEST_QPN, &ibv_qp_attr::dest_qp_num);
  take(IBV_QP_RATE_LIMIT, &ibv_qp_attr::rate_limit);
  return next;
}

ibv_qp_attr InitialAttributes(const Device& device, const ibv_qp_cap& capacities) {
  ibv_qp_attr attributes{};
  attributes.cap = capacities;
  attributes.path_mtu = device.active_mtu();
  return attributes;
}

ConnectionSettings SettingsFrom(const Device& device, const ibv_qp_attr& attributes) {
  return {.route = RouteFrom(device, attributes.ah_attr),
          .remote_qp = attributes.dest_qp_num,
          .queue_key = attributes.qkey,
          .mtu = BytesOf(attributes.path_mtu),
          .first_send_psn = WrapPsn(attributes.sq_psn),
          .first_receive_psn = WrapPsn(attributes.rq_psn),
          .remote_rights = {static_cast<uint8_t>(attributes.qp_access_flags)},
          .timeout = attributes.timeout,
          .retry_count = attributes.retry_cnt,
          .rnr_retry = attributes.rnr_retry,
          .min_rnr_timer = attributes.min_rnr_timer,
          .max_reads_out = attributes.max_rd_atomic,
          .max_reads_in = attributes.max_dest_rd_atomic};
}

}  // namespace fauxnic::driver
