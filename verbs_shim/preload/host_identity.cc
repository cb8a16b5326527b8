#include "verbs_shim/preload/host_identity.h"

#include <fcntl.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cinttypes>
#include <cstdio>

#include "core/random.h"
#include "verbs_shim/channel/unique_fd.h"
#include "verbs_shim/hook/next_symbol.h"
#include "verbs_shim/preload/environment.h"

namespace fauxnic::shim {
namespace {

constexpr std::string_view kNamePrefix = "faux-host-";
constexpr std::string_view kNameFile = "/proc/sys/kernel/hostname";
constexpr const char* kBootIdFile = "/proc/sys/kernel/random/boot_id";

// A version 4 UUID made from the machine's, so that all processes agree without being told.
std::string BootIdOf(HostId host) {
  std::array<char, 40> text{};
  const UniqueFd real(FAUXNIC_NEXT(open)(kBootIdFile, O_RDONLY | O_CLOEXEC));
  const ssize_t length = std::max<ssize_t>(pread(real.get(), text.data(), text.size(), 0), 0);
  const uint64_t machine = std::hash<std::string_view>()({text.data(), text.data() + length});
  const uint64_t high = Mix(machine, host);
  const uint64_t low = Mix(high, host);
  (void)std::snprintf(text.data(), text.size(),
                      "%08" PRIx64 "-%04" PRIx64 "-4%03" PRIx64 "-8%03" PRIx64 "-%012" PRIx64,
                      high >> 32, high >> 16 & 0xffff, high & 0xfff, low & 0xfff, low >> 16);
  return text.data();
}

}  // namespace

HostName NameOf(HostId host) {
  HostName name{};
  std::to_chars(std::ranges::copy(kNamePrefix, name.data()).out, &name.back(), host);
  return name;
}

std::optional<HostId> HostNamed(const char* name) {
  if (name == nullptr || strncasecmp(name, kNamePrefix.data(), kNamePrefix.size()) != 0) {
    return std::nullopt;
  }
  const std::string_view number = name + kNamePrefix.size();
  HostId host = 0;
  std::from_chars(number.begin(), number.end(), host);
  if (strcasecmp(name, NameOf(host).data()) != 0 || !HasFabric()) return std::nullopt;
  return host;
}

bool HasOwnIdentity(HostId host) { return FabricHas(std::max<HostId>(host, 1)); }

std::optional<std::string> IdentityFile(std::string_view path) {
  if (path != kNameFile && path != kBootIdFile) return std::nullopt;
  const std::optional<HostId> host = CurrentHost();
  if (!host || !HasOwnIdentity(*host)) return std::nullopt;
  return (path == kNameFile ? std::string(NameOf(*host).data()) : BootIdOf(*host)) + '\n';
}

}  // namespace fauxnic::shim
