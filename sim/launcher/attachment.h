#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include <absl/status/statusor.h>

#include "sim/launcher/backend.h"
#include "verbs_shim/channel/client.h"

namespace fauxnic {

// A run's hold on a fabric that `fauxnic serve` keeps.
class Attachment final : public Backend {
 public:
  // Waits a little for a fabric that is only just starting.
  static absl::StatusOr<std::unique_ptr<Attachment>> Make(const std::string& socket_path);

  uint32_t host_count() const { return connection_.host_count(); }

  std::string address() const override { return address_; }
  bool checks() const override { return !connection_.scrutiny().checks.empty(); }
  bool speaks_urma() const override { return connection_.interface() == Interface::kUrma; }
  int lifeline() const override { return connection_.fd(); }
  absl::Status ExplainDeath(int wait_status) override;
  absl::StatusOr<ServerSummary> Stop(Outcome outcome) override;

 private:
  std::string address_;
  channel::Client connection_;
};

}  // namespace fauxnic
