#include "sim/replay/stragglers.h"

#include <algorithm>
#include <iterator>

#include "sim/replay/qp_attributes.h"
#include "transport/roce_codec.h"

namespace fauxnic::replay {

std::optional<JettyAddress> TargetOf(const trace::PostSend& request, const trace::Object& jetty,
                                     const trace::Census& census) {
  const std::optional<uint32_t> host = census.FindHost(census.DestinationOf(request, jetty).first);
  return host ? std::optional(JettyAddress{*host, request.remote_qpn}) : std::nullopt;
}

StragglerFinder::StragglerFinder(const absl::flat_hash_set<JettyAddress>& addresses,
                                 const trace::Census& census, Foresight& foresight)
    : census_(census), foresight_(foresight) {
  for (const JettyAddress& address : addresses) tenants_[address] = {};
}

void StragglerFinder::See(const trace::Record& record, const trace::Meaning& meaning) {
  if (!meaning.subject || !meaning.subject->is_jetty()) return;
  const trace::Object& jetty = *meaning.subject;
  if (record.As<trace::PostSend>() != nullptr) return SeeRequest(record, meaning);
  const auto* const completion = record.As<trace::Completion>();
  if (completion != nullptr && !meaning.receive) {
    return SeeEnd(record.line, meaning.request_line);
  }

  const auto found = tenants_.find(JettyAddress{jetty.host, jetty.qpn});
  if (found == tenants_.end()) return;
  Tenant& tenant = found->second;
  if (completion != nullptr) {
    if (completion->status == IBV_WC_SUCCESS) SeeMessage(*completion, jetty);
  } else if (record.As<trace::CreateQp>() != nullptr) {
    tenant.made_line = tenant.ready_line = record.line;
    tenant.ready = false;
  } else if (record.As<trace::Destroy>() != nullptr) {
    tenant.vacated_line = record.line;
  } else if (record.As<trace::ModifyQp>() != nullptr) {
    const bool ready = IsReady(jetty.attributes.state.value_or(IBV_QPS_RESET));
    if (!std::exchange(tenant.ready, ready) && ready) tenant.ready_line = record.line;
  }
}

void StragglerFinder::SeeRequest(const trace::Record& record, const trace::Meaning& meaning) {
  const auto& line = std::get<trace::PostSend>(record.body);
  const trace::Object& jetty = *meaning.subject;
  const std::optional<JettyAddress> target = TargetOf(line, jetty, census_);
  if (!target || !tenants_.contains(*target)) return;
  Label label = {*target, std::nullopt};
  if (const Failure* const failure = foresight_.FailureOf(jetty, meaning.request.value_or(0))) {
    if (failure->status != IBV_WC_REM_OP_ERR || !meaning.peer) return;
    unfinished_[record.line] = {.label = label, .had_a_target = true, .found_nobody = true};
    return;
  }
  if (line.has_immediate()) label.second = line.immediate;
  if (line.takes_a_receive()) {
    unreceived_[label][record.line] = {jetty.qpn, trace::LengthOf(line.segments)};
  }
  if (IsSignalled(line, jetty) && jetty.is_reliable()) {
    unfinished_[record.line] = {label, meaning.peer != nullptr};
  }
}

void StragglerFinder::SeeEnd(uint64_t line, uint64_t request_line) {
  const auto entry = unfinished_.extract(request_line);
  if (!entry) return;
  const auto& [label, had_a_target, found_nobody] = entry.mapped();
  const Tenant& tenant = tenants_[label.first];
  if (found_nobody && tenant.vacated_line > request_line) {
    foresight_.stragglers.emplace(request_line, tenant.vacated_line);
  } else if (!had_a_target && tenant.made_line > request_line) {
    foresight_.stragglers.emplace(request_line, tenant.ready_line);
  }
  const auto alike = unreceived_.find(label);
  if (alike == unreceived_.end()) return;
  const auto message = alike->second.find(request_line);
  if (message != alike->second.end()) message->second.confirmed_line = line;
}

// Of messages that look alike, those that were sent to this very jetty are the likeliest, and then
// the last before those.
void StragglerFinder::SeeMessage(const trace::Completion& line, const trace::Object& jetty) {
  const JettyAddress address = {jetty.host, jetty.qpn};
  const auto alike = unreceived_.find(Label{address, line.immediate});
  if (alike == unreceived_.end()) return;
  const Tenant& tenant = tenants_[address];
  const bool has_header = jetty.has(trace::kRouteHeader);
  const auto fits = [&](const auto& entry) {
    const Message& message = entry.second;
    const uint64_t length = line.byte_len.value_or(message.length);
    return line.src_qp.value_or(message.sender) == message.sender &&
           (length == message.length ||
            (has_header && length == message.length + kRouteHeaderSize)) &&
           message.confirmed_line > tenant.made_line;
  };
  auto& messages = alike->second;
  const auto first_own = messages.upper_bound(tenant.made_line);
  auto found = std::find_if(first_own, messages.end(), fits);
  if (found == messages.end()) {
    const auto earlier = std::find_if(std::reverse_iterator(first_own), messages.rend(), fits);
    if (earlier == messages.rend()) return;
    found = std::prev(earlier.base());
    foresight_.stragglers.emplace(found->first, tenant.ready_line);
  }
  messages.erase(found);
  if (messages.empty()) unreceived_.erase(alike);
}

}  // namespace fauxnic::replay
