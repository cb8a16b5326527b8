#include "tests/support/scenario_files.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

namespace fauxnic {
namespace {

template <typename T>
std::string Shown(const std::optional<T>& value) {
  return value ? absl::StrCat(" ", *value) : " -";
}

}  // namespace

ScenarioFiles::ScenarioFiles() : folder_(::testing::TempDir() + "fauxnic-scenario-XXXXXX") {
  if (mkdtemp(folder_.data()) == nullptr) throw std::runtime_error("cannot make " + folder_);
  folder_ += '/';
}

ScenarioFiles::~ScenarioFiles() { std::filesystem::remove_all(folder_); }

std::string ScenarioFiles::Write(const std::string& name, const std::string& text) const {
  std::ofstream(folder_ + name, std::ios::binary) << text;
  return folder_ + name;
}

absl::StatusOr<Scenario> ScenarioFiles::Try(const std::string& text,
                                            const Settings& settings) const {
  std::vector<Assignment> after;
  after.reserve(settings.size());
  for (const std::string& setting : settings)
    after.push_back(ParseAssignment(setting, "--set").value());
  return LoadScenario(Write("s.toml", text), {}, after);
}

Scenario ScenarioFiles::Load(const std::string& text, const Settings& settings) const {
  return Try(text, settings).value();
}

std::string ScenarioFiles::ErrorOf(const std::string& text, const Settings& settings) const {
  return absl::StrReplaceAll(Try(text, settings).status().message(), {{folder_, ""}});
}

std::string Describe(const Scenario& scenario) {
  std::string text;
  for (const FlowSpec& flow : scenario.flows) {
    absl::StrAppend(&text, flow.name, " ", flow.source, ">", flow.destination, " ", flow.size,
                    Shown(flow.count), " ", flow.depth, " ", int{flow.priority}, " ",
                    flow.start.count(), Shown(flow.waits_for), Shown(flow.on_sent),
                    Shown(flow.on_received), "\n");
  }
  for (const Trigger& trigger : scenario.triggers) {
    absl::StrAppend(&text, "trigger ", static_cast<int>(trigger.kind), " ", trigger.count, "\n");
  }
  return text;
}

std::string RoutesOf(const Scenario& scenario) {
  std::string text;
  for (const FlowSpec& flow : scenario.flows) {
    absl::StrAppend(&text, text.empty() ? "" : " ", flow.source, ">", flow.destination);
  }
  return text;
}

}  // namespace fauxnic
