#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>

#include <absl/container/flat_hash_map.h>

#include "nic_model/jetty/jetty.h"
#include "sim/replay/model_objects.h"

namespace fauxnic::replay::model {

// A trace's jetty, JFS or JFR in the model.
class JettyQueues final : public Queues {
 public:
  // `shared` is null unless its line names an SRQ.
  JettyQueues(const trace::CreateQp& line, uint32_t own_number, std::shared_ptr<Domain> owner,
              std::shared_ptr<Rq> shared, std::function<void(const Completion&)> on_completion);
  ~JettyQueues() override;

  const QpId& id() const override;
  bool ready_to_send() const override { return jfs_ && jfs_->state() != JettyState::kReset; }
  void RingSendDoorbell() override;
  void RingReceiveDoorbell() override;

  // With all the attributes that it then has.
  void Modify(const trace::ModifyQp& attributes);

  // The next request is this one of those that its Progress counts.
  void Count(uint64_t request) { counted_[sends.posted()] = request; }
  void Retire(uint64_t position) override;
  void RetireAll() override;

 private:
  void Settle(const trace::ModifyQp& attributes);

  bool shares_receives_;
  bool suspended_ = false;
  Cq completions_;
  std::shared_ptr<Queues> borrowed_;  // The JFR that a jetty receives through,
  std::unique_ptr<Jfr> jfr_;          // or else its own.
  std::unique_ptr<Jfs> jfs_;
  absl::flat_hash_map<uint64_t, uint64_t> counted_;  // By position.
  std::set<uint64_t> retired_early_;
};

}  // namespace fauxnic::replay::model
