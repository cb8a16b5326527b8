#include "verbs_shim/preload/environment.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace fauxnic::shim {
namespace {

struct Variables {
  const char* socket_address;
  const char* host;
};

Variables Current() {
  return {std::getenv(channel::kSocketVariable), std::getenv(channel::kHostVariable)};
}

constinit Variables at_start = {};

__attribute__((constructor)) void RememberEnvironment() {
  const auto copy = [](const char* value) { return value != nullptr ? strdup(value) : nullptr; };
  at_start = {copy(Current().socket_address), copy(Current().host)};
}

// A program that clears its own environment keeps its device.
Variables Effective() { return Current().socket_address != nullptr ? Current() : at_start; }

}  // namespace

bool HasFabric() { return Effective().socket_address != nullptr; }

const char* FabricAddress() { return Effective().socket_address; }

size_t HashOfFabric() {
  return HasFabric() ? std::hash<std::string_view>()(Effective().socket_address) : 0;
}

std::optional<HostId> CurrentHost() {
  const Variables variables = Effective();
  if (variables.socket_address == nullptr) return std::nullopt;
  const std::string_view text = variables.host != nullptr ? variables.host : "";
  HostId host = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), host);
  if (!text.empty() && (error != std::errc() || end != text.end())) return std::nullopt;
  return host;
}

bool FabricHas(HostId host) {
  const int error_before = errno;
  const bool greeted = HasFabric() && channel::Client().Open(Effective().socket_address, host) == 0;
  errno = error_before;
  return greeted;
}

int ConnectToFabric(channel::Client& client, std::optional<HostId> host) {
  if (!HasFabric()) return ENODEV;
  if (!host) {
    ExplainMissingDevice("FAUXNIC_HOST must be a host's number, counted from 0");
    return EINVAL;
  }
  const int refusal = client.Open(Effective().socket_address, *host);
  if (refusal != 0) ExplainMissingDevice(client.complaint());
  return refusal;
}

void ExplainMissingDevice(const char* reason) {
  static constinit std::atomic<size_t> last_said = 0;
  const size_t hash = std::hash<std::string_view>()(reason);
  if (last_said.exchange(hash) == hash) return;
  dprintf(STDERR_FILENO, "fauxnic: %s (pid %d) gets no RDMA device: %s\n",
          program_invocation_short_name, getpid(), reason);
}

}  // namespace fauxnic::shim

// AddressSanitizer otherwise refuses to start behind any preloaded library.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" const char* __asan_default_options() { return "verify_asan_link_order=0"; }
