#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "nic_model/completion_queue.h"
#include "nic_model/queue_pair.h"
#include "nic_model/receive_queue.h"
#include "sim/runner/flow_program.h"
#include "sim/runner/synthetic_rings.h"

namespace fauxnic {

class ProgramRecorder;
class RunRecorder;

// One end of an RC flow, which has its memory and all its queues to itself. The order of its bases
// puts all that a store touches in one cache line.
class RcProgram final : private BlankMemory, public FlowProgram, private CompletionRing {
 public:
  RcProgram(Nic& nic, const Role& role);
  ~RcProgram() override;

  // It must come before the rest. `parent` is the process in the trace that starts this one.
  void RecordTo(RunRecorder& run, std::optional<uint32_t> parent);
  std::optional<uint32_t> process() const override;

  // `settings` has all but what names the peer.
  void ConnectTo(const RcProgram& peer, ConnectionSettings settings);

  // Gives it the flow's limit, and `group`, which may be null.
  void Pace(const std::shared_ptr<Group>& group);

  // Returns when its memory is registered.
  Time Prepare() { return Register(region_); }

  uint32_t serial() const { return qp_.id().serial; }

 private:
  void RingDoorbell(uint64_t produced, Time begun_at) override {
    qp_.RingSendDoorbell(produced, begun_at);
  }
  void PostReceive() override { receive_ring_.PostOne(); }

  void WillPost(Time time, uint64_t produced) override;
  void WillPostReceive(Time time) override;
  void WillPoll(const Completion& completion) override;
  void RecordReceives(Time time, uint64_t count);

  uint64_t identity() const override { return role().salt; }
  void OnStore(uint32_t /*key*/, uint32_t length, Time time) override { OnLanding(length, time); }

  bool Write(Time now, const Completion& completion) override;
  using BlankMemory::Write;
  void MarkOverrun() override {}
  bool TakeNotification(bool /*solicited*/) override { return TakeArming(); }

  std::unique_ptr<ProgramRecorder> recorder_;  // Null unless it is recorded.
  MemoryRegion region_;
  SyntheticSendRing send_ring_;
  SyntheticReceiveRing receive_ring_;
  CompletionQueue completions_;
  ReceiveQueue receives_;
  QueuePair qp_;
};

}  // namespace fauxnic
