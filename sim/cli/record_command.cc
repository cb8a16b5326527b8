#include "sim/cli/record_command.h"

#include <memory>
#include <utility>

#include <absl/strings/str_cat.h>

#include "core/status_macros.h"
#include "sim/cli/fabric_arguments.h"
#include "sim/cli/typed_options.h"
#include "sim/launcher/command.h"
#include "sim/launcher/hardware.h"
#include "sim/launcher/hosts.h"
#include "sim/launcher/launcher.h"
#include "sim/launcher/processes.h"
#include "sim/launcher/say.h"

namespace fauxnic {
namespace {

// The fabric of the `fauxnic run` that this is within, which sees to its end.
class OuterFabric final : public Backend {
 public:
  std::string address() const override { return SurroundingFabric(); }
};

absl::StatusOr<std::unique_ptr<Backend>> FindBackend() {
  if (!SurroundingFabric().empty()) return std::make_unique<OuterFabric>();
  const absl::StatusOr<std::string> device = Hardware::FindDevice();
  if (device.ok()) return std::make_unique<Hardware>();
  return absl::NotFoundError(
      absl::StrCat(device.status().message(),
                   "; to record on an emulated one, try: fauxnic run --record TRACE -- COMMAND"));
}

absl::StatusOr<RunOptions> OptionsFrom(const RecordArguments& arguments,
                                       std::vector<std::string> command_line) {
  if (arguments.command.empty()) {
    return absl::InvalidArgumentError(
        "no command to record; try: fauxnic record --out run.jsonl -- ibv_devinfo");
  }
  FAUXNIC_RETURN_IF_ERROR(CheckInRealTime());
  RunOptions options;
  options.command = arguments.command;
  if (arguments.timeout) {
    FAUXNIC_ASSIGN_OR_RETURN(options.timeout, ParseTimeout(*arguments.timeout));
  }
  FAUXNIC_ASSIGN_OR_RETURN(options.trace.options, arguments.recording.Check());
  FAUXNIC_RETURN_IF_ERROR(CheckNotBeingRecorded());
  FAUXNIC_ASSIGN_OR_RETURN(options.existing_backend, FindBackend());
  options.trace.header.command = std::move(command_line);
  FAUXNIC_RETURN_IF_ERROR(OpenOutputs({{{"--out", arguments.recording.file, options.trace.file}}},
                                      {{ProgramOf(options.command)}}));
  return options;
}

}  // namespace

int RecordCommand(const RecordArguments& arguments, std::vector<std::string> command_line) {
  ReserveStandardStreams();
  const absl::StatusOr<RunOptions> options = OptionsFrom(arguments, std::move(command_line));
  if (options.ok()) return Launch(*options);
  SayWhy(options.status());
  return exit_status::kFailed;
}

}  // namespace fauxnic
