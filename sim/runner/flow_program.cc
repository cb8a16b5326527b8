#include "sim/runner/flow_program.h"

#include <algorithm>
#include <utility>

#include "core/random.h"
#include "sim/model_trace/program_recorder.h"

namespace fauxnic {
namespace {

constexpr AccessRights kEveryRight = {0xf};

uint32_t ReceiveDepthFor(const FlowSpec& spec, const Profile& profile) {
  constexpr uint32_t kUsual = 512;
  return std::min(std::max(kUsual, 2 * spec.depth), profile.limits.max_qp_wr);
}

}  // namespace

std::optional<uint64_t> TotalBytesOf(const FlowSpec& spec) {
  uint64_t bytes = 0;
  if (!spec.count || __builtin_mul_overflow(*spec.count, spec.size, &bytes)) return std::nullopt;
  return bytes - spec.size + spec.last_size.value_or(spec.size);
}

FlowProgram::FlowProgram(Nic& nic, const Role& role)
    : role_(role),
      nic_(nic),
      bytes_to_land_(role.is_source == Fetches(role.spec.operation)
                         ? TotalBytesOf(role.spec).value_or(UINT64_MAX)
                         : UINT64_MAX),
      watches_memory_(role.spec.pattern == Pattern::kPingPong &&
                      role.spec.operation == Operation::kWrite),
      armed_(role.spec.waiting == Waiting::kInterrupt),
      actions_(nic.simulation().events, [this](const Action& action) { Perform(action); }),
      region_(nic, {.domain = &domain_,
                    .address = kFlowMemoryAddress,
                    .iova = kFlowMemoryAddress,
                    .length = role.spec.working_set,
                    .rights = kEveryRight,
                    .page_size = role.spec.page_size}),
      send_ring_(role.spec, nic.profile().limits.max_qp_wr, region_.key(), role.salt),
      receive_ring_(role.spec, ReceiveDepthFor(role.spec, nic.profile()), region_.key(),
                    Mix(role.salt, 1)),
      completions_(
          nic, *this,
          [this] { actions_.Push(Spend(nic_.profile().host.wakeup), {.kind = Action::kWake}); },
          nullptr),
      receives_(domain_, receive_ring_, nullptr),
      qp_(nic, {.service = Service::kReliable,
                .domain = domain_,
                .send_ring = send_ring_,
                .send_completions = completions_,
                .receive_queue = receives_,
                .receive_queue_is_shared = false,
                .receive_completions = completions_,
                .on_event = [](AsyncEvent /*event*/) {}}) {}

// What the queue pair completes as it is destroyed, no program sees.
FlowProgram::~FlowProgram() { recorder_.reset(); }

void FlowProgram::RecordTo(RunRecorder& run, std::optional<uint32_t> parent) {
  const FlowSpec& spec = role_.spec;
  // A trace's queue takes memory, and a ping-pong needs little of its own.
  const ProgramRecorder::Objects objects = {
      .region = region_,
      .qp = qp_.id(),
      .name = role_.is_source ? spec.name : "",
      .send_depth = std::min(SendDepth(), receive_ring_.depth()),
      .receive_depth = receive_ring_.depth(),
      .max_inline = static_cast<uint32_t>(std::min(spec.max_inline, spec.size))};
  recorder_ = std::make_unique<ProgramRecorder>(run, objects, parent);
}

std::optional<uint32_t> FlowProgram::process() const {
  return recorder_ ? std::optional(recorder_->process()) : std::nullopt;
}

void FlowProgram::ConnectTo(const FlowProgram& peer, ConnectionSettings settings) {
  settings.route.source = GidOf(nic_.host(), 0);
  settings.route.destination = GidOf(peer.nic_.host(), 0);
  settings.remote_qp = peer.qp_.number();
  settings.remote_rights = kEveryRight;
  qp_.AnticipateWith(peer.qp_);
  send_ring_.set_remote_key(peer.region_.key());
  for (const QpState state : {QpState::kInit, QpState::kReadyToReceive, QpState::kReadyToSend}) {
    qp_.Modify(state, settings);
  }
  if (!recorder_) return;
  recorder_->Connect(settings);
  RecordReceives(nic_.simulation().now(), receive_ring_.depth());
}

// The scenario's loader has seen to it that the table has room.
void FlowProgram::Pace(const std::shared_ptr<Group>& group) {
  if (role_.spec.limit) qp_.SetLimit(nic_.rate_table().Share(*role_.spec.limit).value());
  if (role_.spec.limit && recorder_) recorder_->Limit(*role_.spec.limit);
  if (group) qp_.JoinGroups(group, group);
}

Time FlowProgram::Prepare() {
  return role_.spec.registers ? Spend(region_.registration_time()) : nic_.simulation().now();
}

// Returns when the core will have done it.
Time FlowProgram::Spend(Time work) {
  Server& core = role_.shared_core != nullptr ? *role_.shared_core : own_core_;
  return core.Serve(nic_.simulation().now(), work);
}

void FlowProgram::Perform(const Action& action) {
  switch (action.kind) {
    case Action::kPost: Post(); break;
    case Action::kRingDoorbell: qp_.RingSendDoorbell(action.produced, action.begun_at); break;
    case Action::kPostReceive: receive_ring_.PostOne(); break;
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
  return role_.spec.pattern == Pattern::kStream ? role_.spec.depth : send_ring_.depth();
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
    if (recorder_) RecordSends(rung_at);
    actions_.Push(
        rung_at, {.kind = Action::kRingDoorbell, .produced = posted_, .begun_at = round_begun_at_});
  }
}

bool FlowProgram::Write(Time /*now*/, const Completion& completion) {
  if (recorder_ && unpolled_.empty()) RecordPoll(completion);
  if (role_.spec.waiting == Waiting::kPoll) {
    Poll(completion);
  } else {
    unpolled_.push_back(completion);
  }
  return true;
}

// The completion that woke it is already in the trace, so that a replay pays for waking too.
void FlowProgram::Wake() {
  const std::vector<Completion> completions = std::exchange(unpolled_, {});
  for (const Completion& completion : completions) {
    if (recorder_ && &completion != completions.data()) RecordPoll(completion);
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
    if (recorder_) RecordReceives(reposted_at, 1);
    if (role_.spec.pattern == Pattern::kPingPong) OnMessageSeen(reposted_at);
  } else {
    completed_ = completion.position;
    GoOn(polled_at);
  }
}

// A write makes no completion at its target, so a ping-pong watches for each message's last byte.
void FlowProgram::OnStore(uint32_t /*key*/, uint32_t length, Time time) {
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

void FlowProgram::RecordSends(Time time) {
  SendRequest request;
  while (recorder_->sends_posted() < posted_) {
    send_ring_.Read(recorder_->sends_posted(), request);
    recorder_->Post(time, request, recorder_->sends_posted() + 1 < posted_);
  }
}

// The ring is always kept full, but a trace gets only the receives that a message can take.
void FlowProgram::RecordReceives(Time time, uint64_t count) {
  const FlowSpec& spec = role_.spec;
  if (spec.operation != Operation::kSend || !spec.SendsFrom(!role_.is_source)) return;
  ReceiveRequest request;
  for (; count > 0 && recorder_->receives_posted() != spec.count; --count) {
    receive_ring_.Read(recorder_->receives_posted(), request);
    recorder_->Post(time, request);
  }
}

// Its line waits for what the core has yet to post. Ahead of those, it would seem to be their
// cause.
void FlowProgram::RecordPoll(const Completion& completion) {
  recorder_->Poll(Spend(Time::zero()), completion);
}

}  // namespace fauxnic
