#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sim/report/report.h"
#include "sim/runner/scenario_run.h"
#include "tests/support/scenario_files.h"

namespace fauxnic {

// Runs scenarios in the test's own process.
class ScenarioRuns : public ScenarioFiles {
 protected:
  // The report lasts as long as the test.
  Report Run(const std::string& text, const Settings& settings = {});

  // A [[flow]] with these further keys, which commas part.
  static std::string FlowOf(HostId source, HostId destination, const std::string& keys);

  // One flow from host 0 to host 1: its goodput once it is steady, or its median latency.
  double SteadyGbps(const std::string& keys, Settings settings = {});
  Time Latency(const std::string& keys, const Settings& settings = {});

 private:
  std::vector<std::unique_ptr<Scenario>> scenarios_;
  std::vector<std::unique_ptr<ScenarioRun>> runs_;
};

double GoodputOf(const FlowReport& flow);
double ShareOf(Delay cause, const FlowReport& flow);
uint64_t DropsFor(DropReason reason, const Report& report);

}  // namespace fauxnic
