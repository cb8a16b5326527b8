#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "sim/cli/synopsis.h"

namespace fauxnic {
namespace {

constexpr const char* kManPageEnd = R"(.SH ENVIRONMENT
.TP
.B FAUXNIC_HOST
The number of the host whose device a process opens (default 0).
.TP
.BR LD_PRELOAD ", " FAUXNIC_SOCKET ", " FAUXNIC_CLOCK ", " FAUXNIC_RECORDER
A run sets those that it needs, and its programs must pass them on to their children.
.SH SEE ALSO
.BR ibv_devinfo (1)
.PP
The whole manual is in
.I share/doc/fauxnic
of the installation, and starts at
.IR README.md .
)";

// A line of text that groff neither obeys nor beautifies, so that it can be pasted into a shell.
std::string Roff(absl::string_view text) {
  return absl::StrCat(
      "\\&",
      absl::StrReplaceAll(text, {{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"`", "\\(ga"}}),
      "\n");
}

// Indented lines are examples and tables, whose layout is kept.
std::string RoffOfFooter(const std::string& footer) {
  std::string text;
  for (const absl::string_view paragraph : absl::StrSplit(footer, "\n\n", absl::SkipEmpty())) {
    text += ".PP\n";
    for (const absl::string_view line : absl::StrSplit(paragraph, '\n')) {
      text += absl::StartsWith(line, " ") ? ".nf\n" + Roff(line) + ".fi\n" : Roff(line);
    }
  }
  return text;
}

std::string RoffOfParameters(const Synopsis& command) {
  std::string text;
  for (const Synopsis::Parameter& parameter : command.parameters) {
    if (parameter.name == "--help") continue;
    const char* const space = parameter.value.empty() ? "" : " ";
    absl::StrAppend(&text, ".TP\n.B\n", Roff(parameter.name + space + parameter.value),
                    Roff(parameter.description));
  }
  return text;
}

}  // namespace

std::string ManPage(const std::vector<Synopsis>& commands) {
  const Synopsis& program = commands.front();
  std::string page = absl::StrCat(
      ".TH FAUXNIC 1 \"\" \"fauxnic " FAUXNIC_VERSION "\"\n.nh\n.ad l\n",
      ".SH NAME\nfauxnic \\- a software RDMA NIC\n.SH SYNOPSIS\n", Roff(program.usage),
      ".SH DESCRIPTION\n", Roff(program.description), Roff("Every command takes --help."),
      RoffOfParameters(program), ".SH COMMANDS\n");
  for (const Synopsis& command : commands) {
    if (!command.subcommands.empty()) continue;
    absl::StrAppend(&page, ".SS\n", Roff(command.usage), Roff(command.description + "."),
                    RoffOfParameters(command), RoffOfFooter(command.footer));
  }
  return page + kManPageEnd;
}

}  // namespace fauxnic
