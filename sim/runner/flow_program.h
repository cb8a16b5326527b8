#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "core/delay_line.h"
#include "nic_model/nic.h"
#include "nic_model/resources.h"
#include "nic_model/rings.h"
#include "sim/scenario/scenario.h"

namespace fauxnic {

// The payload that a flow's source asks for in all; nothing if it never ends.
std::optional<uint64_t> TotalBytesOf(const FlowSpec& spec);

// The program at one end of a scenario's flow. It posts and polls as a real one would, and pays for
// that on its core. A subclass has the queues.
class FlowProgram {
 public:
  // The times are now or later.
  class Listener {
   public:
    virtual ~Listener() = default;

    virtual void OnLastByteLands(const FlowProgram& program, Time time) = 0;
    virtual void OnRoundTrip(Time length) = 0;
    virtual void OnProgramEnds(Time time, bool failed) = 0;
  };

  struct Role {
    const FlowSpec& spec;
    bool is_source;
    Server* shared_core;  // Null if it has its own.
    uint64_t salt;
    Listener& listener;
  };

  FlowProgram(const FlowProgram&) = delete;
  FlowProgram& operator=(const FlowProgram&) = delete;
  virtual ~FlowProgram() = default;

  // Its process's number in the trace, if it is recorded.
  virtual std::optional<uint32_t> process() const = 0;

  void StartAt(Time time) { actions_.Push(time, {.kind = Action::kPost}); }
  bool finished() const;

 protected:
  FlowProgram(Nic& nic, const Role& role);

  // For a subclass to pass on. A send's completion has as its position how many of the flow's are
  // over.
  void OnCompletion(const Completion& completion);
  void OnLanding(uint64_t length, Time time);
  bool TakeArming() { return std::exchange(armed_, false); }
  void OnInterrupt();

  virtual void RingDoorbell(uint64_t produced, Time begun_at) = 0;
  virtual void PostReceive() = 0;

  // For a trace: what the program has decided on, and its core will do by `time`.
  virtual void WillPost(Time /*time*/, uint64_t /*produced*/) {}
  virtual void WillPostReceive(Time /*time*/) {}
  virtual void WillPoll(const Completion& /*completion*/) {}

  const Role& role() const { return role_; }
  Nic& nic() const { return nic_; }
  // Returns when the core will have done it.
  Time Spend(Time work);
  // Returns when it is done, which is now unless the flow pays for it.
  Time Register(const MemoryRegion& region);
  uint32_t SendDepth() const;

 private:
  struct Action {
    enum Kind : uint8_t { kPost, kRingDoorbell, kPostReceive, kSeeMessage, kWake };

    Kind kind = kPost;
    uint64_t produced = 0;
    Time begun_at{};
  };

  void Perform(const Action& action);
  uint64_t MessagesAllowed() const;
  void Post();
  void Wake();
  void Poll(const Completion& completion);
  void OnMessageSeen(Time time);
  void GoOn(Time time);

  uint64_t bytes_to_land_;  // Before the last has.
  uint64_t bytes_landed_ = 0;
  bool watches_memory_;
  Role role_;
  Nic& nic_;
  uint64_t posted_ = 0;
  uint64_t completed_ = 0;
  uint64_t seen_ = 0;  // The peer's messages.
  Time round_begun_at_{};
  bool armed_;
  bool ended_ = false;
  std::vector<Completion> unpolled_;  // While it sleeps.
  Server own_core_;
  DelayLine<Action> actions_;
};

}  // namespace fauxnic
