#include "sim/trace_views/request_life.h"

#include <algorithm>

#include <absl/strings/str_cat.h>

namespace fauxnic {

using trace::ModelEvent;

std::string QueueIdentity::Label() const {
  return absl::StrCat("QP 0x", absl::Hex(qpn), " on ", address,
                      name.empty() ? "" : absl::StrCat(", \"", name, "\""));
}

RequestLife::RequestLife(const trace::Record& post)
    : line_(post.line),
      process_(post.process),
      opcode_(post.As<trace::PostSend>()->opcode),
      wr_id_(post.As<trace::PostSend>()->wr_id),
      bytes_(trace::LengthOf(post.As<trace::PostSend>()->segments)),
      last_seen_at_(post.time) {
  times_.fill(kNever);
  Pass(Milestone::kPosted, post.time);
}

std::optional<Time> RequestLife::TimeOf(Milestone milestone) const {
  const Time time = times_[static_cast<size_t>(milestone)];
  return time == kNever ? std::nullopt : std::optional(time);
}

std::string RequestLife::StatusName() const {
  if (retirement_) return trace::kStatuses.Spell(retirement_->status);
  return poll_ ? trace::kStatuses.Spell(poll_->status) : "";
}

void RequestLife::Add(Time time, const ModelEvent& event) {
  const Step step = {.time = time, .event = event};
  if (event.event == ModelEvent::kResent) ++troubles_.resends;
  if (event.event == ModelEvent::kDropped) ++troubles_.drops;
  if (event.event == ModelEvent::kAnswered && step.is_nak()) ++troubles_.naks;
  if (event.event == ModelEvent::kRetired) retirement_ = event;
  last_seen_at_ = std::max(last_seen_at_, time + event.takes);
  NoteMilestones(step);
  Keep(step);
}

void RequestLife::Add(const Poll& poll) {
  poll_ = poll;
  last_seen_at_ = std::max(last_seen_at_, poll.time);
  Pass(Milestone::kPolled, poll.time);
  // A file rounds a retirement's time and its length apart, so their sum can be too late.
  if (TimeOf(Milestone::kVisible) > poll.time) Pass(Milestone::kVisible, poll.time);
}

// Of the attempts, it is the latest before the answer that counts.
void RequestLife::NoteMilestones(const Step& step) {
  const Time end = step.time + step.event.takes;
  const bool answered = TimeOf(Milestone::kAnswered).has_value();
  switch (step.event.event) {
    case ModelEvent::kDoorbell:
      Pass(Milestone::kDoorbell, step.time);
      Pass(Milestone::kFetched, end);
      break;
    case ModelEvent::kSent:
      if (!TimeOf(Milestone::kFirstSent)) Pass(Milestone::kFirstSent, step.time);
      if (step.event.packet != uint32_t{ModelEvent::kFirst}) Pass(Milestone::kLastSent, end);
      break;
    case ModelEvent::kArrived:
      if (!answered) Pass(Milestone::kArrived, step.time);
      break;
    case ModelEvent::kReplied:
      if (!answered && !step.is_nak()) Pass(Milestone::kReplied, end);
      break;
    case ModelEvent::kAnswered:
      if (!answered && !step.is_nak()) Pass(Milestone::kAnswered, step.time);
      break;
    case ModelEvent::kRetired:
      Pass(Milestone::kRetired, step.time);
      Pass(Milestone::kVisible, end);
      break;
    default: break;
  }
}

// It keeps the earliest and the latest.
void RequestLife::Keep(const Step& step) {
  constexpr ptrdiff_t kMostSteps = 1024;
  constexpr ptrdiff_t kOmittedAtOnce = kMostSteps / 4;
  if (steps_.size() == kMostSteps) {
    const auto gap = steps_.begin() + (kMostSteps / 2);
    gap[kOmittedAtOnce].omitted_before = gap->omitted_before + kOmittedAtOnce;
    steps_.erase(gap, gap + kOmittedAtOnce);
  }
  steps_.push_back(step);
}

}  // namespace fauxnic
