#include "verbs_shim/driver/rate_limits.h"

#include <algorithm>
#include <optional>

namespace fauxnic::driver {
namespace {

uint32_t ToKbps(Rate rate) {
  return static_cast<uint32_t>(std::min<uint64_t>(rate.bits_per_second() / 1'000, UINT32_MAX));
}

}  // namespace

ibv_packet_pacing_caps PacingCapabilities(const RateTable& table) {
  const std::optional<Rate> highest = table.highest();
  if (!highest) return {};
  return {.qp_rate_limit_min = ToKbps(kLowestLimit),
          .qp_rate_limit_max = ToKbps(*highest),
          .supported_qpts = 1 << IBV_QPT_RC | 1 << IBV_QPT_UC | 1 << IBV_QPT_UD |
                            1 << IBV_QPT_XRC_SEND | 1 << IBV_QPT_XRC_RECV};
}

absl::StatusOr<RateTable::Reference> TakeEntry(RateTable& table, const RateLimit& limit,
                                               bool dedicated) {
  auto entry = dedicated ? table.Dedicate(limit) : table.Share(limit);
  if (!absl::IsResourceExhausted(entry.status())) return entry;
  return absl::UnavailableError(entry.status().message());
}

absl::StatusOr<RateTable::Reference> LimitForQp(RateTable& table, const RateLimit& limit) {
  if (!table.highest()) return absl::UnimplementedError("the scheduler holds no rate limits");
  if (limit == RateLimit{}) return RateTable::Reference();
  return TakeEntry(table, limit, false);
}

}  // namespace fauxnic::driver
