#include "sim/cli/wait_command.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

#include "core/quantity.h"
#include "core/status_macros.h"
#include "sim/cli/conclusion.h"
#include "sim/cli/fabric_arguments.h"
#include "sim/cli/typed_options.h"
#include "sim/launcher/hosts.h"
#include "sim/launcher/machine_listeners.h"
#include "sim/launcher/say.h"
#include "verbs_shim/driver/listeners.h"

namespace fauxnic {
namespace {

using driver::SocketAddress;

absl::StatusOr<SocketAddress> ParseSocketAddress(const std::string& text) {
  const size_t colon = text.rfind(':');
  std::string host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  uint32_t port = 0;
  if (colon == std::string::npos || (!bracketed && host.find(':') != std::string::npos) ||
      !absl::SimpleAtoi(text.substr(colon + 1), &port) || port == 0 || port > UINT16_MAX) {
    return absl::InvalidArgumentError(
        "write an address and a port from 1 to 65535, as in 127.0.0.2:7174 or [::1]:7174");
  }
  FAUXNIC_ASSIGN_OR_RETURN(const IpAddress ip, ParseHostAddress(host));
  return SocketAddress{ip, static_cast<uint16_t>(port)};
}

// Without a `fabric`, rdma_cm is the kernel's.
absl::StatusOr<bool> IsListening(const SocketAddress& address, channel::Client* fabric) {
  const auto covers = [&](const SocketAddress& bound) { return driver::Covers(bound, address); };
  if (std::ranges::any_of(TcpListeners(), covers)) return true;
  if (fabric == nullptr) return std::ranges::any_of(RdmaListeners(), covers);
  channel::FindListener::Reply reply{};
  if (fabric->Call(channel::FindListener{address.ip.bytes, address.port}, reply) != 0) {
    return absl::UnavailableError(fabric->complaint());
  }
  return reply.found != 0;
}

absl::Status AwaitListener(const std::string& text, Time timeout) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::ceil<Clock::duration>(timeout);
  FAUXNIC_ASSIGN_OR_RETURN(const SocketAddress address, ParseSocketAddress(text));
  const bool emulated = !SurroundingFabric().empty();
  channel::Client fabric;
  if (emulated) FAUXNIC_RETURN_IF_ERROR(JoinHostBehind(address.ip, fabric).status());

  for (std::chrono::milliseconds pause = 1ms;; pause = std::min(2 * pause, 20ms)) {
    const bool last_look = Clock::now() >= deadline;
    FAUXNIC_ASSIGN_OR_RETURN(const bool found, IsListening(address, emulated ? &fabric : nullptr));
    if (found) return absl::OkStatus();
    if (last_look) break;
    std::this_thread::sleep_for(pause);
  }
  return absl::DeadlineExceededError(
      absl::StrCat("nothing listens there after ", FormatTime(timeout),
                   emulated ? "" : "; a fabric's rdma_cm shows only within its `fauxnic run`"));
}

}  // namespace

int WaitCommand(const WaitArguments& arguments) {
  const absl::StatusOr<Time> timeout = ParseTimeout(arguments.timeout.value_or("60s"));
  if (!timeout.ok()) return Conclude(timeout.status());
  const absl::Status outcome = AwaitListener(arguments.listening, *timeout);
  if (outcome.ok()) return 0;
  Say(absl::StrCat("--listening ", arguments.listening, ": ", outcome.message()));
  return absl::IsInvalidArgument(outcome) ? kBadInput : kBadOutcome;
}

}  // namespace fauxnic
