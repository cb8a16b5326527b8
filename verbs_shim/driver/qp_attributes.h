#pragma once

#include <cstdint>

#include <absl/status/statusor.h>
#include <infiniband/verbs.h>

#include "transport/connection.h"
#include "verbs_shim/driver/device.h"

namespace fauxnic::driver {

// Of an ibv_qp_state.
const char* NameOfState(uint32_t state);

// Checks an address for a RoCE port.
absl::Status CheckAddress(const ibv_ah_attr& address);
Route RouteFrom(const Device& device, const ibv_ah_attr& address);

// The attributes after an ibv_modify_qp, if the state machine and the device allow all of it.
// `current.qp_state` is the state that the queue pair is in.
absl::StatusOr<ibv_qp_attr> ApplyChange(const Device& device, ibv_qp_type type,
                                        const ibv_qp_attr& current, const ibv_qp_attr& change,
                                        uint32_t mask);

// The attributes of a queue pair in the reset state.
ibv_qp_attr InitialAttributes(const Device& device, const ibv_qp_cap& capacities);

ConnectionSettings SettingsFrom(const Device& device, const ibv_qp_attr& attributes);

}  // namespace fauxnic::driver
