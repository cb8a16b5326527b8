#pragma once

#include <functional>
#include <string>
#include <vector>

namespace fauxnic::doctor {

enum class Verdict {
  kFine,
  kAbsent,   // And no emulated run needs it.
  kLimited,  // Runs work, but more slowly or without some option.
  kFailed,   // No run works.
};

struct Observation {
  std::string subject;
  Verdict verdict = Verdict::kFine;
  std::vector<std::string> facts = {};
  std::string remedy = {};
};

// Tries each thing that a run depends on, and returns whether runs work. It stops at a failure,
// which all the later trials would only repeat.
bool Examine(const std::function<void(const Observation&)>& tell);

}  // namespace fauxnic::doctor
