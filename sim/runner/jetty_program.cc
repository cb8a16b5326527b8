#include "sim/runner/jetty_program.h"

#include <utility>

#include "sim/model_trace/jetty_recorder.h"

namespace fauxnic {
namespace {

// A request's id has its number below this, which is enough for the longest flow.
constexpr int kSerialShift = 40;

}  // namespace

JettyProgram::JettyProgram(JettyProcess& process, const Role& role, std::optional<uint32_t> parent)
    : FlowProgram(process.nic_, role),
      process_(process),
      region_(nic(), RegionFor(role.spec, process.domain())),
      requests_(role.spec, process.depth(), region_.key(), role.salt),
      tributary_(process.jetty_, role.spec.priority) {
  process.Join(*this);
  if (process.recorder_) process.recorder_->Register(region_, parent);
}

JettyProgram::~JettyProgram() {
  process_.Leave(*this);
  while (receives_owed_ > 0) PostReceive();
  if (process_.recorder_) process_.recorder_->Deregister(region_);
}

std::optional<uint32_t> JettyProgram::process() const {
  return process_.recorder_ ? std::optional(process_.recorder_->process()) : std::nullopt;
}

void JettyProgram::ConnectTo(const JettyProgram& peer) {
  target_.route.destination = GidOf(peer.nic().host(), 0);
  target_.qp = peer.process_.jetty_.number();
  peer_serial_ = peer.serial();
  requests_.set_remote_key(peer.key());
}

// The scenario's loader has seen to it that the table has room.
void JettyProgram::Pace(const std::shared_ptr<Group>& group) {
  const std::optional<RateLimit>& limit = role().spec.limit;
  if (limit) tributary_.SetLimit(nic().rate_table().Share(*limit).value());
  if (group) tributary_.JoinGroup(group);
}

uint32_t JettyProgram::SerialIn(const Completion& completion) {
  return completion.receive ? completion.detail.immediate.value_or(0)
                            : completion.id >> kSerialShift;
}

bool JettyProgram::signals_all() const {
  return role().spec.signal_every.value_or(role().spec.batch) == 1;
}

void JettyProgram::Describe(uint64_t message, SendRequest& request) {
  requests_.Read(message, request);
  request.id = uint64_t{serial()} << kSerialShift | message;
  request.tributary = serial();
  request.datagram = target_;
  // Otherwise its completion would say nothing of the silent requests before it.
  request.completes_in_order = request.signalled && !signals_all();
  request.immediate.reset();
  if (request.operation == Operation::kSend) request.immediate = peer_serial_;
}

bool JettyProgram::Take(Time now, Completion completion) {
  if (completion.receive) {
    ++receives_owed_;
    OnLanding(completion.detail.length, now);
  } else {
    const uint64_t message = completion.id & ((uint64_t{1} << kSerialShift) - 1);
    completion.position = signals_all() ? ++sends_over_ : message + 1;
  }
  OnCompletion(completion);
  return TakeArming();
}

void JettyProgram::RingDoorbell(uint64_t produced, Time begun_at) {
  process_.Post({.program = this,
                 .next = std::exchange(rung_, produced),
                 .end = produced,
                 .begun_at = begun_at});
}

void JettyProgram::PostReceive() {
  --receives_owed_;
  process_.PostReceive();
}

}  // namespace fauxnic
