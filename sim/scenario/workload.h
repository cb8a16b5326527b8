#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include <absl/status/statusor.h>

#include "core/schema.h"
#include "sim/scenario/entries.h"
#include "sim/scenario/pacing_keys.h"
#include "sim/scenario/scenario.h"

namespace fauxnic {

inline constexpr Time kLongestScenario = 86'400s;
inline constexpr uint64_t kLargestTransfer = uint64_t{1} << 40;

// Turns one entry into flows, in three steps. Every entry takes a step before any takes the next,
// so that the network can be sized to fit them, and too many flows are refused before one is made.
class Workload {
 public:
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;
  virtual ~Workload() = default;

  // Reads its keys and files, and returns how many hosts they call for.
  absl::StatusOr<uint32_t> Read();
  // Checks it against all but the flows of `scenario`, and returns how many flows to expect.
  absl::StatusOr<uint64_t> Plan(const Scenario& scenario);
  // Adds its flows, triggers, settings and input files.
  absl::Status Expand(Scenario& scenario, LimitsByHost& limits);

  const Entry& entry() const { return entry_; }
  // For a fault of the entry as a whole.
  absl::Status Refuse(const std::string& why) const;

 protected:
  enum class Sizing : uint8_t {
    kMessages,   // The entry gives the size, count and depth.
    kTransfers,  // The workload gives each flow a number of bytes.
    kTraced,     // It has no flows of the scenario's kind, nor their keys.
  };

  // `entry` must outlive it. A subclass binds its own keys in its constructor.
  Workload(const Entry& entry, Sizing sizing);

  virtual absl::StatusOr<uint32_t> ReadOwn() = 0;
  virtual absl::StatusOr<uint64_t> PlanOwn(const Scenario& scenario) = 0;
  virtual absl::Status AddFlows(Scenario& scenario) = 0;

  Schema& schema() { return schema_; }
  bool Given(std::string_view key) const { return !schema_.OriginOf(key).empty(); }
  absl::Status Require(std::string_view key, const std::string& what) const;

  // What all of its flows have in common.
  FlowSpec& model() { return model_; }

  // These add the next of its numbered flows. Data goes from `from` to `to`, so `to` posts a read.
  FlowSpec& AddFlow(Scenario& scenario, HostId from, HostId to, uint16_t from_process = 0,
                    uint16_t to_process = 0);
  FlowSpec& AddTransfer(Scenario& scenario, HostId from, HostId to, uint64_t bytes);

 private:
  absl::Status CheckMessages();
  absl::Status CheckLimits(const Scenario& scenario) const;

  const Entry& entry_;
  const Sizing sizing_;
  Schema schema_;
  std::string kind_;
  FlowSpec model_;
  PacingKeys pacing_;
  size_t added_ = 0;
};

// One for [[flow]], and one for each kind of [[workload]].
std::unique_ptr<Workload> MakeExplicitFlows(const Entry& entry);
std::unique_ptr<Workload> MakeIncast(const Entry& entry);
std::unique_ptr<Workload> MakePermutation(const Entry& entry);
std::unique_ptr<Workload> MakeAllToAll(const Entry& entry);
std::unique_ptr<Workload> MakeRingAllReduce(const Entry& entry);
std::unique_ptr<Workload> MakePoisson(const Entry& entry);
std::unique_ptr<Workload> MakeHtsimImport(const Entry& entry);
std::unique_ptr<Workload> MakeHpccImport(const Entry& entry);
std::unique_ptr<Workload> MakeTraceWorkload(const Entry& entry);

// Picks among those.
absl::StatusOr<std::unique_ptr<Workload>> MakeWorkload(const Entry& entry);

}  // namespace fauxnic
