#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "core/fifo.h"
#include "nic_model/completion_queue.h"
#include "nic_model/jetty/jetty.h"
#include "nic_model/nic.h"
#include "sim/runner/synthetic_rings.h"

namespace fauxnic {

class JettyProgram;
class JettyRecorder;
class RunRecorder;

// One process of a scenario. All its flows on jetties share its memory, its completion queue, its
// receives and its one jetty, and must end before it does.
class JettyProcess final : private BlankMemory, private SendRing, private CompletionRing {
 public:
  // Its receives can take any message that is sent to it.
  struct Reception {
    void Add(const FlowSpec& flow);

    FlowSpec messages;
    uint64_t at_once = 0;
  };

  JettyProcess(Nic& nic, const Reception& reception, Time timeout, uint64_t salt);
  ~JettyProcess() override;

  // It must come before the first flow.
  void RecordTo(RunRecorder& run);

 private:
  friend JettyProgram;

  // Some of a flow's requests, which it has posted in one call.
  struct Batch {
    JettyProgram* program = nullptr;
    uint64_t next = 0;
    uint64_t end = 0;
    Time begun_at{};
  };

  void Join(JettyProgram& program);
  void Leave(JettyProgram& program);
  void Post(const Batch& batch);
  void PostReceive();
  void FillRing();
  void Interrupt();
  JettyProgram* OwnerOf(const Completion& completion) const;

  uint64_t identity() const override { return salt_; }
  void OnStore(uint32_t key, uint32_t length, Time time) override;

  uint32_t depth() const override { return nic_.profile().limits.max_qp_wr; }
  void SetMode(PostingMode /*mode*/) override {}
  uint64_t cookie() const override { return 0; }
  void Read(uint64_t position, SendRequest& request) override;
  using BlankMemory::Read;

  bool Write(Time now, const Completion& completion) override;
  using BlankMemory::Write;
  void MarkOverrun() override {}
  bool TakeNotification(bool /*solicited*/) override { return std::exchange(awaited_, false); }

  Nic& nic_;
  Reception reception_;
  uint64_t salt_;
  absl::flat_hash_map<uint32_t, JettyProgram*> by_serial_;
  absl::flat_hash_map<uint32_t, JettyProgram*> by_key_;
  Fifo<Batch> backlog_;  // While the ring is full.
  uint64_t produced_ = 0;
  uint64_t freed_ = 0;
  Timer room_;
  bool awaited_ = false;                // A program was asleep for the latest completion.
  std::vector<JettyProgram*> to_wake_;  // At the next interrupt.
  std::unique_ptr<JettyRecorder> recorder_;

  MemoryRegion buffers_;  // Of its receives.
  SyntheticReceiveRing receive_ring_;
  CompletionQueue completions_;
  ReceiveQueue receives_;
  Jfr jfr_;
  Jetty jetty_;
};

}  // namespace fauxnic
