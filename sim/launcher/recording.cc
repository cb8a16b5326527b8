#include "sim/launcher/recording.h"

#include <sys/eventfd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <random>
#include <thread>
#include <utility>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include "core/quantity.h"
#include "sim/launcher/say.h"
#include "sim/live/server.h"
#include "sim/record/collector.h"
#include "verbs_shim/channel/socket.h"

namespace fauxnic {

absl::Status CheckNotBeingRecorded() {
  if (std::getenv(recorder::kSocketVariable) == nullptr) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "this is already being recorded, and recordings can't be nested");
}

absl::StatusOr<Recording> Recording::Prepare(const WantedTrace& wanted) {
  Recording recording(wanted);
  if (!wanted.file) return recording;
  std::random_device random;
  recording.address_ = absl::StrFormat("@fauxnic-recorder-%08x%08x", random(), random());
  recording.listener_ = channel::Listen(recording.address_.c_str());
  recording.stop_.Reset(eventfd(0, EFD_CLOEXEC));
  if (recording.listener_ && recording.stop_) return recording;
  return absl::UnavailableError(absl::StrCat("cannot create a socket: ", std::strerror(errno)));
}

// The thread is detached, since it may be stuck in a write when the keeper ends.
void Recording::Start(pid_t fabric, const channel::ClockPage* clock) {
  if (!listener_) return;
  RaiseDescriptorLimit();
  std::packaged_task<Result()> collect([&wanted = wanted_, listener = std::move(listener_), fabric,
                                        clock, stop = stop_.get()]() mutable {
    TraceOutput output(wanted.file.fd(), wanted.options, wanted.header);
    std::vector<std::string> warnings =
        Collector(std::move(listener), fabric, clock, output).Run(stop);
    return Result{.status = output.Finish(), .warnings = std::move(warnings)};
  });
  result_ = collect.get_future();
  std::thread(std::move(collect)).detach();
}

absl::Status Recording::Finish() {
  if (!result_.valid()) return absl::OkStatus();
  eventfd_write(stop_.get(), 1);
  constexpr std::chrono::seconds kPatience = 60s;
  if (result_.wait_for(kPatience) != std::future_status::ready) {
    return absl::DeadlineExceededError(absl::StrCat(wanted_.options.path,
                                                    " was not finished after ",
                                                    FormatTime(kPatience), "; is it a full pipe?"));
  }
  const Result result = result_.get();
  for (const std::string& warning : result.warnings) {
    Say(absl::StrCat("warning: ", wanted_.options.path, ": ", warning));
  }
  return result.status;
}

}  // namespace fauxnic
