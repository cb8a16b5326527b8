#include "sim/scenario/groups.h"

#include <algorithm>

#include <absl/strings/str_cat.h>

#include "core/status_macros.h"
#include "sim/scenario/pacing_keys.h"

namespace fauxnic {
namespace {

absl::Status ReadGroup(const Entry& entry, GroupSpec& group, Scenario& scenario) {
  std::string parent = kNone;
  std::string ceiling = kNone;
  Schema schema(absl::StrCat("group.", entry.name, "."), entry.origin);
  schema.Text("name", group.name);
  schema.Text("parent", parent);
  schema.Count("weight", group.share.weight, 1, kMaxWeight);
  schema.Text("ceiling", ceiling);
  FAUXNIC_RETURN_IF_ERROR(schema.Apply(entry.assignments));
  if (group.name == kNone) return schema.Refuse("name", "\"none\" stands for no group");

  if (ceiling != kNone) {
    const absl::StatusOr<Rate> rate = ParseLimit(ceiling);
    if (!rate.ok()) return schema.Refuse("ceiling", std::string(rate.status().message()));
    group.share.ceiling = *rate;
  }
  if (parent != kNone) {
    const absl::StatusOr<GroupId> found = FindGroup(parent, scenario);
    if (!found.ok()) return schema.Refuse("parent", std::string(found.status().message()));
    group.parent = *found;
  }
  for (auto& [key, value] : schema.values()) {
    scenario.settings.emplace_back(absl::StrCat("group.", entry.index, ".", key), std::move(value));
  }
  return absl::OkStatus();
}

bool NestsTooDeep(GroupId group, const Scenario& scenario) {
  std::optional<GroupId> above = group;
  for (uint32_t depth = 0; above && depth < kMaxGroupDepth; ++depth) {
    above = scenario.groups[*above].parent;
  }
  return above.has_value();
}

}  // namespace

absl::Status AddGroups(const std::vector<Entry>& entries, Scenario& scenario) {
  const auto refuse = [](const Entry& entry, const std::string& why) {
    return absl::InvalidArgumentError(
        absl::StrCat(entry.origin, ": group.", entry.name, ": ", why));
  };
  const uint32_t most = scenario.config.nic.pacer.max_groups;
  if (entries.size() > most) {
    return refuse(entries[most],
                  absl::StrCat("there are more groups than nic.pacer.max_groups, which is ", most));
  }
  // The names come first, since a parent may follow its child.
  for (const Entry& entry : entries) scenario.groups.push_back({.name = entry.name});
  for (const Entry& entry : entries) {
    FAUXNIC_RETURN_IF_ERROR(ReadGroup(entry, scenario.groups[entry.index], scenario));
  }
  for (const Entry& entry : entries) {
    if (!NestsTooDeep(entry.index, scenario)) continue;
    return refuse(entry, absl::StrCat("its parents go in a circle, or it is more than ",
                                      kMaxGroupDepth, " deep"));
  }
  return absl::OkStatus();
}

absl::StatusOr<GroupId> FindGroup(const std::string& name, const Scenario& scenario) {
  const auto found = std::ranges::find(scenario.groups, name, &GroupSpec::name);
  if (found != scenario.groups.end()) return found - scenario.groups.begin();
  std::vector<std::string> names;
  names.reserve(scenario.groups.size());
  for (const GroupSpec& group : scenario.groups) names.push_back(group.name);
  return absl::NotFoundError(absl::StrCat(
      "there is no group \"", name, "\"; ",
      names.empty() ? "each begins with [[group]]"
                    : absl::StrCat("did you mean \"", NearestSpelling(name, names), "\"?")));
}

}  // namespace fauxnic
