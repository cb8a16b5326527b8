#include "sim/runner/flow_program.h"

#include <algorithm>
#include <utility>

namespace fauxnic {

std::optional<uint64_t> TotalBytesOf(const FlowSpec& spec) {
  uint64_t bytes = 0;
  if (!spec.count || __builtin_mul_overflow(*spec.count, spec.size, &bytes)) return std::nullopt;
  return bytes - spec.size + spec.last_size.value_or(spec.size);
}

FlowProgram::FlowProgram(Nic& nic, const Role& role)
    : bytes_to_land_(role.is_source == Fetches(role.spec.operation)
                         ? TotalBytesOf(role.spec).value_or(UINT64_MAX)
                         : UINT64_MAX),
      watches_memory_(role.spec.pattern == Pattern::kPingPong &&
                      role.spec.operation == Operation::kWrite),
      role_(role),
      nic_(nic),
      armed_(role.spec.waiting == Waiting::kInterrupt),
      actions_(nic.simulation().events, [this](const Action& action) { Perform(action); }) {}

Time FlowProgram::Register(const MemoryRegion& region) {
  return role_.spec.registers ? Spend(region.registration_time()) : nic_.simulation().now();
}

Time FlowProgram::Spend(Time work) {
  Server& core = role_.shared_core != nullptr ? *role_.shared_core : own_core_;
  return core.Serve(nic_.simulation().now(), work);
}

void FlowProgram::Perform(const Action& action) {
  switch (action.kind) {
    case Action::kPost: Post(); break;
    case Action::kRingDoorbell: RingDoorbell(action.produced, action.begun_at); break;
    case Action::kPostReceive: PostReceive(); break;
    case Action::kSeeMessage: OnMessageSeen(Spend(nic_.profile().host.poll)); break;
    case Action::kWake: Wake(); break;
  }
}

// In all, by now.
uint64_t FlowProgram::MessagesAllowed() const {
  const FlowSpec& spec = role_.spec;
  const uint64_t all = spec.count.value_or(UINT64_MAX);
  if (spec.pattern == Pattern::kStream) return role_.is_source ? all : 0;
  return std::min(all, role_.is_source ? seen_ + 1 : seen_);
}

// A ping-pong's answer can come before the completion of its question.
uint32_t FlowProgram::SendDepth() const {
  return role_.spec.pattern == Pattern::kStream ? role_.spec.depth
                                                : nic_.profile().limits.max_qp_wr;
}

void FlowProgram::Post() {
  const FlowSpec& spec = role_.spec;
  const Profile::Host& costs = nic_.profile().host;
  const uint32_t depth = SendDepth();
  while (true) {
    const uint32_t batch = std::min<uint64_t>(spec.batch, MessagesAllowed() - posted_);
    if (batch == 0 || posted_ + batch - completed_ > depth) return;
    posted_ += batch;
    const Time work = costs.doorbell + (batch * costs.post);
    const Time rung_at = Spend(work);
    round_begun_at_ = rung_at - work;
    WillPost(rung_at, posted_);
    actions_.Push(
        rung_at, {.kind = Action::kRingDoorbell, .produced = posted_, .begun_at = round_begun_at_});
  }
}

void FlowProgram::OnCompletion(const Completion& completion) {
  if (unpolled_.empty()) WillPoll(completion);
  if (role_.spec.waiting == Waiting::kPoll) {
    Poll(completion);
  } else {
    unpolled_.push_back(completion);
  }
}

void FlowProgram::OnInterrupt() {
  actions_.Push(Spend(nic_.profile().host.wakeup), {.kind = Action::kWake});
}

// The completion that woke it is already in the trace, so that a replay pays for waking too.
void FlowProgram::Wake() {
  const std::vector<Completion> completions = std::exchange(unpolled_, {});
  for (const Completion& completion : completions) {
    if (&completion != completions.data()) WillPoll(completion);
    Poll(completion);
  }
  armed_ = true;
}

void FlowProgram::Poll(const Completion& completion) {
  if (ended_) return;
  const Profile::Host& costs = nic_.profile().host;
  const Time polled_at = Spend(costs.poll);
  if (completion.detail.status != WorkStatus::kSuccess) {
    ended_ = true;
    role_.listener.OnProgramEnds(polled_at, true);
  } else if (completion.receive) {
    const Time reposted_at = Spend(costs.post);
    actions_.Push(reposted_at, {.kind = Action::kPostReceive});
    WillPostReceive(reposted_at);
    if (role_.spec.pattern == Pattern::kPingPong) OnMessageSeen(reposted_at);
  } else {
    completed_ = completion.position;
    GoOn(polled_at);
  }
}

// A write makes no completion at its target, so a ping-pong watches for each message's last byte.
void FlowProgram::OnLanding(uint64_t length, Time time) {
  if (length == 0) return;
  bytes_landed_ += length;
  if (bytes_landed_ == bytes_to_land_) role_.listener.OnLastByteLands(*this, time);
  if (watches_memory_ && bytes_landed_ % role_.spec.size == 0) {
    actions_.Push(time, {.kind = Action::kSeeMessage});
  }
}

void FlowProgram::OnMessageSeen(Time time) {
  ++seen_;
  if (role_.is_source) role_.listener.OnRoundTrip(time - round_begun_at_);
  GoOn(time);
}

void FlowProgram::GoOn(Time time) {
  Post();
  if (finished() && !std::exchange(ended_, true)) role_.listener.OnProgramEnds(time, false);
}

bool FlowProgram::finished() const {
  const FlowSpec& spec = role_.spec;
  if (spec.pattern == Pattern::kPingPong) return completed_ == spec.count && seen_ == spec.count;
  return !role_.is_source || completed_ == spec.count;
}

}  // namespace fauxnic
