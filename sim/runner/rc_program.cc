#include "sim/runner/rc_program.h"

#include <algorithm>

#include "core/random.h"
#include "sim/model_trace/program_recorder.h"

namespace fauxnic {

RcProgram::RcProgram(Nic& nic, const Role& role)
    : FlowProgram(nic, role),
      region_(nic, RegionFor(role.spec, domain())),
      send_ring_(role.spec, nic.profile().limits.max_qp_wr, region_.key(), role.salt),
      receive_ring_(role.spec, ReceiveDepthFor(role.spec.depth, nic.profile()), region_.key(),
                    Mix(role.salt, 1)),
      completions_(
          nic, *this, [this] { OnInterrupt(); }, nullptr),
      receives_(domain(), receive_ring_, nullptr),
      qp_(nic, {.service = Service::kReliable,
                .domain = domain(),
                .send_ring = send_ring_,
                .send_completions = completions_,
                .receive_queue = receives_,
                .receive_queue_is_shared = false,
                .receive_completions = completions_,
                .on_event = [](AsyncEvent /*event*/) {}}) {}

// What the queue pair completes as it is destroyed, no program sees.
RcProgram::~RcProgram() { recorder_.reset(); }

void RcProgram::RecordTo(RunRecorder& run, std::optional<uint32_t> parent) {
  const FlowSpec& spec = role().spec;
  // A trace's queue takes memory, and a ping-pong needs little of its own.
  const ProgramRecorder::Objects objects = {
      .region = region_,
      .qp = qp_.id(),
      .name = role().is_source ? spec.name : "",
      .send_depth = std::min(SendDepth(), receive_ring_.depth()),
      .receive_depth = receive_ring_.depth(),
      .max_inline = static_cast<uint32_t>(std::min(spec.max_inline, spec.size))};
  recorder_ = std::make_unique<ProgramRecorder>(run, objects, parent);
}

std::optional<uint32_t> RcProgram::process() const {
  return recorder_ ? std::optional(recorder_->process()) : std::nullopt;
}

void RcProgram::ConnectTo(const RcProgram& peer, ConnectionSettings settings) {
  settings.route.source = GidOf(nic().host(), 0);
  settings.route.destination = GidOf(peer.nic().host(), 0);
  settings.remote_qp = peer.qp_.number();
  settings.remote_rights = kEveryRight;
  qp_.AnticipateWith(peer.qp_);
  send_ring_.set_remote_key(peer.region_.key());
  for (const QpState state : {QpState::kInit, QpState::kReadyToReceive, QpState::kReadyToSend}) {
    qp_.Modify(state, settings);
  }
  if (!recorder_) return;
  recorder_->Connect(settings);
  RecordReceives(nic().simulation().now(), receive_ring_.depth());
}

// The scenario's loader has seen to it that the table has room.
void RcProgram::Pace(const std::shared_ptr<Group>& group) {
  const std::optional<RateLimit>& limit = role().spec.limit;
  if (limit) qp_.SetLimit(nic().rate_table().Share(*limit).value());
  if (limit && recorder_) recorder_->Limit(*limit);
  if (group) qp_.JoinGroups(group, group);
}

bool RcProgram::Write(Time /*now*/, const Completion& completion) {
  OnCompletion(completion);
  return true;
}

void RcProgram::WillPost(Time time, uint64_t produced) {
  if (!recorder_) return;
  SendRequest request;
  while (recorder_->sends_posted() < produced) {
    send_ring_.Read(recorder_->sends_posted(), request);
    recorder_->Post(time, request, recorder_->sends_posted() + 1 < produced);
  }
}

void RcProgram::WillPostReceive(Time time) {
  if (recorder_) RecordReceives(time, 1);
}

// The ring is always kept full, but a trace gets only the receives that a message can take.
void RcProgram::RecordReceives(Time time, uint64_t count) {
  const FlowSpec& spec = role().spec;
  if (spec.operation != Operation::kSend || !spec.SendsFrom(!role().is_source)) return;
  ReceiveRequest request;
  for (; count > 0 && recorder_->receives_posted() != spec.count; --count) {
    receive_ring_.Read(recorder_->receives_posted(), request);
    recorder_->Post(time, request);
  }
}

// Its line waits for what the core has yet to post. Ahead of those, it would seem to be their
// cause.
void RcProgram::WillPoll(const Completion& completion) {
  if (recorder_) recorder_->Poll(Spend(Time::zero()), completion);
}

}  // namespace fauxnic
