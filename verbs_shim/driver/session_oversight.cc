// The commands of faults, of the checker and of the hang report.

#include <algorithm>

#include <absl/strings/str_cat.h>

#include "core/quantity.h"
#include "core/status_macros.h"
#include "verbs_shim/driver/driver.h"
#include "verbs_shim/driver/errors.h"
#include "verbs_shim/driver/oversight.h"
#include "verbs_shim/driver/session.h"

namespace fauxnic::driver {
namespace {

using channel::Nothing;

// Another thread may be about to acknowledge what a destruction waits for.
constexpr Time kLongestHarmlessWait = 1s;

std::string TextOf(std::span<const char> field) {
  return {field.begin(), std::ranges::find(field, '\0')};
}

}  // namespace

Context::Result<channel::Consult> Session::Execute(const channel::Consult& command,
                                                   Attachments& /*fds*/) {
  if (command.verb >= abi::kVerbNames.size()) return absl::InvalidArgumentError("no such verb");
  const int error =
      driver_.oversight().FateOfCall(host(), static_cast<abi::Verb>(command.verb), command.qp);
  driver_.PublishWatchedVerbs();
  return channel::Consult::Reply{error};
}

Context::Result<channel::Report> Session::Execute(const channel::Report& command,
                                                  Attachments& fds) {
  using When = channel::Report::When;
  if (static_cast<size_t>(command.flaw) >= channel::kFlawNames.size() ||
      command.when > When::kIfAPeerUses) {
    return absl::InvalidArgumentError("no such report");
  }
  const std::string text = channel::TextOfFile(fds.received[0].get(), channel::kMaxReportSize);
  const auto pass_on = [this, command, text] {
    driver_.oversight().OnReport(host(), pid(), command, text);
  };
  if (command.when != When::kIfItLasts) {
    pass_on();
    return Nothing{};
  }
  EventQueue& events = device_->nic.simulation().events;
  vigil_ = std::unique_ptr<Vigil>(new Vigil{.thread = command.thread,
                                            .message = text.substr(0, text.find('\n')),
                                            .too_long = Timer(events, pass_on)});
  vigil_->too_long.Set(events.now() + kLongestHarmlessWait);
  return Nothing{};
}

std::string Session::VigilOf(pid_t thread) const {
  return vigil_ && vigil_->thread == thread ? vigil_->message : "";
}

Context::Result<channel::AddFault> Session::Execute(const channel::AddFault& command,
                                                    Attachments& /*fds*/) {
  FAUXNIC_RETURN_IF_ERROR(
      driver_.oversight().AddFault(TextOf(command.text), command.only_check != 0));
  driver_.PublishWatchedVerbs();
  return Nothing{};
}

Context::Result<channel::ClearFaults> Session::Execute(const channel::ClearFaults& command,
                                                       Attachments& /*fds*/) {
  FAUXNIC_RETURN_IF_ERROR(driver_.oversight().ClearFaults(TextOf(command.kind)));
  driver_.PublishWatchedVerbs();
  return Nothing{};
}

Context::Result<channel::DescribeWaits> Session::Execute(const channel::DescribeWaits& /*command*/,
                                                         Attachments& fds) {
  if (fds.to_send.emplace_back(channel::FileHolding(driver_.DescribeWaits()))) return Nothing{};
  return SystemError("write its report");
}

absl::Status Session::MayLock(uint64_t bytes) {
  const uint64_t locked = driver_.LockedBytesOf(*this);
  const std::optional<uint64_t> limit = driver_.oversight().LimitPassedBy(host(), locked + bytes);
  if (!limit) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the locked-memory limit is ", FormatSize(*limit), "; the process has ",
                   FormatSize(locked), " locked, and asks for ", FormatSize(bytes), " more"));
}

void Session::ReportLeaks() {
  const std::string objects = context().ListObjects();
  if (objects.empty() || context().lost()) return;
  driver_.oversight().OnReport(host(), pid(), {.flaw = channel::Flaw::kLeak},
                               "a context ended with " + objects + " left");
}

}  // namespace fauxnic::driver
