#pragma once

#include <optional>

#include "core/observer.h"
#include "sim/model_trace/model_event_recorder.h"
#include "sim/report/jetty_ledger.h"

namespace fauxnic {

// What RequestFollower does for one queue pair, for all jetties. It takes only their events.
class JettyFollower {
 public:
  explicit JettyFollower(const ModelEventRecorder::Emit& emit) : emit_(emit) {}

  JettyLedger& ledger() { return ledger_; }

  void On(Time now, const event::SendPosted& event);
  void On(Time now, const event::PacketSent& event);
  void On(Time now, const event::PacketDropped& event);
  void On(Time now, const event::PacketReceived& event);
  void On(Time now, const event::SendCompleted& event);

 private:
  void Tell(const std::optional<JettyLedger::Request>& request, Time now,
            trace::ModelEvent line) const;

  const ModelEventRecorder::Emit& emit_;
  JettyLedger ledger_;
};

}  // namespace fauxnic
