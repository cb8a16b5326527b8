#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <absl/container/flat_hash_map.h>

#include "core/decisions.h"
#include "core/delay_line.h"
#include "sim/fabric/fabric.h"
#include "sim/replay/model_objects.h"
#include "sim/replay/model_replay.h"
#include "sim/replay/options.h"
#include "sim/replay/survey.h"
#include "sim/replay/target.h"

namespace fauxnic::replay {

// Replays on a fabric's NICs. All that it is given must outlive it, and it all that it makes.
class ModelTarget final : public Target, private Observer, private Decisions {
 public:
  ModelTarget(Fabric& fabric, const Survey& survey, const Options& options);
  ~ModelTarget() override;

  absl::Status Call(const Step& step) override;
  absl::Status PostReceive(const Step& step) override;
  absl::Status PostSend(const Step& step) override;
  void Ring(Node& qp) override;
  void Sever(Node& qp, bool only_answers) override;
  Costs costs() const override;
  uint64_t activity() const override { return stores_.count; }

  const std::deque<ModelReplay::Flow>& flows() const { return flows_; }
  // Null unless the queue pair is one of ours, and is still there.
  NodePtr FindNode(const QpId& qp) const;

 private:
  using Address = std::pair<HostId, uint32_t>;  // With a QP number.

  void On(Time now, const event::SendCompleted& event) override;
  void On(Time now, const event::PacketReceived& event) override;
  void On(Time /*now*/, const event::RequestAnswered& event) override { answered_ = event; }
  using Observer::On;
  PacketFate FateOf(Time now, const Packet& packet) override;

  absl::Status Do(const trace::Open& line, const Step& step);
  static absl::Status Do(const trace::AllocPd& line, const Step& step);
  absl::Status Do(const trace::OpenXrcd& line, const Step& step);
  static absl::Status Do(const trace::RegMr& line, const Step& step);
  static absl::Status Do(const trace::ReregMr& line, const Step& step);
  static absl::Status Do(const trace::AllocMw& line, const Step& step);
  absl::Status Do(const trace::CreateCq& line, const Step& step);
  static absl::Status Do(const trace::CreateSrq& line, const Step& step);
  absl::Status Do(const trace::CreateQp& line, const Step& step);
  static absl::Status Do(const trace::OpenQp& line, const Step& step);
  absl::Status Do(const trace::CreateAh& line, const Step& step);
  absl::Status Do(const trace::ModifyQp& line, const Step& step);
  static absl::Status Do(const trace::AttachMcast& line, const Step& step);
  static absl::Status Do(const trace::DetachMcast& line, const Step& step);
  static absl::Status Do(const auto& /*line*/, const Step& /*step*/) { return absl::OkStatus(); }

  absl::Status CreateJetty(const trace::CreateQp& line, const Step& step);
  void Enrol(const std::shared_ptr<model::Queues>& qp, const trace::CreateQp& line,
             const NodePtr& node);
  void Settle(const Step& step, model::Qp& qp) const;
  absl::Status Limit(const Step& step, model::Qp& qp) const;
  // One that no fabric has, if the trace has none there.
  HostId HostOf(const Peer& peer) const;
  void Aim(const Step& step, const Nic& nic, Route& route, uint32_t& qp) const;
  void AimAtJetty(const Step& step, SendRequest& request) const;
  void OnCompletion(HostId host, const model::Cq& cq, const Completion& completion);
  void Deliver(Node& qp, const model::Cq* cq, const Completion& completion);
  void ReportRefusal(const QpId& sender, std::optional<uint64_t> position);
  void RetireAll(model::Queues& qp);

  Fabric& fabric_;
  const Survey& survey_;
  const Options& options_;
  model::Stores stores_;
  std::deque<ModelReplay::Flow> flows_;
  absl::flat_hash_map<uint32_t, model::Queues*> by_serial_;
  absl::flat_hash_map<Address, model::Queues*> by_address_;                  // Without the jetties.
  std::map<std::pair<HostId, uint64_t>, std::weak_ptr<model::Xrcd>> xrcds_;  // With an inode.
  DelayLine<ProgressPtr> landings_;
  std::optional<event::RequestAnswered> answered_;  // By the packet that is being received.
  std::map<Address, bool> severed_;                 // Whether only its answers are lost.
  std::optional<Decisions*> other_decisions_;
};

}  // namespace fauxnic::replay
