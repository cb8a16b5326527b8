#include "sim/cli/run_command.h"

#include <cstdlib>
#include <memory>
#include <utility>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "core/quantity.h"
#include "core/status_macros.h"
#include "sim/cli/typed_options.h"
#include "sim/launcher/attachment.h"
#include "sim/launcher/command.h"
#include "sim/launcher/exploration.h"
#include "sim/launcher/hardware.h"
#include "sim/launcher/launcher.h"
#include "sim/launcher/processes.h"
#include "sim/launcher/say.h"
#include "verbs_shim/channel/protocol.h"

namespace fauxnic {
namespace {

absl::Status CheckInheritedHost(uint32_t hosts) {
  const char* const text = std::getenv(channel::kHostVariable);
  if (text == nullptr || text[0] == '\0') return absl::OkStatus();
  const absl::StatusOr<uint64_t> host = ParseCount(text);
  if (host.ok() && *host < hosts) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(channel::kHostVariable, " is \"", text,
                                                 "\", but hosts are numbered from 0 to ", hosts - 1,
                                                 "; see --hosts"));
}

absl::StatusOr<bool> WantsVirtualClock(const RunArguments& arguments) {
  const std::string choice = arguments.clock.value_or(arguments.explore ? "virtual" : "real");
  if (choice == "real" && arguments.explore) {
    return absl::InvalidArgumentError("--explore needs the virtual clock, so that a seed repeats");
  }
  if (choice == "real") return false;
  if (choice != "virtual") {
    return absl::InvalidArgumentError(
        absl::StrCat("--clock: \"", choice, "\" is not real or virtual"));
  }
  const absl::Status proc = CheckProcIsOurs();
  if (proc.ok()) return true;
  return absl::FailedPreconditionError(
      absl::StrCat("the virtual clock can't watch the programs, since ", proc.message()));
}

// For a run that starts no fabric.
absl::Status RefuseLiveOptions(const RunArguments& arguments, const std::string& why) {
  if (arguments.live_options_given.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(absl::StrJoin(arguments.live_options_given, " and "), " can't apply ", why));
}

absl::StatusOr<std::unique_ptr<Backend>> Attach(const RunArguments& arguments,
                                                const std::string& path) {
  FAUXNIC_RETURN_IF_ERROR(RefuseLiveOptions(
      arguments, "with --attach; a lasting fabric takes its options from `fauxnic serve`"));
  absl::StatusOr<std::unique_ptr<Attachment>> attachment = Attachment::Make(path);
  if (!attachment.ok()) {
    return absl::UnavailableError(
        absl::StrCat("cannot attach to ", path, ": ", attachment.status().message()));
  }
  FAUXNIC_RETURN_IF_ERROR(CheckInheritedHost((*attachment)->host_count()));
  return *std::move(attachment);
}

// Null if the run is to start a fabric.
absl::StatusOr<std::unique_ptr<Backend>> FindExistingBackend(const RunArguments& arguments) {
  const std::string choice = arguments.backend.value_or("sim");
  if (choice == "sim") {
    if (arguments.attach) return Attach(arguments, *arguments.attach);
    return nullptr;
  }
  if (choice != "hardware" && choice != "auto") {
    return absl::InvalidArgumentError(
        absl::StrCat("--backend: \"", choice, "\" is not sim, hardware or auto"));
  }
  if (arguments.attach) {
    return absl::InvalidArgumentError(
        absl::StrCat("--backend ", choice, " can't apply with --attach, whose fabric is emulated"));
  }

  const absl::StatusOr<std::string> device = Hardware::FindDevice();
  if (choice == "auto") {
    Say(device.ok() ? absl::StrCat("--backend auto: using the real device ", *device)
                    : absl::StrCat("--backend auto: emulating, since ", device.status().message()));
    if (!device.ok()) return nullptr;
  }
  FAUXNIC_RETURN_IF_ERROR(RefuseLiveOptions(arguments, "to a real device; try --backend sim"));
  if (!device.ok()) {
    return absl::NotFoundError(absl::StrCat("--backend hardware: ", device.status().message(),
                                            "; --backend auto would emulate one"));
  }
  FAUXNIC_RETURN_IF_ERROR(CheckInheritedHost(1));
  return std::make_unique<Hardware>();
}

absl::StatusOr<RunOptions> OptionsFrom(const RunArguments& arguments,
                                       std::vector<std::string> command_line) {
  if (arguments.lend && !arguments.command.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("\"", arguments.command.front(), "\" is not an option"));
  }
  if (!arguments.lend && arguments.command.empty()) {
    return absl::InvalidArgumentError("no command to run; try: fauxnic run -- ibv_devinfo");
  }
  FAUXNIC_RETURN_IF_ERROR(CheckInRealTime());
  RunOptions options;
  options.command = arguments.command;
  options.require_traffic = arguments.live.require_traffic;
  if (arguments.timeout) {
    FAUXNIC_ASSIGN_OR_RETURN(options.timeout, ParseTimeout(*arguments.timeout));
  }
  const RecordingArguments& recording = arguments.live.fabric.recording;
  FAUXNIC_ASSIGN_OR_RETURN(options.trace.options, recording.Check());
  if (recording.file) FAUXNIC_RETURN_IF_ERROR(CheckNotBeingRecorded());
  options.trace.header.command = command_line;
  std::vector<NamedInput> inputs;
  if (!arguments.lend) inputs.push_back(ProgramOf(options.command));

  FAUXNIC_ASSIGN_OR_RETURN(options.existing_backend, FindExistingBackend(arguments));
  if (options.existing_backend) {
    FAUXNIC_RETURN_IF_ERROR(
        OpenOutputs({{{"--record", recording.file, options.trace.file}}}, inputs));
    return options;
  }

  FAUXNIC_ASSIGN_OR_RETURN(options.server, arguments.live.Configure(std::move(command_line)));
  FAUXNIC_ASSIGN_OR_RETURN(options.server.virtual_clock, WantsVirtualClock(arguments));
  options.server.scrutiny.varies = arguments.explore ? 1 : 0;
  FAUXNIC_RETURN_IF_ERROR(CheckInheritedHost(options.server.config.network.hosts));
  options.trace.header.settings = options.server.config.given;
  FAUXNIC_RETURN_IF_ERROR(arguments.live.OpenOutputsOf(options.server, options.trace.file, inputs));
  return options;
}

int Refuse(const absl::Status& status) {
  SayWhy(status);
  return exit_status::kFailed;
}

int RunOnce(const RunArguments& arguments, std::vector<std::string> command_line) {
  const absl::StatusOr<RunOptions> options = OptionsFrom(arguments, std::move(command_line));
  return options.ok() ? Launch(*options) : Refuse(options.status());
}

// The same command, for one seed.
std::vector<std::string> CommandFor(uint64_t seed, const std::vector<std::string>& typed,
                                    size_t command_size) {
  std::vector<std::string> words = {typed[0], typed[1], "--explore",
                                    "1",      "--seed", std::to_string(seed)};
  const auto command = typed.end() - static_cast<ptrdiff_t>(command_size);
  AppendWithout({"--explore", "--seed"}, {typed.begin() + 2, command}, words);
  words.insert(words.end(), command, typed.end());
  return words;
}

absl::StatusOr<Exploration> ExplorationFrom(const RunArguments& arguments,
                                            const std::vector<std::string>& typed) {
  constexpr uint64_t kMostSeeds = 1'000'000;
  FAUXNIC_ASSIGN_OR_RETURN(const uint64_t seeds,
                           CountOf("--explore", arguments.explore.value_or(""), kMostSeeds));
  if (arguments.lend) return absl::InvalidArgumentError("--explore needs a command to run again");
  const FabricArguments& fabric = arguments.live.fabric;
  if (std::ranges::any_of(fabric.settings, [](const std::string& setting) {
        return setting.starts_with("seed=");
      })) {
    return absl::InvalidArgumentError("--explore: give its first seed with --seed, not with --set");
  }
  FAUXNIC_ASSIGN_OR_RETURN(const uint64_t first_seed,
                           OfOption("--seed", ParseCount(fabric.seed.value_or("1"))));

  const auto command_for = [&](uint64_t seed) {
    return CommandFor(seed, typed, arguments.command.size());
  };
  const auto run = [&arguments, command_for](uint64_t seed) {
    RunArguments seeded = arguments;
    seeded.live.fabric.seed = std::to_string(seed);
    return RunOnce(seeded, command_for(seed));
  };
  return Exploration{
      .first_seed = first_seed, .seeds = seeds, .run = run, .command_to_repeat = command_for};
}

}  // namespace

int RunCommand(const RunArguments& arguments, std::vector<std::string> command_line) {
  ReserveStandardStreams();
  if (!arguments.explore) return RunOnce(arguments, std::move(command_line));
  const absl::StatusOr<Exploration> exploration = ExplorationFrom(arguments, command_line);
  return exploration.ok() ? Explore(*exploration) : Refuse(exploration.status());
}

}  // namespace fauxnic
