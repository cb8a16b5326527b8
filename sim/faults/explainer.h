#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <unordered_set>

#include "core/observer.h"
#include "sim/fabric/fabric.h"
#include "sim/faults/diagnosis.h"

namespace fauxnic {

// Tells the user why work requests fail, for as long as it lives.
class Explainer final : private Observer {
 public:
  using Voice = std::function<void(const std::string&)>;

  // Without a voice it only keeps its diagnosis.
  Explainer(Fabric& fabric, Voice say);
  ~Explainer() override;
  Explainer(const Explainer&) = delete;
  Explainer& operator=(const Explainer&) = delete;

  const Diagnosis& diagnosis() const { return diagnosis_; }

  // Says it, unless too many like it have been said.
  void Explain(const std::string& likeness, const std::function<std::string()>& text);

 private:
  void On(Time now, const event::SendCompleted& event) override;
  void On(Time now, const event::ReceiveCompleted& event) override;
  void On(Time now, const event::PacketDropped& event) override;
  void On(Time now, const event::Trouble& event) override;
  void On(Time now, const event::RequestFailing& event) override;
  void On(Time now, const event::QpCreated& event) override;
  void On(Time now, const event::QpReset& event) override;
  void On(Time now, const event::QpDestroyed& event) override;
  void On(Time now, const event::CqOverrun& event) override;
  using Observer::On;

  void ExplainFailure(const QpId& id, const char* kind, uint64_t request, WorkStatus status);
  void ExplainJettyFailure(const QpId& id, const char* kind, uint64_t request, WorkStatus status,
                           const std::function<std::string()>& cause);

  Fabric& fabric_;
  Voice say_;
  Diagnosis diagnosis_;
  std::unordered_set<uint32_t> failed_;  // Serial numbers, whose flushes need no more words.
  std::map<std::string, uint64_t> counts_;
};

}  // namespace fauxnic
