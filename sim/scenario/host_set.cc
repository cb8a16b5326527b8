#include "sim/scenario/host_set.h"

#include <algorithm>
#include <numeric>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include "core/quantity.h"
#include "sim/network/network_config.h"

namespace fauxnic {

absl::Status HostSet::Parse(const Schema& schema) {
  if (text_ == "all") return absl::OkStatus();
  // A TOML array of numbers arrives as it is printed.
  const bool is_array = text_.starts_with('[') && text_.ends_with(']');
  const std::vector<std::string> ranges =
      absl::StrSplit(is_array ? text_.substr(1, text_.size() - 2) : text_, ',');
  std::vector<bool> seen(kMaxHosts);
  for (const std::string& range : ranges) {
    const size_t dash = range.find('-');
    const absl::StatusOr<uint64_t> first = ParseCount(range.substr(0, dash));
    const absl::StatusOr<uint64_t> last =
        dash < range.size() ? ParseCount(range.substr(dash + 1)) : first;
    if (!first.ok() || !last.ok() || *first > *last) {
      return schema.Refuse(
          "hosts",
          absl::StrCat("\"", text_,
                       "\" is not \"all\", or a list of hosts such as \"0-63\" or \"0-7, 16\""));
    }
    if (*last >= kMaxHosts) {
      return schema.Refuse("hosts", absl::StrCat(*last, " is above the limit of ", kMaxHosts - 1));
    }
    for (HostId host = *first; host <= *last; ++host) {
      if (seen[host])
        return schema.Refuse("hosts", absl::StrCat("host ", host, " is listed twice"));
      seen[host] = true;
      members_.push_back(host);
    }
  }
  return absl::OkStatus();
}

uint32_t HostSet::needed() const { return members_.empty() ? 0 : std::ranges::max(members_) + 1; }

absl::Status HostSet::Settle(const Schema& schema, uint32_t hosts, size_t least) {
  const bool takes_all = members_.empty();
  if (takes_all) {
    members_.resize(hosts);
    std::iota(members_.begin(), members_.end(), 0);
  }
  if (members_.size() < least) {
    return schema.Refuse(
        "hosts", absl::StrCat("this workload needs at least ", least, " hosts; ",
                              takes_all ? "set network.hosts" : "give a range such as \"0-63\""));
  }
  if (needed() > hosts) return schema.Refuse("hosts", NoSuchHost(needed() - 1, hosts));
  return absl::OkStatus();
}

std::string NoSuchHost(uint64_t host, uint32_t hosts) {
  return absl::StrCat("there is no host ", host, "; the network has ", hosts, ", numbered from 0");
}

}  // namespace fauxnic
