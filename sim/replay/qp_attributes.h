#pragma once

#include <cstdint>
#include <optional>

#include <absl/container/inlined_vector.h>
#include <absl/status/status.h>

#include "core/units.h"
#include "traces/census.h"
#include "transport/connection.h"
#include "transport/work.h"

// From a trace's verbs to the model's terms, which a real device's target uses too.
namespace fauxnic::replay {

std::optional<Service> ServiceOf(uint32_t qp_type);
std::optional<Operation> OperationOf(uint32_t opcode);

inline bool IsSignalled(const trace::PostSend& request, const trace::Object& qp) {
  return (request.flags & IBV_SEND_SIGNALED) != 0 || qp.made<trace::CreateQp>().sq_sig_all;
}

constexpr Rate FromKbps(uint32_t rate) { return Rate::BitsPerSecond(uint64_t{rate} * 1000); }

// What the model calls the status of a jetty's completion. EFA has other names for some.
uint32_t JettyStatusOf(const trace::Completion& line);

absl::Status CheckAttributes(const trace::ModifyQp& change);

// What a device can do, to which a trace's attributes are cut down.
struct Abilities {
  uint32_t mtu = 0;
  uint8_t read_depth = 0;
};

// All but where the peer is. A trace may leave out any attribute.
ConnectionSettings SettingsOf(const trace::ModifyQp& attributes, const Abilities& abilities);

// Whether a jetty in that state takes requests from others.
constexpr bool IsReady(uint32_t state) {
  return state == IBV_QPS_RTR || state == IBV_QPS_RTS || state == IBV_QPS_SQD;
}

// The legal moves that lead from one state to another. There are none out of the error state but to
// reset, and none back.
absl::InlinedVector<ibv_qp_state, 4> MovesBetween(uint32_t from, uint32_t to);

}  // namespace fauxnic::replay
