#include "sim/launcher/say.h"

#include <iostream>
#include <string>
#include <vector>

#include <absl/strings/str_split.h>

#include "traces/tools/wording.h"

namespace fauxnic {

// It may quote a file, which mustn't get to command the terminal.
void Say(std::string_view message) {
  std::string text = "fauxnic: ";
  const std::vector<std::string> lines = absl::StrSplit(std::string(message), '\n');
  for (const std::string& line : lines) text += trace::Printable(line) + "\n";
  std::cerr << text;
}

void SayWhy(const absl::Status& failure) { Say(std::string(failure.message())); }

}  // namespace fauxnic
