#include "sim/cli/command_line.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include "sim/cli/options.h"
#include "sim/cli/trace_options.h"
#include "sim/launcher/say.h"
#include "verbs_shim/channel/loan.h"

namespace fauxnic {
namespace {

constexpr const char* kLiveGroup = "Options of the fabric";
constexpr const char* kRecordingGroup = "Options of recording";
constexpr const char* kVersionLine = "fauxnic " FAUXNIC_VERSION;

constexpr const char* kReportFooter =
    R"(Results that differ only by seed make a group, whose means get confidence intervals. A FILE of "-"
is standard output, in place of the table.

Example:
  fauxnic report before.json after.json --out report.html

The exit status is 0, or 2 if a result can't be read or a file can't be written.)";

constexpr const char* kRunFooter =
    R"(A process is on the host that FAUXNIC_HOST names (default 0). Host N has the device faux0 and the
address 127.0.0.1 + N.

Example:
  fauxnic run --hosts 2 -- sh -c 'fauxnic rsh 1 ibv_rc_pingpong -g 0 &
    fauxnic wait --listening 127.0.0.2:18515 && ibv_rc_pingpong -g 0 127.0.0.2 && wait $!'

The exit status is COMMAND's, or:
  123  COMMAND succeeded, but --check or --require-traffic objected, or a fault never fired
  124  timed out
  125  fauxnic failed
  126  COMMAND can't be run
  127  COMMAND was not found)";

constexpr const char* kRecordFooter =
    R"(It records on this machine's RDMA devices, or within `fauxnic run` on the emulated one. With
neither, use `fauxnic run --record`. A TRACE whose name ends in .zst is compressed.

Example:
  fauxnic record --out night.jsonl.zst --keep 100MB --stop-on error -- ./server

The exit status is COMMAND's, or:
  124  timed out
  125  fauxnic failed
  126  COMMAND can't be run
  127  COMMAND was not found)";

constexpr const char* kServeFooter =
    R"(It runs until SIGINT, SIGTERM, SIGQUIT or SIGHUP, and then writes its outputs. Runs of the same user
can join it from any terminal or container that sees the socket.

Example:
  fauxnic serve --hosts 2 --socket /tmp/lab.sock &
  fauxnic run --attach /tmp/lab.sock -- fauxnic rsh 1 ibv_devinfo

The exit status is 0, or:
  1  the fabric died, an output couldn't be written, --check or --require-traffic objected, or
     a fault never fired
  2  the input is bad, or the socket is in use)";

constexpr const char* kRshFooter =
    R"(It works within `fauxnic run`. As with ssh, the words of COMMAND are joined with spaces and given
to a shell.

Example:
  fauxnic run --hosts 2 -- fauxnic rsh faux-host-1 'ibv_devinfo -v | grep GID'

The exit status is COMMAND's, or 2 if there is no such host or no fabric.)";

constexpr const char* kWaitFooter =
    R"(It looks for a TCP or rdma_cm listener, and doesn't connect to it.

Example:
  fauxnic run --hosts 2 -- sh -c 'fauxnic rsh 1 rping -s -C 3 &
    fauxnic wait --listening 127.0.0.2:7174 && rping -c -v -C 3 -a 127.0.0.2 && wait $!'

The exit status is 0, or:
  1  it timed out, or the fabric ended
  2  the input is bad)";

constexpr const char* kFaultFooter =
    R"(It works within `fauxnic run`. A fault is written as for --fault, and its times count from now.

Example:
  fauxnic run -- sh -c 'fauxnic fault add link-down && ibv_devinfo && fauxnic fault clear'

The exit status is 0, or:
  1  the fabric has ended
  2  a fault is malformed, or there is no fabric)";

constexpr const char* kSimFooter =
    R"(A FILE of "-" is standard output, in place of the summary.

Example:
  fauxnic sim examples/scenarios/incast.toml --set nic.profile=cx6-200g --csv flows.csv

The exit status is 0, or:
  1  flows were stuck or failed, a fault never fired, or the run was interrupted
  2  the input is bad, or a file can't be written)";

constexpr const char* kReplayFooter =
    R"(A TRACE of "-" is standard input. A FILE of "-" is standard output, in place of the summary.

Example:
  fauxnic replay run.jsonl --set network.link_rate=25Gbps

The exit status is 0, or:
  1  the replay diverged or was interrupted, or a fault never fired
  2  the input is bad, or a file can't be written)";

constexpr const char* kSweepFooter =
    R"(DIR gets results.csv, report.html, and each point's result in points/. The same command resumes an
interrupted sweep. Under mpirun or srun, the ranks share the points.

Example:
  fauxnic sweep examples/scenarios/incast.toml --vary nic.profile=cx5-100g,cx6-200g --seeds 3 --out study

The exit status is 0, or:
  1  a point was invalid, failed or got stuck, or the sweep was interrupted
  2  the input is bad, or DIR can't be used)";

constexpr const char* kDoctorFooter =
    R"(It starts a few short runs, which try all that a run depends on, and says what to do about whatever
is missing.

The exit status is 0 if runs work, or:
  1  they don't
  2  it is within a run on the virtual clock, or can't print)";

class Formatter final : public CLI::Formatter {
 public:
  std::string make_usage(const CLI::App* app, std::string name) const override {
    if (app->get_name() == "run") return "Usage: fauxnic run [OPTIONS] -- COMMAND...\n";
    if (app->get_name() == "record") {
      return "Usage: fauxnic record --out TRACE [OPTIONS] -- COMMAND...\n";
    }
    if (app->get_name() == "rsh") return "Usage: fauxnic rsh HOST COMMAND...\n";
    return CLI::Formatter::make_usage(app, name);
  }
};

// They make a group, since a run that starts no fabric must refuse them all.
void AddLiveOptions(CLI::App& command, LiveArguments& arguments) {
  command.option_defaults()->group(kLiveGroup);
  AddValue(command, "--hosts", arguments.hosts, "N", "Emulate N hosts (default 1)");
  AddFabricOptions(command, arguments.fabric);
  command.add_flag("--require-traffic", arguments.require_traffic,
                   "Fail unless some RDMA message was delivered");
  command.add_flag("--check", arguments.check,
                   "Find misused buffers, registrations, queues and events");
  command.add_option("--suppress", arguments.suppressed, "Leave these kinds out of --check")
      ->type_name("KIND,...")
      ->allow_extra_args(false);
  AddValue(command, "--junit", arguments.junit_file, "FILE",
           "Write the findings of --check as JUnit XML");
}

void AddSimOptions(CLI::App& sim, SimArguments& arguments) {
  AddFabricOptions(sim, arguments.fabric);
  AddValue(sim, "--csv", arguments.csv_file, "FILE", "Write a row for each flow");
  AddValue(sim, "--series", arguments.series_file, "FILE",
           "Write rates and queues over time as CSV");
  AddValue(sim, "--vcd", arguments.vcd_file, "FILE.vcd", "Write waveforms; implies --lock-step");
  sim.add_flag("--lock-step", arguments.lock_step, "Never run ahead of the SystemC kernel");
}

CLI::App& AddSim(CLI::App& app, SimArguments& arguments) {
  CLI::App& sim = *app.add_subcommand("sim", "Simulate a scenario, and report its figures");
  sim.add_option("SCENARIO", arguments.input_file, "A TOML file")->required()->type_name("");
  AddSimOptions(sim, arguments);
  sim.footer(kSimFooter);
  return sim;
}

CLI::App& AddReplay(CLI::App& app, ReplayArguments& arguments) {
  CLI::App& replay = *app.add_subcommand("replay", "Run a trace again, without its programs");
  replay.add_option("TRACE", arguments.sim.input_file, "A file that was recorded or written")
      ->required()
      ->type_name("");
  AddValue(replay, "--timing", arguments.timing, "KIND",
           "causal (default), recorded, or asap: without think times");
  AddValue(replay, "--errors", arguments.errors, "KIND",
           "inject: make the network fail where it did; or natural (default)");
  AddValue(replay, "--backend", arguments.backend, "KIND", "sim (default), or hardware");
  replay.option_defaults()->group(kLiveGroup);
  AddSimOptions(replay, arguments.sim);
  replay.footer(kReplayFooter);
  return replay;
}

CLI::App& AddSweep(CLI::App& app, SweepArguments& arguments) {
  CLI::App& sweep =
      *app.add_subcommand("sweep", "Simulate a scenario with many settings, and compare them");
  sweep.add_option("SCENARIO", arguments.scenario_file, "A TOML file")->required()->type_name("");
  sweep.add_option("--vary", arguments.varied, "Try each value, with each of every other --vary")
      ->type_name("KEY=A,B,C")
      ->allow_extra_args(false);
  AddValue(sweep, "--seeds", arguments.seeds, "N", "Run each with N seeds in a row (default 1)");
  AddValue(sweep, "--out", arguments.folder, "DIR", "Keep the results in this folder");
  sweep.get_option("--out")->required();
  AddValue(sweep, "--jobs", arguments.jobs, "N", "Run N points at once (default: one a core)");
  AddSettingOptions(sweep, arguments.fabric);
  sweep.footer(kSweepFooter);
  return sweep;
}

CLI::App& AddProfile(CLI::App& app, std::string& name) {
  CLI::App& profile = *app.add_subcommand("profile", "Print the NIC profiles");
  profile.require_subcommand(1);
  profile.add_subcommand("list", "Name the built-in profiles");
  profile.add_subcommand("show", "Print every setting of one, as a file that can be edited")
      ->add_option("PROFILE", name, "A built-in profile's name, or a file")
      ->required()
      ->type_name("");
  return profile;
}

CLI::App& AddReport(CLI::App& app, ReportArguments& arguments) {
  CLI::App& report = *app.add_subcommand("report", "Compare results in a table and a web page");
  report.add_option("RESULT", arguments.result_files, "Files that --result wrote")
      ->required()
      ->type_name("");
  AddValue(report, "--out", arguments.html_file, "FILE.html",
           "Write the page, which works offline");
  report.get_option("--out")->required();
  AddValue(report, "--csv", arguments.csv_file, "FILE", "Write a row for each result");
  AddValue(report, "--title", arguments.title, "TEXT", "Head the page with this");
  report.footer(kReportFooter);
  return report;
}

void AddTimeout(CLI::App& command, std::optional<std::string>& timeout) {
  AddValue(command, "--timeout", timeout, "DURATION",
           "End the command and its children after, say, 30s");
}

CLI::Option* AddPayloads(CLI::App& command, RecordingArguments& arguments) {
  return command.add_flag("--payloads", arguments.payloads,
                          "Put the data of sends and writes in the trace");
}

CLI::App& AddRun(CLI::App& app, RunArguments& arguments) {
  CLI::App& run =
      *app.add_subcommand("run", "Give a command and its children an emulated RDMA NIC");
  AddValue(run, "--attach", arguments.attach, "SOCKET", "Join the fabric of a `fauxnic serve`");
  AddValue(run, "--backend", arguments.backend, "KIND",
           "sim (default), hardware, or auto: hardware if there is any");
  AddTimeout(run, arguments.timeout);
  run.set_version_flag("--version", kVersionLine, "Print the version and exit");
  AddLiveOptions(run, arguments.live);
  AddValue(run, "--clock", arguments.clock, "KIND",
           "real (default), or virtual: the programs' clocks show model time");
  AddValue(run, "--explore", arguments.explore, "N",
           "Look for races: run under N seeds, until one fails");
  // These work on any backend.
  AddPayloads(run, arguments.live.fabric.recording)->group(kRecordingGroup);
  for (const char* name : {"--record", "--keep", "--stop-on"}) {
    run.get_option(name)->group(kRecordingGroup);
  }
  run.add_flag(channel::kLendFlag, arguments.lend)->group("");
  run.prefix_command();
  run.footer(kRunFooter);
  return run;
}

CLI::App& AddRecord(CLI::App& app, RecordArguments& arguments) {
  CLI::App& record =
      *app.add_subcommand("record", "Write a trace of a command's RDMA calls, on any device");
  AddValue(record, "--out", arguments.recording.file, "TRACE", "Write it here");
  record.get_option("--out")->required();
  AddRecordingOptions(record, arguments.recording);
  AddPayloads(record, arguments.recording);
  AddTimeout(record, arguments.timeout);
  record.prefix_command();
  record.footer(kRecordFooter);
  return record;
}

CLI::App& AddServe(CLI::App& app, ServeArguments& arguments) {
  CLI::App& serve = *app.add_subcommand("serve", "Keep a fabric that separate runs can join");
  AddValue(serve, "--socket", arguments.socket, "PATH", "Listen here (default fauxnic.sock)");
  AddLiveOptions(serve, arguments.live);
  // They are taken only to be refused with advice.
  for (const char* name : {"--record", "--keep", "--stop-on", "--model-events"}) {
    serve.get_option(name)->group("");
  }
  serve.footer(kServeFooter);
  return serve;
}

CLI::App& AddRsh(CLI::App& app, RshArguments& arguments) {
  CLI::App& rsh = *app.add_subcommand("rsh", "Run a command on a host of the running fabric");
  rsh.add_option("HOST", arguments.host,
                 "A number, an address or a name: 1, 127.0.0.2, faux-host-1")
      ->required()
      ->type_name("");
  rsh.footer(kRshFooter);
  return rsh;
}

CLI::App& AddWait(CLI::App& app, WaitArguments& arguments) {
  CLI::App& wait = *app.add_subcommand("wait", "Wait until a server is listening");
  wait.add_option("--listening", arguments.listening, "Where its clients will connect")
      ->required()
      ->type_name("ADDR:PORT");
  AddValue(wait, "--timeout", arguments.timeout, "DURATION", "Give up after this (default 60s)");
  wait.footer(kWaitFooter);
  return wait;
}

CLI::App& AddFault(CLI::App& app, FaultArguments& arguments) {
  CLI::App& fault = *app.add_subcommand("fault", "Change the faults of the running fabric");
  fault.require_subcommand(1);
  fault.add_subcommand("add", "Add some")
      ->add_option("SPEC", arguments.added, "As in link-down:host=1,for=500ms")
      ->required()
      ->type_name("");
  fault.add_subcommand("clear", "End them")
      ->add_option("KIND", arguments.cleared_kind, "Only those of this kind")
      ->type_name("");
  fault.footer(kFaultFooter);
  return fault;
}

void AddSynopses(const CLI::App& command, const std::string& name, std::vector<Synopsis>& all) {
  Synopsis& synopsis = all.emplace_back();
  synopsis.name = name;
  synopsis.description = command.get_description();
  const std::string usage = Formatter().make_usage(&command, name);
  synopsis.usage = std::string(absl::StripAsciiWhitespace(absl::StripPrefix(usage, "Usage:")));
  synopsis.footer = command.get_footer();
  synopsis.runs_a_program = command.get_prefix_command();
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_group().empty()) continue;
    synopsis.parameters.push_back({.name = option->get_name(),
                                   .value = option->get_type_name(),
                                   .description = option->get_description()});
  }
  const std::vector<const CLI::App*> subcommands = command.get_subcommands({});
  for (const CLI::App* subcommand : subcommands) {
    synopsis.subcommands.push_back(subcommand->get_name());
  }
  for (const CLI::App* subcommand : subcommands) {
    AddSynopses(*subcommand, name + " " + subcommand->get_name(), all);
  }
}

}  // namespace

void DescribeCommandLine(CLI::App& app, Arguments& arguments) {
  app.name("fauxnic");
  app.description("A software RDMA NIC. Unmodified verbs programs run on it.");
  app.formatter(std::make_shared<Formatter>());
  app.set_version_flag("--version", kVersionLine, "Print the version and exit");
  app.require_subcommand(0, 1);
  AddRun(app, arguments.run);
  AddServe(app, arguments.serve);
  AddRsh(app, arguments.rsh);
  AddWait(app, arguments.wait);
  AddFault(app, arguments.fault);
  AddSim(app, arguments.sim);
  AddRecord(app, arguments.record);
  AddReplay(app, arguments.replay);
  AddTrace(app, arguments.trace);
  AddSweep(app, arguments.sweep);
  AddReport(app, arguments.report);
  AddProfile(app, arguments.profile);
  app.add_subcommand("doctor", "Say what this machine allows, and what to do about the rest")
      ->footer(kDoctorFooter);
  // The build writes these two files with them.
  app.add_flag("--man-page", arguments.wants_man_page)->group("");
  app.add_flag("--bash-completion", arguments.wants_completion)->group("");
}

std::vector<std::string> LiveOptionsGiven(const CLI::App& command) {
  std::vector<std::string> names;
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_group() == kLiveGroup && !option->empty()) names.push_back(option->get_name());
  }
  return names;
}

std::vector<Synopsis> SynopsesOf(const CLI::App& app) {
  std::vector<Synopsis> all;
  AddSynopses(app, app.get_name(), all);
  return all;
}

}  // namespace fauxnic
