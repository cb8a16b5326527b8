#include "verbs_shim/preload/refusals.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <string_view>
#include <utility>

#include "nic_model/abi/rationing.h"
#include "verbs_shim/channel/no_cancellation.h"

namespace fauxnic::shim {
namespace {

// Each verb has only a few errors, so these rarely share a count.
constexpr size_t kCountsPerVerb = 7;

constinit thread_local const char* call_name = nullptr;
constinit thread_local const char* latest_cause = nullptr;
constinit thread_local std::array<char, 200> copied_cause{};
constinit std::array<std::atomic<uint64_t>, abi::kVerbNames.size() * kCountsPerVerb> counts{};

const char* UsualCauseOf(int error) {
  switch (error) {
    case EACCES: return "the device was opened before a fork; a child must open it itself";
    case EIO: return "the device has crashed, or its fabric has ended";
    case EINVAL: return "an argument is invalid, or the object isn't in a state for this";
    case EOPNOTSUPP: return "fauxnic doesn't have what its arguments ask for";
    case EADDRINUSE: return "another ID of this host has that port";
    case EADDRNOTAVAIL: return "the address is not one of this host's";
    case ENETUNREACH: return "no host could have that address";
    default: return strerrordesc_np(error);
  }
}

}  // namespace

void Because(const char* cause) { latest_cause = cause; }

void BecauseOfCopy(const char* cause) {
  copied_cause = {};
  std::string_view(cause).copy(copied_cause.data(), copied_cause.size() - 1);
  latest_cause = copied_cause.data();
}

const char* TakeCause() { return std::exchange(latest_cause, nullptr); }

void NameCall(const char* name) { call_name = name; }

std::string_view NameOfCall(abi::Verb verb) {
  return call_name != nullptr ? call_name : NameOf(verb);
}

uint64_t CountRefusal(const channel::Scrutiny& scrutiny, abi::Verb verb, int error) {
  if (scrutiny.explains == 0) return 0;
  const size_t index =
      (static_cast<size_t>(verb) * kCountsPerVerb) + (static_cast<size_t>(error) % kCountsPerVerb);
  const uint64_t ordinal = counts[index].fetch_add(1, std::memory_order_relaxed) + 1;
  return abi::IsExplained(ordinal) ? ordinal : 0;
}

void Explain(HostId host, abi::Verb verb, int error, const char* cause, uint64_t ordinal) {
  const int error_before = errno;
  const channel::NoCancellation uninterrupted;
  std::array<char, 48> tally{};
  if (ordinal > abi::kAlwaysExplained) {
    (void)std::snprintf(tally.data(), tally.size(), " (the %" PRIu64 "th like this)", ordinal);
  }
  const char* const name = strerrorname_np(error);
  const std::string_view call = NameOfCall(verb);
  dprintf(STDERR_FILENO, "fauxnic: host %u, pid %d: %.*s failed with %s\n  %s%s\n", host, getpid(),
          static_cast<int>(call.size()), call.data(), name != nullptr ? name : "an unknown error",
          cause != nullptr ? cause : UsualCauseOf(error), tally.data());
  errno = error_before;
}

}  // namespace fauxnic::shim
