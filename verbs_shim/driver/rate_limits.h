#pragma once

#include <cstdint>

#include <absl/status/statusor.h>
#include <infiniband/verbs.h>

#include "nic_model/pacing/rate_table.h"

// The rate table, in the units and with the errors of verbs.
namespace fauxnic::driver {

constexpr Rate FromKbps(uint64_t kilobits) { return Rate::BitsPerSecond(kilobits * 1'000); }

ibv_packet_pacing_caps PacingCapabilities(const RateTable& table);

// A full table gives ENOSPC.
absl::StatusOr<RateTable::Reference> TakeEntry(RateTable& table, const RateLimit& limit,
                                               bool dedicated);

// A shared entry, or null for the rate 0.
absl::StatusOr<RateTable::Reference> LimitForQp(RateTable& table, const RateLimit& limit);

}  // namespace fauxnic::driver
