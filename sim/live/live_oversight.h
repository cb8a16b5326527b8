#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "sim/checker/findings.h"
#include "sim/fabric/fabric.h"
#include "sim/faults/explainer.h"
#include "sim/faults/injector.h"
#include "sim/faults/variation.h"
#include "verbs_shim/driver/oversight.h"

namespace fauxnic {

// The faults, explanations, checks and variation of a fabric that serves programs.
class LiveOversight final : public driver::Oversight {
 public:
  LiveOversight(Fabric& fabric, const channel::Scrutiny& scrutiny,
                const std::function<void(std::string_view)>& say);

  channel::Scrutiny scrutiny() const override { return scrutiny_; }

  absl::Status AddFault(const std::string& text, bool only_check) override;
  absl::Status ClearFaults(const std::string& kind) override;
  abi::VerbSet WatchedVerbs() const override { return injector_.WatchedVerbs(); }
  int FateOfCall(HostId host, abi::Verb verb, uint32_t qp) override {
    return injector_.FateOfCall(host, verb, qp);
  }
  std::optional<uint64_t> LimitPassedBy(HostId host, uint64_t locked_bytes) override {
    return injector_.LimitPassedBy(host, locked_bytes);
  }

  void OnReport(HostId host, pid_t pid, const channel::Report& report,
                const std::string& text) override;
  std::string ObstacleOf(const QueuePair& qp) const override;

  // Its faults and findings.
  void AddTo(Report& report) const;

 private:
  Fabric& fabric_;
  channel::Scrutiny scrutiny_;
  Injector injector_;
  Explainer explainer_;
  std::optional<Findings> findings_;
  std::optional<Variation> variation_;
};

}  // namespace fauxnic
