#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/status.h>

#include "core/random.h"

// What libFuzzer drives, and what the tests replay without it. docs/fuzzing.md lists the checks.
namespace fauxnic::fuzz {

enum class Fate : uint8_t {
  kTaken,      // All of it worked.
  kRefused,    // Some or all of it didn't.
  kLeftAlone,  // It is too large to run, or names a file that isn't its own.
};

struct Target {
  std::string_view name;
  Fate (*run)(const std::string& input);  // Throws if a check fails.
  // Makes a change that respects the format, and so gets further than one of bytes does.
  void (*mutate)(std::string& input, RandomStream& random);
  // Seeds that would be unreadable as files, or that follow the model's own lists.
  std::vector<std::string> (*make_seeds)() = nullptr;
};

extern const Target kPackets;
extern const Target kCommands;
extern const Target kTraces;
extern const Target kScenarios;
extern const Target kImports;
inline constexpr std::array kTargets = {&kPackets, &kCommands, &kTraces, &kScenarios, &kImports};

void Check(bool holds, std::string_view otherwise);
void CheckOk(const absl::Status& status, std::string_view what);
void CheckSame(std::string_view one, std::string_view other, std::string_view what);
// The message must name one of `origins`, and say more than that.
Fate CheckRefusal(const absl::Status& status, const std::vector<std::string_view>& origins);

}  // namespace fauxnic::fuzz
