#include "sim/launcher/attachment.h"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <thread>

#include <absl/strings/str_cat.h>

#include "core/status_macros.h"

namespace fauxnic {
namespace {

constexpr std::chrono::seconds kTimeToAppear{3};
constexpr std::chrono::seconds kTimeToAnswer{20};

bool HangsUpWithin(int socket, std::chrono::milliseconds patience) {
  pollfd hang_up = {.fd = socket, .events = 0, .revents = 0};
  return poll(&hang_up, 1, static_cast<int>(patience.count())) > 0;
}

// A stopped fabric still takes connections, and a greeting would wait on it for ever.
absl::Status CheckAnswers(const UniqueFd& probe) {
  shutdown(probe.get(), SHUT_WR);
  if (HangsUpWithin(probe.get(), kTimeToAnswer)) return absl::OkStatus();
  return absl::DeadlineExceededError("its fabric doesn't answer; is it stopped?");
}

// A socket that a killed fabric left may be about to be replaced, so it is waited on too.
absl::Status AwaitSocket(const std::string& path) {
  std::error_code ignored;
  const auto deadline = std::chrono::steady_clock::now() + kTimeToAppear;
  while (true) {
    if (const UniqueFd probe = channel::Connect(path.c_str())) return CheckAnswers(probe);
    const int error = errno;
    if (std::filesystem::exists(path, ignored) && !std::filesystem::is_socket(path, ignored)) {
      return absl::InvalidArgumentError("that is no socket");
    }
    if (error == EPROTOTYPE) return absl::InvalidArgumentError("that is another program's socket");
    if (error == EACCES) return absl::PermissionDeniedError("this user may not use that socket");
    if (error != ENOENT && error != ECONNREFUSED) {
      return absl::UnavailableError(std::strerror(error));
    }
    if (std::chrono::steady_clock::now() > deadline) {
      return absl::UnavailableError(
          absl::StrCat(error == ENOENT ? "there is no such socket" : "its fabric has ended",
                       "; start one with `fauxnic serve`"));
    }
    std::this_thread::sleep_for(10ms);
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Attachment>> Attachment::Make(const std::string& socket_path) {
  auto attachment = std::make_unique<Attachment>();
  // The command may change its folder.
  std::error_code error;
  attachment->address_ = std::filesystem::absolute(socket_path, error);
  if (error) return absl::InvalidArgumentError(error.message());
  FAUXNIC_RETURN_IF_ERROR(AwaitSocket(attachment->address_));
  channel::Client& connection = attachment->connection_;
  if (connection.Open(attachment->address_.c_str(), 0) != 0) {
    return absl::UnavailableError(connection.complaint());
  }
  return attachment;
}

absl::Status Attachment::ExplainDeath(int /*wait_status*/) {
  return absl::UnavailableError(absl::StrCat(
      "the fabric at ", address_, " has ended; its programs get IBV_EVENT_DEVICE_FATAL"));
}

absl::StatusOr<ServerSummary> Attachment::Stop(Outcome /*outcome*/) {
  if (HangsUpWithin(lifeline(), 0ms)) return ExplainDeath(0);
  return ServerSummary{};
}

}  // namespace fauxnic
