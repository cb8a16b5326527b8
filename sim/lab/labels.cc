#include "sim/lab/labels.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

namespace fauxnic {
namespace {

using Words = std::vector<std::string>;

// Another profile or scenario changes dozens of settings, which would make no label.
constexpr size_t kMostKeysToList = 3;

// A group's settings, and the command line of its first run.
struct Variant {
  Settings settings;
  Words command;
};

// What `fauxnic run` ran, which is as much a setting as any. Empty for other commands.
std::string ProgramOf(const Words& command) {
  if (command.size() < 2 || command[1] != "run") return "";
  const std::set<std::string> flags = {"--check", "--model-events", "--payloads", "--quiet",
                                       "--require-traffic"};
  auto word = command.begin() + 2;
  while (word != command.end() && word->starts_with("--")) {
    const std::string& option = *word++;
    if (option == "--") break;
    const bool is_whole = flags.contains(option) || option.find('=') != std::string::npos;
    if (!is_whole && word != command.end() && !word->starts_with("--")) ++word;
  }
  return absl::StrJoin(word, command.end(), " ");
}

// Empty for `fauxnic run`.
std::string ScenarioOf(const Words& command) {
  if (!ProgramOf(command).empty()) return "";
  for (size_t i = 2; i < command.size(); ++i) {
    const bool is_value = command[i - 1] == "--config" || command[i].find('=') != std::string::npos;
    if (!is_value && command[i].ends_with(".toml")) {
      return std::filesystem::path(command[i]).filename();
    }
  }
  return "";
}

bool WasSetByHand(const std::string& key, std::span<const Variant> variants) {
  return std::ranges::any_of(variants, [&](const Variant& variant) {
    return std::ranges::any_of(variant.command, [&](const std::string& word) {
      return word.starts_with(key + "=") || word.starts_with(absl::StrCat("--set=", key, "="));
    });
  });
}

size_t CountLabels(std::span<const Variant> variants, const Words& keys) {
  std::set<Words> labels;
  for (const Variant& variant : variants) {
    Words label;
    for (const std::string& key : keys) label.push_back(ValueOf(variant.settings, key));
    labels.insert(std::move(label));
  }
  return labels.size();
}

// Just enough keys to tell the variants apart, from those most likely to be the cause of the rest.
Words FewestKeys(std::span<const Variant> variants, const Words& differing) {
  Words candidates = {"scenario", "command", "nic.profile"};
  std::ranges::copy_if(differing, std::back_inserter(candidates),
                       [&](const std::string& key) { return WasSetByHand(key, variants); });
  candidates.insert(candidates.end(), differing.begin(), differing.end());

  Words keys;
  size_t labels = 1;
  for (const std::string& candidate : candidates) {
    if (labels == variants.size()) break;
    keys.push_back(candidate);
    const size_t before = std::exchange(labels, CountLabels(variants, keys));
    if (labels == before) keys.pop_back();
  }
  return keys;
}

std::string TitleOf(std::span<const Variant> variants) {
  std::set<std::string> subjects;
  for (const Variant& variant : variants) {
    subjects.insert(ScenarioOf(variant.command) + ProgramOf(variant.command));
  }
  const bool is_one = subjects.size() == 1 && !subjects.begin()->empty();
  return is_one ? *subjects.begin() : "Comparison of results";
}

}  // namespace

std::string ValueOf(const Settings& settings, const std::string& key) {
  const auto setting = settings.find(key);
  return setting != settings.end() ? setting->second : "(unset)";
}

std::vector<std::string> KeysThatDiffer(std::span<const Settings* const> settings) {
  std::set<std::string> keys;
  const auto add_changes = [&](const Settings& from, const Settings& to) {
    for (const auto& [key, value] : from) {
      const auto other = to.find(key);
      if (other == to.end() || other->second != value) keys.insert(key);
    }
  };
  for (const Settings* one : settings) {
    add_changes(*one, *settings.front());
    add_changes(*settings.front(), *one);
  }
  return {keys.begin(), keys.end()};
}

Study LabelBySettings(std::vector<Study::Run> runs) {
  std::vector<Variant> variants;
  std::vector<size_t> variant_of_run;
  for (Study::Run& run : runs) {
    Figures& figures = *run.figures;
    const std::string program = ProgramOf(figures.command);
    if (!program.empty()) figures.settings["command"] = program;
    const auto same = std::ranges::find(variants, figures.settings, &Variant::settings);
    variant_of_run.push_back(same - variants.begin());
    if (same == variants.end()) variants.push_back({figures.settings, figures.command});
  }

  std::vector<const Settings*> settings(variants.size());
  std::ranges::transform(variants, settings.begin(),
                         [](const Variant& variant) { return &variant.settings; });
  Words keys = KeysThatDiffer(settings);
  // A file's name can label a group, but must not split one.
  for (Variant& variant : variants) {
    const std::string scenario = ScenarioOf(variant.command);
    if (!scenario.empty()) variant.settings["scenario"] = scenario;
  }
  if (keys.size() > kMostKeysToList) keys = FewestKeys(variants, keys);

  for (size_t i = 0; i < runs.size(); ++i) {
    for (const std::string& key : keys) {
      runs[i].values.push_back(ValueOf(variants[variant_of_run[i]].settings, key));
    }
  }
  return {.title = TitleOf(variants), .keys = std::move(keys), .runs = std::move(runs)};
}

}  // namespace fauxnic
