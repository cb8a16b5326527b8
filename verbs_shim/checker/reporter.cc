#include "verbs_shim/checker/reporter.h"

#include <array>
#include <charconv>

#include "verbs_shim/channel/client.h"
#include "verbs_shim/channel/no_cancellation.h"

namespace fauxnic::checker {

bool Reporter::IsNew(channel::Flaw flaw, Places places) {
  std::vector<const Stack*> stacks;
  for (const Place& place : places) stacks.push_back(place.stack);
  return reported_.emplace(flaw, std::move(stacks)).second;
}

// It may come in the middle of a command of the context, so it has a connection of its own.
void Reporter::Send(const channel::Report& report, const std::string& message,
                    Places places) const {
  std::string text = message + "\n";
  for (const auto& [title, stack] : places)
    text.append(title).append("\n").append(stack->data, stack->size);
  const channel::NoCancellation uninterrupted;
  channel::Client client;
  if (client.Open(fabric_.c_str(), host_) == 0) client.Tell(report, text);
}

std::string Hex(uint64_t number) {
  std::array<char, 16> digits{};
  return "0x" +
         std::string(digits.data(), std::to_chars(digits.begin(), digits.end(), number, 16).ptr);
}

std::string TextOf(Range range) {
  return std::to_string(range.length()) + (range.length() == 1 ? " byte at " : " bytes at ") +
         Hex(range.begin);
}

}  // namespace fauxnic::checker
