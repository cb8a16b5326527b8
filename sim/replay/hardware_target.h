#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>
#include <infiniband/verbs.h>

#include "sim/replay/qp_attributes.h"
#include "sim/replay/target.h"

namespace fauxnic::replay {

// Replays through libibverbs, on one port. Every address leads to that port, every queue pair
// number to one of its own, and every key to a buffer of its own or to nothing. So whatever a trace
// says, it reaches no other machine, program or memory.
class HardwareTarget final : public Target {
 public:
  static absl::StatusOr<std::unique_ptr<HardwareTarget>> Open();

  std::string name() const { return ibv_get_device_name(context_->device); }
  // Passes on the completions that there are, and says whether there were any.
  absl::StatusOr<bool> Poll();

  absl::Status Call(const Step& step) override;
  absl::Status PostReceive(const Step& step) override;
  absl::Status PostSend(const Step& step) override;
  void Ring(Node& /*qp*/) override {}
  void Sever(Node& /*qp*/, bool /*only_answers*/) override {}
  Costs costs() const override { return {}; }
  uint64_t activity() const override { return 0; }

 private:
  struct Qp;

  absl::Status FindPort();
  absl::Status Prepare();
  ibv_ah_attr OwnAddress(const trace::Destination& recorded) const;

  absl::Status Do(const trace::AllocPd& line, const Step& step);
  static absl::Status Do(const trace::RegMr& line, const Step& step);
  static absl::Status Do(const trace::ReregMr& line, const Step& step);
  absl::Status Do(const trace::CreateSrq& line, const Step& step) const;
  absl::Status Do(const trace::CreateQp& line, const Step& step);
  absl::Status Do(const trace::CreateAh& line, const Step& step) const;
  absl::Status Do(const trace::ModifyQp& line, const Step& step);
  static absl::Status Do(const auto& /*line*/, const Step& /*step*/) { return absl::OkStatus(); }

  absl::Status Move(const Step& step, Qp& qp, ibv_qp_state from, ibv_qp_state to) const;
  uint32_t NumberOf(const Peer& peer) const;
  static absl::Status Feed(Qp& qp);
  void RetireAll(Qp& qp);
  absl::Status Deliver(const ibv_wc& completion);

  std::shared_ptr<ibv_context> context_;
  ibv_device_attr device_{};
  uint8_t port_number_ = 0;
  ibv_port_attr port_{};
  ibv_gid_entry gid_{};
  std::shared_ptr<ibv_cq> cq_;  // For all of them.
  std::shared_ptr<ibv_pd> spare_pd_;
  std::shared_ptr<ibv_qp> deaf_qp_;  // It stands for those that the trace lacks.
  std::map<uint32_t, Qp*> qps_;      // By number.
  uint64_t receives_posted_ = 0;
  absl::flat_hash_map<uint64_t, uint64_t> receive_ids_;  // The trace's, by ours.
};

}  // namespace fauxnic::replay
