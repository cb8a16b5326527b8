#pragma once

#include <memory>

#include <absl/status/statusor.h>

#include "sim/launcher/socket_file.h"
#include "sim/live/server.h"

namespace fauxnic {

// `fauxnic serve`: keeps a fabric in a child process until a signal asks for its end. The fabric
// writes its outputs even if this process is killed.
absl::StatusOr<ServerSummary> KeepLastingFabric(const ServerOptions& options,
                                                std::unique_ptr<SocketFile> socket);

}  // namespace fauxnic
