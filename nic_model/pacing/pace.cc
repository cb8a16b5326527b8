#include "nic_model/pacing/pace.h"

#include <algorithm>
#include <utility>

namespace fauxnic {

void Pace::UpdateRate() {
  latest_rate_.reset();
  if (entry_ != nullptr) latest_rate_ = limit_.rate;
  if (congestion_ == nullptr) return;
  const std::optional<Rate> allowed = congestion_->control().allowance().rate;
  if (allowed && (entry_ == nullptr || *allowed <= limit_.rate)) {
    latest_rate_ = std::max(*allowed, kLowestLimit);
  }
}

void Pace::SetLimit(Time now, RateTable::Reference entry, Time catch_up) {
  catch_up_ = catch_up;
  entry_ = std::move(entry);
  limit_ = entry_ != nullptr ? entry_->limit : RateLimit{};
  const std::optional<Rate> before = latest_rate_;
  UpdateRate();
  if (!before || due_ <= now) return;
  const Time gap = latest_rate_ ? latest_rate_->TimeFor(latest_size_) : Time::zero();
  const Time due = std::max(now, due_ - before->TimeFor(latest_size_) + gap);
  excused_ += due - std::exchange(due_, due);
}

void Pace::Describe(ScheduledFlow& flow) const {
  flow.due = std::max(due_, woken_at_);
  flow.rate.reset();
  if (latest_rate_) flow.rate = *latest_rate_;
  flow.burst = limit_.burst;
}

void Pace::OnWake(Time now) {
  if (due_ < now) woken_at_ = now;
}

void Pace::Charge(Time now, uint32_t wire_size, ScheduledFlow& flow, const Scheduler& scheduler,
                  std::optional<event::Pacing>& pacing) {
  if (congestion_ != nullptr) congestion_->control().OnSent(now, wire_size);
  UpdateRate();
  latest_size_ = wire_size;
  if (!latest_rate_) {
    flow.rate.reset();
    due_ = woken_at_ = now;
    return;
  }
  const Rate rate = *latest_rate_;
  flow.rate = rate;

  // Congestion control would not want a burst after a pause.
  if (rate != limit_.rate) {
    flow.catch_up = {};
  } else {
    flow.catch_up =
        limit_.burst != 0 ? CreditFor(limit_.burst, rate, flow.largest_packet) : catch_up_;
  }
  const Scheduler::Leeway leeway = scheduler.LeewayOf(flow);
  const Time after_idling = std::max(due_, woken_at_ - leeway.after_idling);
  pacing = {.rate = rate,
            .due = std::max(due_, woken_at_),
            .excused = std::exchange(excused_, {}) + after_idling - due_};
  due_ = std::max(after_idling, now - leeway.after_waiting) + rate.TimeFor(wire_size);
}

}  // namespace fauxnic
