#pragma once

#include <string>
#include <utility>

#include <absl/status/statusor.h>

#include "sim/launcher/backend.h"
#include "sim/launcher/processes.h"
#include "sim/live/server.h"

namespace fauxnic {

// A fabric in a child process. It ends if its parent does.
class FabricProcess final : public Backend {
 public:
  // Programs can connect as soon as these return. The first makes up a private address.
  static absl::StatusOr<FabricProcess> Start(const ServerOptions& options, const Signals& signals,
                                             const ServerLinks& links = {});
  static absl::StatusOr<FabricProcess> Start(const ServerOptions& options, const Signals& signals,
                                             std::string address, UniqueFd listener,
                                             const ServerLinks& links = {});

  // Waits until it has written its files and ended, and kills it if that takes too long.
  absl::StatusOr<ServerSummary> Stop(Outcome outcome) override;

  // For a fabric that has ended unasked, and been reaped.
  absl::Status ExplainDeath(int wait_status) override;

  pid_t pid() const override { return child_.pid; }
  std::string address() const override { return address_; }
  bool checks() const override { return !options_.scrutiny.checks.empty(); }
  bool speaks_urma() const override {
    return options_.config.nic.identity.interface == Interface::kUrma;
  }

 private:
  FabricProcess(const ServerOptions& options, std::string address, Child child)
      : options_(options), address_(std::move(address)), child_(std::move(child)) {}

  absl::StatusOr<ServerSummary> ReadLastWords(int wait_status);

  const ServerOptions& options_;
  std::string address_;
  Child child_;
};

}  // namespace fauxnic
