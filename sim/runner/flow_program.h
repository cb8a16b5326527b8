#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "core/delay_line.h"
#include "nic_model/completion_queue.h"
#include "nic_model/nic.h"
#include "nic_model/queue_pair.h"
#include "nic_model/receive_queue.h"
#include "nic_model/resources.h"
#include "sim/runner/synthetic_rings.h"
#include "sim/scenario/scenario.h"

namespace fauxnic {

class ProgramRecorder;
class RunRecorder;

// The payload that a flow's source asks for in all; nothing if it never ends.
std::optional<uint64_t> TotalBytesOf(const FlowSpec& spec);

// The program at one end of a scenario's flow. It posts and polls as a real one would, and pays for
// that on its core.
class FlowProgram final : private AddressSpace, private CompletionRing {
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

  FlowProgram(Nic& nic, const Role& role);
  ~FlowProgram() override;

  // It must come before the rest. `parent` is the process in the trace that starts this one.
  void RecordTo(RunRecorder& run, std::optional<uint32_t> parent);
  // Its number in the trace, if it is recorded.
  std::optional<uint32_t> process() const;

  // `settings` has all but what names the peer.
  void ConnectTo(const FlowProgram& peer, ConnectionSettings settings);

  // Gives it the flow's limit, and `group`, which may be null.
  void Pace(const std::shared_ptr<Group>& group);

  // Returns when its memory is registered.
  Time Prepare();
  void StartAt(Time time) { actions_.Push(time, {.kind = Action::kPost}); }

  bool finished() const;
  uint32_t serial() const { return qp_.id().serial; }

 private:
  struct Action {
    enum Kind : uint8_t { kPost, kRingDoorbell, kPostReceive, kSeeMessage, kWake };

    Kind kind = kPost;
    uint64_t produced = 0;
    Time begun_at{};
  };

  void Perform(const Action& action);
  Time Spend(Time work);
  uint64_t MessagesAllowed() const;
  uint32_t SendDepth() const;
  void Post();
  void Wake();
  void Poll(const Completion& completion);
  void OnMessageSeen(Time time);
  void GoOn(Time time);

  void RecordSends(Time time);
  void RecordReceives(Time time, uint64_t count);
  void RecordPoll(const Completion& completion);

  size_t Read(std::span<const Transfer> transfers) override { return transfers.size(); }
  size_t Write(std::span<const Transfer> transfers) override { return transfers.size(); }
  bool gone() const override { return false; }
  bool has_content() const override { return false; }
  uint64_t identity() const override { return role_.salt; }
  void OnStore(uint32_t key, uint32_t length, Time time) override;

  bool Write(Time now, const Completion& completion) override;
  void MarkOverrun() override {}
  bool TakeNotification(bool /*solicited*/) override { return std::exchange(armed_, false); }

  Role role_;
  Nic& nic_;
  std::unique_ptr<ProgramRecorder> recorder_;  // Null unless it is recorded.
  uint64_t bytes_to_land_;                     // Before the last has.
  uint64_t bytes_landed_ = 0;
  bool watches_memory_;
  uint64_t posted_ = 0;
  uint64_t completed_ = 0;
  uint64_t seen_ = 0;  // The peer's messages.
  Time round_begun_at_{};
  bool armed_;
  bool ended_ = false;
  std::vector<Completion> unpolled_;  // While it sleeps.
  Server own_core_;
  DelayLine<Action> actions_;

  ProtectionDomain domain_{*this};
  MemoryRegion region_;
  SyntheticSendRing send_ring_;
  SyntheticReceiveRing receive_ring_;
  CompletionQueue completions_;
  ReceiveQueue receives_;
  QueuePair qp_;
};

}  // namespace fauxnic
