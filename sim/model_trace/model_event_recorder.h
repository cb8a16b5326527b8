#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <unordered_map>

#include "core/observer.h"
#include "traces/model_event.h"

namespace fauxnic {

class JettyFollower;
class RequestFollower;

// Turns what the model does with each send request into lines of a trace. It follows the queue
// pairs that are made after it is attached.
class ModelEventRecorder final : public Observer {
 public:
  // `emit` gets the queue pair that the request was posted to, and the model's present time. It
  // fills in ModelEvent::qp, or leaves the line out if the trace has no such queue pair now.
  using Emit = std::function<void(QpId, Time, trace::ModelEvent)>;

  explicit ModelEventRecorder(Emit emit);
  ~ModelEventRecorder() override;

  using Observer::On;
  void On(Time now, const event::QpCreated& event) override;
  void On(Time now, const event::QpDestroyed& event) override;
  void On(Time now, const event::SendPosted& event) override;
  void On(Time now, const event::RequestPacketLeaving& event) override;
  void On(Time now, const event::RequestAnswered& event) override;
  void On(Time now, const event::QpReset& event) override;
  void On(Time now, const event::PacketSent& event) override;
  void On(Time now, const event::PacketDropped& event) override;
  void On(Time now, const event::PacketReceived& event) override;
  void On(Time now, const event::SendCompleted& event) override;

 private:
  struct Followed {
    std::unique_ptr<RequestFollower> requests;
    uint32_t requester = 0;  // The serial number of the queue pair that it last answered.
  };
  struct Sighting {
    bool operator==(const Sighting&) const = default;

    Time time{};
    uint32_t sender = 0;
    uint32_t psn = 0;
  };

  // Each gives null if there is none.
  RequestFollower* FollowerOf(uint32_t serial) const;
  RequestFollower* OwnerOf(const Packet& packet) const;

  Emit emit_;
  std::unordered_map<uint32_t, Followed> followed_;  // By serial number.
  std::optional<Sighting> last_drop_;
  std::unique_ptr<JettyFollower> jetties_;
};

}  // namespace fauxnic
