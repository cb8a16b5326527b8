#pragma once

#include <string>
#include <vector>

#include "sim/cli/options.h"
#include "sim/cli/trace_command.h"

// The options of `fauxnic trace`. Only command_line.cc includes this, as CLI11 is slow to compile.
namespace fauxnic {
namespace trace_options {

using Tool = TraceArguments::Tool;

inline constexpr const char* kShowFooter =
    R"(Without options it prints a summary. With filters it prints the lines that pass them all, each after
its number. A filter may be repeated, or given a list with commas.

Example:
  fauxnic trace show run.jsonl --qpn 0x11 --op post_send,completion --from 2ms

The exit status is 0, or:
  1  the replay that --request needed diverged
  2  the input is bad)";

inline constexpr const char* kDiffFooter =
    R"(Times, handles, keys, addresses and QP numbers don't count, nor the order among queues.

The exit status is 0 if the traces are equal, 1 if they differ, or 2 if the input is bad.)";

inline constexpr const char* kMergeFooter =
    R"(Queue pairs are paired by address and number, and clocks are aligned by causality.

Example:
  fauxnic trace merge server.jsonl client.jsonl --out both.jsonl

The exit status is 0, or 2 if the input is bad or the file can't be written.)";

inline constexpr const char* kExportFooter =
    R"(Example:
  fauxnic trace export run.jsonl --out run.csv

The exit status is 0, or:
  1  the replay that it needed diverged
  2  the input is bad, or the file can't be written)";

inline constexpr const char* kImportFooter =
    R"(Example:
  fauxnic trace import wire.pcap --out wire.jsonl && fauxnic replay wire.jsonl

The exit status is 0, or 2 if the input is bad or the file can't be written.)";

inline constexpr const char* kReduceFooter =
    R"(It replays ever smaller parts of the trace, and keeps the smallest that still gives its first error.

Example:
  fauxnic trace reduce crash.jsonl --out small.jsonl

The exit status is 0, or:
  1  the trace's own replay doesn't give the error
  2  the input is bad or has no error, or the file can't be written)";

inline CLI::App& AddTool(CLI::App& trace, TraceArguments& arguments, Tool tool, const char* name,
                         const char* description, const char* footer) {
  CLI::App& command = *trace.add_subcommand(name, description);
  command.callback([&arguments, tool] { arguments.tool = tool; });
  command.footer(footer);
  return command;
}

inline void AddInput(CLI::App& command, TraceArguments& arguments, const char* name,
                     const char* description) {
  command
      .add_option_function<std::string>(
          name, [&arguments](const std::string& path) { arguments.inputs.push_back(path); },
          description)
      ->required()
      ->type_name("");
}

inline void AddOut(CLI::App& command, TraceArguments& arguments, const char* type,
                   const char* description) {
  AddValue(command, "--out", arguments.out, type, description);
  command.get_option("--out")->required();
}

inline void AddShowOptions(CLI::App& show, TraceArguments& arguments) {
  const auto add_list = [&](const char* name, std::vector<std::string>& values, const char* type,
                            const char* description) {
    show.add_option(name, values, description)
        ->type_name(type)
        ->delimiter(',')
        ->allow_extra_args(false);
  };
  add_list("--qp", arguments.qps, "HANDLE", "Only the lines of this queue pair");
  add_list("--qpn", arguments.qpns, "NUMBER", "Only those of queue pairs with this number");
  add_list("--proc", arguments.processes, "N", "Only those of this process");
  add_list("--op", arguments.ops, "OP", "Only those of this kind, such as post_send");
  show.add_flag("--errors", arguments.errors_only, "Only those that tell of a failure");
  AddValue(show, "--from", arguments.from, "TIME", "Only those at or after, say, 1.5ms");
  AddValue(show, "--until", arguments.until, "TIME", "Only those at or before this");
  AddValue(show, "--request", arguments.request, "LINE",
           "Tell the life of the request that was posted there");
  show.option_defaults()->group("Options of --request");
  AddSettingOptions(show, arguments.fabric);
}

}  // namespace trace_options

inline CLI::App& AddTrace(CLI::App& app, TraceArguments& arguments) {
  namespace options = trace_options;
  using options::Tool;
  constexpr const char* kTrace = R"(A trace, or "-" for standard input)";
  constexpr const char* kOut = R"(Write it here: compressed if the name ends in .zst, or "-")";
  CLI::App& trace = *app.add_subcommand("trace", "Look into traces, and make one from another");
  trace.require_subcommand(1);

  CLI::App& show =
      options::AddTool(trace, arguments, Tool::kShow, "show",
                       "Print a summary, some lines, or one request's life", options::kShowFooter);
  options::AddInput(show, arguments, "TRACE", kTrace);
  options::AddShowOptions(show, arguments);

  CLI::App& diff = options::AddTool(trace, arguments, Tool::kDiff, "diff",
                                    "Compare two traces, queue by queue", options::kDiffFooter);
  options::AddInput(diff, arguments, "A", kTrace);
  options::AddInput(diff, arguments, "B", "Another");

  CLI::App& merge = options::AddTool(trace, arguments, Tool::kMerge, "merge",
                                     "Join the traces of several machines", options::kMergeFooter);
  merge.add_option("TRACE", arguments.inputs, "Two or more, of one run")->required()->type_name("");
  options::AddOut(merge, arguments, "TRACE", kOut);

  CLI::App& exporter =
      options::AddTool(trace, arguments, Tool::kExport, "export",
                       "Write a Perfetto timeline, a capture or a table", options::kExportFooter);
  options::AddInput(exporter, arguments, "TRACE", kTrace);
  options::AddOut(exporter, arguments, "FILE", R"(Write it here, or with --format to "-")");
  AddValue(exporter, "--format", arguments.format, "KIND",
           "perfetto, pcap or csv (default: by the name of FILE)");
  AddSettingOptions(exporter, arguments.fabric);

  CLI::App& importer = options::AddTool(trace, arguments, Tool::kImport, "import",
                                        "Make a trace of a RoCEv2 capture", options::kImportFooter);
  options::AddInput(importer, arguments, "CAPTURE", R"(A pcap or pcapng file, or "-")");
  options::AddOut(importer, arguments, "TRACE", kOut);
  importer.add_flag("--ignore-icrc", arguments.ignores_icrc, "Keep packets whose ICRC is wrong");

  CLI::App& reduce =
      options::AddTool(trace, arguments, Tool::kReduce, "reduce",
                       "Shrink a trace to what gives its first error", options::kReduceFooter);
  options::AddInput(reduce, arguments, "TRACE", kTrace);
  options::AddOut(reduce, arguments, "TRACE", kOut);
  AddValue(reduce, "--errors", arguments.errors, "KIND",
           "inject: make the network fail where it did; or natural (default)");
  AddSettingOptions(reduce, arguments.fabric);
  return trace;
}

}  // namespace fauxnic
