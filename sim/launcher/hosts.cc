#include "sim/launcher/hosts.h"

#include <cstdlib>
#include <optional>

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include "core/address_text.h"
#include "verbs_shim/driver/cm/address.h"

namespace fauxnic {

std::string SurroundingFabric() {
  const char* const address = std::getenv(channel::kSocketVariable);
  return address != nullptr ? address : "";
}

absl::StatusOr<IpAddress> ParseHostAddress(const std::string& text) {
  if (text == "localhost") return Ipv4AddressOf(0);
  if (HostId host = 0; absl::SimpleAtoi(absl::StripPrefix(text, "faux-host-"), &host) &&
                       HostAt(Ipv4AddressOf(host)) == host) {
    return Ipv4AddressOf(host);
  }
  if (const std::optional<IpAddress> address = ParseAddress(text)) return *address;
  return absl::InvalidArgumentError(
      absl::StrCat("\"", text, "\" is no host; write one as 1, 127.0.0.2 or faux-host-1"));
}

absl::StatusOr<HostId> JoinHostBehind(const IpAddress& address, channel::Client& client) {
  const std::string fabric = SurroundingFabric();
  if (fabric.empty()) return absl::FailedPreconditionError(kNoFabric);
  if (client.Open(fabric.c_str(), 0) != 0) return absl::UnavailableError(client.complaint());
  const std::optional<HostId> host = driver::HostBehind(address);
  if (!host || *host >= client.host_count()) {
    return absl::InvalidArgumentError(absl::StrCat("there is no such host; the last is host ",
                                                   client.host_count() - 1,
                                                   ", and host N has the address 127.0.0.1 + N"));
  }
  if (client.Open(fabric.c_str(), *host) != 0) return absl::UnavailableError(client.complaint());
  return *host;
}

}  // namespace fauxnic
