#include "sim/scenario/pacing_keys.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include "core/quantity.h"
#include "core/random.h"
#include "core/status_macros.h"
#include "sim/scenario/groups.h"

namespace fauxnic {

absl::StatusOr<Rate> ParseLimit(std::string_view text) {
  FAUXNIC_ASSIGN_OR_RETURN(const Rate rate,
                           ParseRate(std::string(absl::StripAsciiWhitespace(std::string(text)))));
  if (rate >= kLowestLimit && rate <= kFastestLink) return rate;
  return absl::OutOfRangeError(absl::StrCat(FormatRate(rate), " is out of range; it must be from ",
                                            FormatRate(kLowestLimit), " to ",
                                            FormatRate(kFastestLink), ", or \"none\""));
}

void PacingKeys::Bind(Schema& schema) {
  schema.Text("rate_limit", limit_text_);
  schema.Count("rate_steps", steps_, 2, UINT16_MAX);
  schema.Size("burst", burst_, 1, UINT32_MAX);
  schema.Text("group", group_name_);
}

absl::Status PacingKeys::ReadLimit() {
  const size_t dots = limit_text_.find("..");
  const std::string_view text = limit_text_;
  FAUXNIC_ASSIGN_OR_RETURN(const Rate lowest, ParseLimit(text.substr(0, dots)));
  FAUXNIC_ASSIGN_OR_RETURN(highest_,
                           ParseLimit(dots == std::string::npos ? text : text.substr(dots + 2)));
  lowest_ = lowest;
  if (lowest <= highest_) return absl::OkStatus();
  return absl::InvalidArgumentError("a range goes from its lowest rate to its highest");
}

absl::Status PacingKeys::Check(const Schema& schema, const Scenario& scenario) {
  if (group_name_ != kNone) {
    const absl::StatusOr<GroupId> group = FindGroup(group_name_, scenario);
    if (!group.ok()) return schema.Refuse("group", std::string(group.status().message()));
    group_ = *group;
  }
  if (limit_text_ == kNone) {
    // If "none" is given, the rest may be left from a file that has a limit.
    for (const char* key : {"burst", "rate_steps"}) {
      if (schema.OriginOf(key).empty() || !schema.OriginOf("rate_limit").empty()) continue;
      return schema.Refuse(key, "needs a rate_limit");
    }
    return absl::OkStatus();
  }
  if (const absl::Status status = ReadLimit(); !status.ok()) {
    return schema.Refuse("rate_limit", std::string(status.message()));
  }
  const PacingConfig& pacing = scenario.config.pacing;
  if (pacing.policies.holds_rates) return absl::OkStatus();
  return schema.Refuse("rate_limit",
                       absl::StrCat("the scheduler ", std::string(pacing.scheduler_name()),
                                    " does no pacing; choose another with pacing.scheduler"));
}

absl::Status PacingKeys::Forbid(const Schema& schema, const std::string& why) const {
  if (lowest_) return schema.Refuse("rate_limit", why);
  return group_ ? schema.Refuse("group", why) : absl::OkStatus();
}

// Among evenly spaced steps, since each different limit takes an entry of the rate table.
Rate PacingKeys::Draw(uint64_t seed, size_t flow) const {
  const uint64_t lowest = lowest_.value_or(highest_).bits_per_second();
  const uint64_t step = RandomStream(seed, "limit", flow).Below(steps_);
  return Rate::BitsPerSecond(lowest +
                             ((highest_.bits_per_second() - lowest) * step / (steps_ - 1)));
}

absl::Status PacingKeys::ApplyTo(const Schema& schema, Scenario& scenario, size_t first,
                                 LimitsByHost& limits) const {
  const Config& config = scenario.config;
  const std::vector<Rate> port_rates = lowest_ ? config.topology.HostRates() : std::vector<Rate>();
  if (lowest_ && first < scenario.flows.size() &&
      scenario.flows[first].operation == Operation::kRead &&
      lowest_->TimeFor(config.nic.mtu) > scenario.ack_timeout / 2) {
    const absl::Status doubt = schema.Refuse(
        "rate_limit",
        "reads may time out between responses that are so far apart; raise ack_timeout");
    scenario.config.warnings.emplace_back(doubt.message());
  }
  for (size_t index = first; index < scenario.flows.size(); ++index) {
    FlowSpec& flow = scenario.flows[index];
    flow.group = group_;
    if (!lowest_) continue;
    const RateLimit limit = {.rate = Draw(config.seed, index),
                             .burst = static_cast<uint32_t>(burst_.value_or(0))};
    flow.limit = limit;
    for (const bool at_source : {true, false}) {
      if (!flow.SendsFrom(at_source)) continue;
      const HostId host = at_source ? flow.source : flow.destination;
      if (highest_ > port_rates[host]) {
        return schema.Refuse(
            "rate_limit", absl::StrCat(FormatRate(highest_), " is above the ",
                                       FormatRate(port_rates[host]), " of host ", host, "'s port"));
      }
      limits[host].insert(limit);
      if (limits[host].size() <= config.nic.pacer.rate_table) continue;
      return schema.Refuse(
          "rate_limit",
          absl::StrCat("the rate table of host ", host, " is full (ENOSPC): its ",
                       config.nic.pacer.rate_table,
                       " entries hold one different limit each; raise nic.pacer.rate_table",
                       lowest_ != highest_ ? ", or lower rate_steps" : ""));
    }
  }
  return absl::OkStatus();
}

}  // namespace fauxnic
