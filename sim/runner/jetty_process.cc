#include "sim/runner/jetty_process.h"

#include <algorithm>
#include <utility>

#include "nic_model/jetty/switchboard.h"
#include "sim/model_trace/jetty_recorder.h"
#include "sim/runner/jetty_program.h"

namespace fauxnic {
namespace {

JfsSettings SettingsFor(Time timeout) {
  JfsSettings settings;
  // One flow's slow request mustn't hold up the completions of the others.
  settings.completes_in_order = false;
  settings.timeout = timeout;
  settings.marks = false;
  return settings;
}

}  // namespace

void JettyProcess::Reception::Add(const FlowSpec& flow) {
  messages.size = std::max(messages.size, flow.size);
  messages.working_set = std::max(messages.working_set, flow.working_set);
  messages.page_size = std::max(messages.page_size, flow.page_size);
  at_once += flow.depth;
}

// The loader has seen to it that a host has far fewer processes than numbers.
JettyProcess::JettyProcess(Nic& nic, const Reception& reception, Time timeout, uint64_t salt)
    : nic_(nic),
      reception_(reception),
      salt_(salt),
      room_(nic.simulation().events, [this] { FillRing(); }),
      buffers_(nic, RegionFor(reception.messages, domain())),
      receive_ring_(reception_.messages, ReceiveDepthFor(reception.at_once, nic.profile()),
                    buffers_.key(), salt),
      completions_(
          nic, *this, [this] { Interrupt(); }, [](AsyncEvent /*event*/) {}),
      receives_(domain(), receive_ring_, nullptr),
      jfr_(nic, receives_, {}),
      jetty_(nic,
             {.number = nic.switchboard().FreeNumber().value_or(0),
              .service = "jetty",
              .domain = domain(),
              .ring = *this,
              .completions = completions_,
              .on_event = [](AsyncEvent /*event*/) {}},
             SettingsFor(timeout), jfr_, completions_) {}

// What the jetty completes as it is destroyed, no program sees.
JettyProcess::~JettyProcess() { recorder_.reset(); }

void JettyProcess::RecordTo(RunRecorder& run) {
  recorder_ = std::make_unique<JettyRecorder>(
      run, JettyRecorder::Objects{.buffers = buffers_,
                                  .jetty = jetty_,
                                  .min_rnr_timer = jfr_.settings().min_rnr_timer,
                                  .send_depth = depth(),
                                  .receive_depth = receive_ring_.depth()});
  if (reception_.at_once == 0) return;
  ReceiveRequest request;
  for (uint64_t position = 0; position < receive_ring_.depth(); ++position) {
    receive_ring_.Read(position, request);
    recorder_->Post(request);
  }
}

void JettyProcess::Join(JettyProgram& program) {
  by_serial_[program.serial()] = by_key_[program.key()] = &program;
}

void JettyProcess::Leave(JettyProgram& program) {
  by_serial_.erase(program.serial());
  by_key_.erase(program.key());
  std::erase(to_wake_, &program);
  if (program.finished()) return;
  backlog_.EraseIf([&](const Batch& batch) { return batch.program == &program; });
}

void JettyProcess::Post(const Batch& batch) {
  backlog_.Push(batch);
  FillRing();
}

void JettyProcess::FillRing() {
  while (!backlog_.empty() && produced_ - freed_ < depth()) {
    const Batch& batch = backlog_.front();
    produced_ += std::min(batch.end - batch.next, depth() - (produced_ - freed_));
    jetty_.RingDoorbell(produced_, batch.begun_at);
    if (batch.next == batch.end) backlog_.DropFront();
  }
}

// The NIC reads each entry at its doorbell.
void JettyProcess::Read(uint64_t position, SendRequest& request) {
  Batch& batch = backlog_.front();
  batch.program->Describe(batch.next++, request);
  // Only a completion frees slots, and a full ring could hold none but silent requests.
  if (!request.signalled && position + 1 - freed_ == depth()) {
    request.signalled = request.completes_in_order = true;
  }
  if (recorder_) recorder_->Post(request, position + 1 < produced_);
}

void JettyProcess::PostReceive() {
  if (recorder_) {
    ReceiveRequest request;
    receive_ring_.Read(receive_ring_.produced(), request);
    recorder_->Post(request);
  }
  receive_ring_.PostOne();
}

JettyProgram* JettyProcess::OwnerOf(const Completion& completion) const {
  const auto found = by_serial_.find(JettyProgram::SerialIn(completion));
  return found != by_serial_.end() ? found->second : nullptr;
}

bool JettyProcess::Write(Time now, const Completion& completion) {
  JettyProgram* const program = OwnerOf(completion);
  // What a failed flow leaves is flushed by its end, for which a trace has no word.
  if (recorder_ && (program != nullptr || completion.receive)) recorder_->Poll(completion);
  if (!completion.receive) {
    freed_ = completion.freed;
    if (!backlog_.empty()) room_.SetNoLaterThan(now);
  }
  if (program == nullptr) {
    if (completion.receive) PostReceive();
  } else if (program->Take(now, completion)) {
    to_wake_.push_back(program);
    awaited_ = true;
  }
  return true;
}

void JettyProcess::Interrupt() {
  for (JettyProgram* const program : std::exchange(to_wake_, {})) program->OnInterrupt();
}

void JettyProcess::OnStore(uint32_t key, uint32_t length, Time time) {
  const auto found = by_key_.find(key);
  if (found != by_key_.end()) found->second->OnLanding(length, time);
}

}  // namespace fauxnic
