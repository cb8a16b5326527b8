#include "sim/launcher/keeper.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <optional>
#include <set>

#include <absl/strings/str_cat.h>

#include "core/quantity.h"
#include "core/status_macros.h"
#include "sim/launcher/command.h"
#include "sim/launcher/fabric_process.h"
#include "sim/launcher/lending.h"
#include "sim/launcher/say.h"
#include "sim/launcher/subprocess.h"
#include "sim/live/clock_file.h"
#include "verbs_shim/channel/client.h"

namespace fauxnic {
namespace {

using Clock = std::chrono::steady_clock;

enum class Cause : uint8_t { kCommandEnded, kTimedOut, kFabricDied, kLauncherDied };

struct Event {
  Cause cause = Cause::kCommandEnded;
  int wait_status = 0;
};

constexpr int Exited(int status) { return W_EXITCODE(status, 0); }

int MillisecondsUntil(std::optional<Clock::time_point> deadline) {
  if (!deadline) return -1;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(*deadline - Clock::now());
  return static_cast<int>(std::clamp<int64_t>(left.count(), 0, INT32_MAX));
}

// Passes the launcher's signals to the command, unless it has had them already. A signal to the
// process group, such as Ctrl-C, reaches the keeper before it reaches the launcher.
class SignalRelay {
 public:
  SignalRelay(const Signals& signals, pid_t command)
      : own_signals_(signalfd(-1, &signals.handled(), SFD_NONBLOCK | SFD_CLOEXEC)),
        command_(command) {}

  int fd() const { return own_signals_.get(); }

  // Returns false if the launcher has died.
  bool Pump(int launcher) {
    RelayedSignal relayed{};
    const ssize_t length = recv(launcher, &relayed, sizeof(relayed), MSG_DONTWAIT);
    for (signalfd_siginfo own{}; read(fd(), &own, sizeof(own)) > 0;) {
      if (own.ssi_signo == SIGCHLD) continue;
      seen_here_.insert({static_cast<int>(own.ssi_signo), static_cast<pid_t>(own.ssi_pid)});
    }
    if (length > 0 && (seen_here_.erase(relayed) == 0 || getpgid(command_) != getpgrp())) {
      kill(command_, relayed.number);
    }
    return length != 0;
  }

 private:
  UniqueFd own_signals_;
  pid_t command_;
  std::set<RelayedSignal> seen_here_;
};

// Returns when something ends the run.
Event Supervise(const RunOptions& options, const Signals& signals, int launcher, pid_t command,
                const Backend& backend) {
  std::optional<Clock::time_point> deadline;
  if (options.timeout)
    deadline = Clock::now() + std::chrono::ceil<Clock::duration>(*options.timeout);
  SignalRelay relay(signals, command);
  while (true) {
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == command) return {Cause::kCommandEnded, status};
      if (ended == backend.pid()) return {Cause::kFabricDied, status};
    }
    if (MillisecondsUntil(deadline) == 0) return {Cause::kTimedOut};

    std::array<pollfd, 3> watched = {
        {{launcher, POLLIN, 0}, {relay.fd(), POLLIN, 0}, {backend.lifeline(), 0, 0}}};
    poll(watched.data(), watched.size(), MillisecondsUntil(deadline));
    if (!relay.Pump(launcher)) return {Cause::kLauncherDied};
    if (watched.back().revents != 0) return {Cause::kFabricDied};
  }
}

absl::StatusOr<int> FinishNormally(const RunOptions& options, Backend& backend, int wait_status) {
  FAUXNIC_ASSIGN_OR_RETURN(const ServerSummary summary, backend.Stop(Outcome::kComplete));
  if (summary.processes_left > 0 && !options.command.empty()) {
    Say(absl::StrCat("the command has ended, and so has the fabric, but ", summary.processes_left,
                     summary.processes_left == 1 ? " process" : " processes",
                     " still had the device open (pid ", summary.first_process_left,
                     summary.processes_left == 1 ? ")" : ", ...)", "; should the command `wait`?"));
  }
  if (options.require_traffic && wait_status == Exited(0) && summary.requests_executed == 0) {
    Say("--require-traffic: the command succeeded, but no RDMA message was delivered");
    return Exited(exit_status::kObjection);
  }
  if (summary.findings > 0) {
    Say(absl::StrCat("--check: ", summary.findings,
                     summary.findings == 1 ? " finding" : " findings"));
  }
  const bool objects = summary.findings > 0 || summary.missed_faults > 0;
  return objects && wait_status == Exited(0) ? Exited(exit_status::kObjection) : wait_status;
}

// A child asks, since a fabric that is stuck would never answer.
void SayWhoWaits(const std::string& fabric) {
  const absl::StatusOr<Subprocess> asker = Subprocess::Start([&](int /*socket*/) {
    channel::Client client;
    channel::Descriptors report;
    channel::Nothing nothing;
    if (client.Open(fabric.c_str(), 0) != 0 ||
        client.Call(channel::DescribeWaits{}, nothing, {.receive = &report}) != 0) {
      return;
    }
    const std::string text = channel::TextOfFile(report[0].get(), channel::kMaxReportSize);
    if (!text.empty()) Say("who waits for what:" + text);
  });
  if (asker.ok()) asker->AwaitOrKill(3s);
}

absl::StatusOr<int> RunOn(Backend& backend, const ClockFile* clock, Recording& recording,
                          const Installation& installation, const RunOptions& options,
                          const Signals& signals, int launcher) {
  const Connections connections = {.fabric = backend.address(),
                                   .clock = clock != nullptr ? clock->path() : "",
                                   .collector = recording.address(),
                                   .payloads = options.trace.options.payloads,
                                   .checked = backend.checks(),
                                   .speaks_urma = backend.speaks_urma()};
  const bool lent = options.command.empty();
  if (!lent) WarnIfBeyondPreloading(options.command.front(), connections);
  FAUXNIC_ASSIGN_OR_RETURN(const Child command, Fork([&](int /*socket*/) {
                             signals.Restore();
                             if (lent) Lend(connections, options.trace.file.path());
                             ExecCommand(options.command, installation, connections);
                           }));

  LeaveInputAndOutput();
  recording.Start(backend.pid(), clock != nullptr ? &clock->page() : nullptr);

  const auto [cause, wait_status] = Supervise(options, signals, launcher, command.pid, backend);
  if (cause == Cause::kTimedOut && !backend.address().empty()) SayWhoWaits(backend.address());
  // Whoever is left mustn't wait for a fabric that has ended.
  if (clock != nullptr) clock->End();
  if (cause == Cause::kCommandEnded && WIFEXITED(wait_status)) {
    return FinishNormally(options, backend, wait_status);
  }
  if (cause == Cause::kTimedOut) {
    Say(absl::StrCat("timed out after ", FormatTime(options.timeout.value_or(0s)),
                     "; ending the command and its children"));
    EndDescendants({.spared = backend.pid()});
  }
  const absl::Status loss = cause == Cause::kFabricDied
                                ? backend.ExplainDeath(wait_status)
                                : backend.Stop(Outcome::kInterrupted).status();
  if (!loss.ok()) SayWhy(loss);
  EndDescendants({.patience = kTimeToNoticeFailure});
  if (cause == Cause::kCommandEnded) return wait_status;
  return Exited(cause == Cause::kTimedOut ? exit_status::kTimedOut : exit_status::kFailed);
}

absl::StatusOr<int> Run(const RunOptions& options, const ClockFile* clock, Recording& recording,
                        const Signals& signals, int launcher) {
  FAUXNIC_ASSIGN_OR_RETURN(const Installation installation, Installation::Find());
  if (options.existing_backend) {
    return RunOn(*options.existing_backend, clock, recording, installation, options, signals,
                 launcher);
  }
  const ServerLinks links = {
      .collector = options.trace.options.model_events ? recording.address() : "", .clock = clock};
  FAUXNIC_ASSIGN_OR_RETURN(FabricProcess fabric,
                           FabricProcess::Start(options.server, signals, links));
  return RunOn(fabric, clock, recording, installation, options, signals, launcher);
}

// A trace is finished however the run ends.
absl::StatusOr<int> RunAndRecord(const RunOptions& options, const Signals& signals, int launcher) {
  std::unique_ptr<ClockFile> clock;
  if (options.server.virtual_clock) {
    FAUXNIC_ASSIGN_OR_RETURN(clock, ClockFile::Create(options.server.config.nic.host));
  }
  FAUXNIC_ASSIGN_OR_RETURN(Recording recording, Recording::Prepare(options.trace));
  absl::StatusOr<int> wait_status = Run(options, clock.get(), recording, signals, launcher);
  absl::Status recorded = recording.Finish();
  if (recorded.ok()) return wait_status;
  if (!wait_status.ok()) SayWhy(wait_status.status());
  return recorded;
}

}  // namespace

int Keep(const RunOptions& options, const Signals& signals, int launcher) {
  prctl(PR_SET_NAME, "fauxnic-keeper");
  AdoptOrphans();
  const absl::StatusOr<int> wait_status = RunAndRecord(options, signals, launcher);
  if (wait_status.ok()) return *wait_status;
  SayWhy(wait_status.status());
  return Exited(exit_status::kFailed);
}

}  // namespace fauxnic
