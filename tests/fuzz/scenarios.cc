// The input is a scenario. A comment "#set KEY=VALUE" or "#fault SPEC" stands for that option, and
// all that follows "#profile" is the file p.toml.

#include <algorithm>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "core/status_macros.h"
#include "nic_model/profile_files.h"
#include "sim/scenario/loader.h"
#include "tests/fuzz/brief_run.h"
#include "tests/fuzz/files.h"
#include "tests/support/damage.h"

namespace fauxnic::fuzz {
namespace {

constexpr const char* kScenarioName = "s.toml";
constexpr const char* kProfileName = "p.toml";

Fate CheckScenarioRefusal(const absl::Status& status) {
  return CheckRefusal(status, {kScenarioName, kProfileName, "--set", "--fault"});
}

absl::StatusOr<std::vector<Assignment>> OptionsIn(const std::string& text) {
  std::vector<Assignment> options;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    if (absl::ConsumePrefix(&line, "#set ")) {
      FAUXNIC_ASSIGN_OR_RETURN(options.emplace_back(), ParseAssignment(std::string(line), "--set"));
    } else if (absl::ConsumePrefix(&line, "#fault ")) {
      FAUXNIC_ASSIGN_OR_RETURN(options.emplace_back(),
                               ParseFaultOption(std::string(line), "--fault"));
    }
  }
  return options;
}

std::string SettingsOf(const Config& config) {
  std::string text;
  for (const auto& [key, value] : EffectiveSettings(config)) {
    absl::StrAppend(&text, key, "=", TextOf(value), "\n");
  }
  return text;
}

// A recording has what was given, and its replay must get the same fabric from that.
void CheckConfig(const Config& config) {
  std::vector<Assignment> given = {{"network.hosts", absl::StrCat(config.network.hosts), ""}};
  for (const auto& [key, value] : config.given) given.push_back({key, value, "again"});
  const absl::StatusOr<Config> again = MakeConfig(given);
  CheckOk(again.status(), "a configuration's own settings are refused");
  CheckSame(SettingsOf(*again), SettingsOf(config), "settings change when they are given again");

  for (const Fault& fault : config.faults) {
    const absl::StatusOr<Assignment> table = ParseFaultOption(fault.text, "again");
    CheckOk(table.status(), "a fault's own text is refused");
    const absl::StatusOr<Fault> read = ReadFault(*table, config.network, true);
    CheckOk(read.status(), "a fault's own text is refused");
    CheckSame(read->text, fault.text, "a fault changes when it is given again");
  }
}

void CheckProfile() {
  const absl::StatusOr<std::string> shown = ShowProfile({"", kProfileName, ""});
  if (!shown.ok()) return (void)CheckScenarioRefusal(shown.status());
  Put("shown.toml", *shown);
  const absl::StatusOr<std::string> again = ShowProfile({"", "shown.toml", ""});
  CheckOk(again.status(), "a profile that was shown is refused");
  CheckSame(*again, *shown, "a profile changes when it is shown and read");
}

// The options alone, as `fauxnic run` takes them. It has faults and keys that scenarios don't.
void CheckAsLiveOptions(const std::vector<Assignment>& options) {
  const absl::StatusOr<Config> config = MakeConfig(options);
  if (config.ok()) return CheckConfig(*config);
  CheckScenarioRefusal(config.status());
}

Fate RunScenarioFile(const std::string& input) {
  const size_t split = std::min(input.find("#profile"), input.size());
  const ScratchFolder folder;
  Put(kScenarioName, input.substr(0, split));
  Put(kProfileName, input.substr(split));
  const absl::StatusOr<std::vector<Assignment>> options = OptionsIn(input);
  if (!options.ok()) return CheckScenarioRefusal(options.status());
  for (const auto& assignments :
       {options, ReadTomlFile(kScenarioName), ReadTomlFile(kProfileName)}) {
    if (assignments.ok() && LeadsOutside(*assignments)) return Fate::kLeftAlone;
  }

  if (split < input.size()) CheckProfile();
  const absl::StatusOr<Scenario> scenario = LoadScenario(kScenarioName, {}, *options);
  if (!scenario.ok()) {
    if (!options->empty()) CheckAsLiveOptions(*options);
    return CheckScenarioRefusal(scenario.status());
  }
  CheckConfig(scenario->config);
  return RunBriefly(*scenario);
}

// Every key of the fabric with its default, so that a new one is tried without a new seed.
std::string AnySetting(RandomStream& random) {
  static const Schema::Values settings = EffectiveSettings(MakeConfig({}).value());
  const auto& [key, value] = settings[random.Below(settings.size())];
  std::string text = TextOf(value);
  if (std::holds_alternative<bool>(value)) text = TextOf(!std::get<bool>(value));
  test::ChangeANumber(text, random);
  return absl::StrCat("#set ", key, "=", text);
}

std::string AnySeedLine(RandomStream& random) {
  static const std::vector<std::string> seeds = SeedsOf(kScenarios);
  const std::vector<std::string> lines = absl::StrSplit(seeds[random.Below(seeds.size())], '\n');
  return lines[random.Below(lines.size())];
}

void ChangeAUnit(std::string& input, RandomStream& random) {
  static const std::vector<std::vector<std::string>> families = {
      {"ps", "ns", "us", "ms", "s", "h"},
      {"B", "KiB", "MiB", "GiB", "TiB"},
      {"bps", "kbps", "Mbps", "Gbps", "Tbps"}};
  const size_t digit = input.find_first_of("0123456789", random.Below(input.size() + 1));
  const size_t start = input.find_first_not_of("0123456789", digit);
  if (start == std::string::npos) return;
  const std::string unit = input.substr(start, input.find_first_of("\",.\n", start) - start);
  for (const std::vector<std::string>& family : families) {
    if (std::ranges::count(family, unit) > 0)
      input.replace(start, unit.size(), family[random.Below(family.size())]);
  }
}

void MutateScenario(std::string& input, RandomStream& random) {
  switch (random.Below(6)) {
    case 0: return test::InsertLine(input, AnySetting(random), random);
    case 1: return test::InsertLine(input, AnySeedLine(random), random);
    case 2: return ChangeAUnit(input, random);
    default: return test::DamageText(input, random);
  }
}

}  // namespace

const Target kScenarios = {"scenarios", RunScenarioFile, MutateScenario};

}  // namespace fauxnic::fuzz
