#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "sim/runner/flow_program.h"
#include "sim/runner/jetty_process.h"
#include "sim/runner/synthetic_rings.h"

namespace fauxnic {

// One end of a flow on jetties. Of its own it has only a region, and a tributary of its process's
// jetty.
class JettyProgram final : public FlowProgram {
 public:
  // `parent` is the process in the trace that starts the flow.
  JettyProgram(JettyProcess& process, const Role& role, std::optional<uint32_t> parent);
  ~JettyProgram() override;

  std::optional<uint32_t> process() const override;

  void ConnectTo(const JettyProgram& peer);

  // Gives it the flow's limit, and `group`, which may be null.
  void Pace(const std::shared_ptr<Group>& group);

  // Returns when its memory is registered.
  Time Prepare() { return Register(region_); }

  uint32_t serial() const { return tributary_.id().serial; }

 private:
  friend JettyProcess;

  // That of the program that it is for. A send's id has it, and so has a message's immediate.
  static uint32_t SerialIn(const Completion& completion);

  uint32_t key() const { return region_.key(); }
  bool signals_all() const;
  void Describe(uint64_t message, SendRequest& request);
  // Returns whether it needs an interrupt.
  bool Take(Time now, Completion completion);

  void RingDoorbell(uint64_t produced, Time begun_at) override;
  void PostReceive() override;

  JettyProcess& process_;
  DatagramTarget target_;
  uint32_t peer_serial_ = 0;
  uint64_t rung_ = 0;
  uint64_t sends_over_ = 0;
  uint64_t receives_owed_ = 0;
  MemoryRegion region_;
  SyntheticSendRing requests_;
  Jfs::Tributary tributary_;
};

}  // namespace fauxnic
