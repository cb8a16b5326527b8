#pragma once

#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "sim/scenario/loader.h"

namespace fauxnic {

// Writes scenarios, and the files that they name, into a folder of the test's own.
class ScenarioFiles : public ::testing::Test {
 protected:
  using Settings = std::vector<std::string>;  // Each as for --set.

  ScenarioFiles();
  ~ScenarioFiles() override;

  // Returns the file's path.
  std::string Write(const std::string& name, const std::string& text) const;

  // These write `text` as s.toml, and load it. `Load` fails the test at an error.
  Scenario Load(const std::string& text, const Settings& settings = {}) const;
  // Without the folder in its paths, and empty if there is none.
  std::string ErrorOf(const std::string& text, const Settings& settings = {}) const;

 private:
  absl::StatusOr<Scenario> Try(const std::string& text, const Settings& settings) const;

  std::string folder_;
};

// One line for each flow and trigger, to compare two scenarios.
std::string Describe(const Scenario& scenario);

// As in "0>1 2>1".
std::string RoutesOf(const Scenario& scenario);

}  // namespace fauxnic
