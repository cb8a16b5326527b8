#include "verbs_shim/preload/environment.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace fauxnic::shim {
namespace {

// A variable's value now or, if the program has since cleared its environment, at its start.
class Variable {
 public:
  constexpr explicit Variable(const char* name) : name_(name) {}

  void Remember() {
    if (const char* value = std::getenv(name_)) {
      std::string_view(value).copy(at_start_.data(), at_start_.size() - 1);
    }
  }
  const char* value() const {
    const char* const now = std::getenv(name_);
    return now != nullptr ? now : at_start_.data();
  }

 private:
  const char* name_;
  std::array<char, 112> at_start_{};
};

constinit Variable socket_address(channel::kSocketVariable);
constinit Variable host_number(channel::kHostVariable);

__attribute__((constructor)) void RememberEnvironment() {
  socket_address.Remember();
  host_number.Remember();
}

}  // namespace

bool HasFabric() { return socket_address.value()[0] != '\0'; }

int ConnectToFabric(channel::Client& client) {
  const std::string_view text = host_number.value();
  uint32_t host = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), host);
  if (!text.empty() && (error != std::errc() || end != text.end())) {
    ExplainMissingDevice("FAUXNIC_HOST must be a host's number, counted from 0");
    return EINVAL;
  }
  const int refusal = client.Open(socket_address.value(), host);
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
