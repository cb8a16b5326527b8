// A scheduler: of the flows that are due, the one that has sent least goes first. Short flows then
// overtake long ones without anybody knowing their sizes.
//
//   c++ -std=c++20 -O2 -shared -fPIC -I PREFIX/include least_served_first.cc -o lsf.so
//   fauxnic sim S.toml --plugin lsf.so --set pacing.scheduler=least-served-first

#include <bit>
#include <cstdint>
#include <map>
#include <utility>

#include <fauxnic/plugin.h>

namespace {

using fauxnic::ScheduledFlow;
using fauxnic::Time;

class LeastServedFirst final : public fauxnic::Scheduler {
 public:
  explicit LeastServedFirst(const Context& /*context*/) {}

  // Tickets break ties. Addresses would too, but differently in each run.
  void Add(Time /*now*/, ScheduledFlow& flow) override {
    flow.ticket = tickets_++;
    waiting_[{flow.due, flow.ticket}] = &flow;
  }

  void Remove(ScheduledFlow& flow) override {
    waiting_.erase({flow.due, flow.ticket});
    due_.erase({flow.bytes_sent, flow.ticket});
  }

  ScheduledFlow* Pick(Time now) override {
    while (!waiting_.empty() && waiting_.begin()->second->due <= now) {
      ScheduledFlow* const flow = waiting_.extract(waiting_.begin()).mapped();
      due_[{flow->bytes_sent, flow->ticket}] = flow;
    }
    return due_.empty() ? nullptr : due_.extract(due_.begin()).mapped();
  }

  Time next_pick() const override {
    if (!due_.empty()) return Time::zero();
    return waiting_.empty() ? fauxnic::kNever : waiting_.begin()->second->due;
  }

  // As two heaps in hardware.
  Cost cost() const override {
    const uint64_t flows = waiting_.size() + due_.size();
    return {.cycles_per_decision = 4 * static_cast<uint32_t>(std::bit_width(flows)),
            .state_bytes = 24 * flows};
  }

 private:
  std::map<std::pair<Time, uint64_t>, ScheduledFlow*> waiting_;
  std::map<std::pair<uint64_t, uint64_t>, ScheduledFlow*> due_;
  uint64_t tickets_ = 0;
};

}  // namespace

FAUXNIC_PLUGIN(registry) { registry.Add<LeastServedFirst>("least-served-first"); }
