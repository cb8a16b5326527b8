#pragma once

#include <cstdint>
#include <initializer_list>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "verbs_shim/channel/protocol.h"
#include "verbs_shim/checker/call_stacks.h"
#include "verbs_shim/checker/range_index.h"

namespace fauxnic::checker {

// Sends one context's findings to its fabric.
class Reporter {
 public:
  struct Place {
    const char* title;
    const Stack* stack;
  };
  using Places = std::initializer_list<Place>;

  Reporter(std::string fabric, uint32_t host, channel::FlawSet flaws)
      : fabric_(std::move(fabric)), host_(host), flaws_(flaws) {}

  bool Wants(channel::Flaw flaw) const { return flaws_.Has(flaw); }

  // A flaw is reported once for the same places. `describe` gives its message.
  template <typename Describe>
  void Report(channel::Flaw flaw, Places places, Describe describe) {
    if (Wants(flaw) && IsNew(flaw, places)) Send({.flaw = flaw}, describe(), places);
  }
  void Send(const channel::Report& report, const std::string& message, Places places) const;

 private:
  bool IsNew(channel::Flaw flaw, Places places);

  std::string fabric_;
  uint32_t host_;
  channel::FlawSet flaws_;
  std::set<std::pair<channel::Flaw, std::vector<const Stack*>>> reported_;
};

std::string Hex(uint64_t number);
// As in "64 bytes at 0x1000".
std::string TextOf(Range range);

}  // namespace fauxnic::checker
