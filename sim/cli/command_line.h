#pragma once

#include <string>
#include <vector>

#include <CLI/CLI.hpp>

#include "sim/cli/fault_command.h"
#include "sim/cli/record_command.h"
#include "sim/cli/replay_command.h"
#include "sim/cli/report_command.h"
#include "sim/cli/rsh_command.h"
#include "sim/cli/run_command.h"
#include "sim/cli/serve_command.h"
#include "sim/cli/sim_command.h"
#include "sim/cli/sweep_command.h"
#include "sim/cli/synopsis.h"
#include "sim/cli/trace_command.h"
#include "sim/cli/wait_command.h"

namespace fauxnic {

struct Arguments {
  RunArguments run;
  ServeArguments serve;
  RshArguments rsh;
  WaitArguments wait;
  FaultArguments fault;
  SimArguments sim;
  RecordArguments record;
  ReplayArguments replay;
  TraceArguments trace;
  SweepArguments sweep;
  ReportArguments report;
  std::string profile;
  bool wants_man_page = false;
  bool wants_completion = false;
};

// Gives `app` every command and option. Parsing then fills in `arguments`.
void DescribeCommandLine(CLI::App& app, Arguments& arguments);

// Those that describe a fabric.
std::vector<std::string> LiveOptionsGiven(const CLI::App& command);

// Of `app` and of all the commands under it, each before its own subcommands.
std::vector<Synopsis> SynopsesOf(const CLI::App& app);

}  // namespace fauxnic
