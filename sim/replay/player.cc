#include "sim/replay/player.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include "core/status_macros.h"
#include "sim/replay/qp_attributes.h"
#include "traces/writer.h"

namespace fauxnic::replay {
namespace {

// Seven RNR retries at the longest timer take 4.6 s.
constexpr Time kLeastPatience = 5s;

Time PatienceFor(const Survey& survey, const Options& options) {
  Time silence = survey.longest_silence;
  const auto allow_for = [&](Rate limit) {
    if (limit != Rate()) silence = std::max(silence, limit.TimeFor(2 * kMaxPayload));
  };
  allow_for(options.limit.value_or(Rate()));
  for (const auto& [name, limit] : options.limits) allow_for(limit);
  return kLeastPatience + silence;
}

bool TimedOut(const trace::Completion& line, const trace::Object& qp) {
  return (qp.is_jetty() ? JettyStatusOf(line) : line.status) == IBV_WC_RETRY_EXC_ERR;
}

bool Await(bool condition, Waiters& waiters, Thread& thread) {
  if (!condition && std::ranges::count(waiters, &thread) == 0) waiters.push_back(&thread);
  return condition;
}

bool AwaitsProgress(const Step& step, const ProgressPtr& queue) {
  return (step.landing && step.landing->queue == queue) ||
         (step.details &&
          std::ranges::count(step.details->retirements, queue, &Retirement::queue) > 0);
}

void StopAwaiting(Step& step, const ProgressPtr& queue) {
  if (step.landing && step.landing->queue == queue) step.landing.reset();
  if (!step.details) return;
  std::erase_if(step.details->retirements,
                [&](const Retirement& one) { return one.queue == queue; });
}

}  // namespace

Player::Player(const Survey& survey, const Options& options, EventQueue& events, Target& target)
    : survey_(survey),
      options_(options),
      events_(events),
      target_(target),
      costs_(target.costs()),
      offset_(options.start ? *options.start - survey.first_time : Time::zero()),
      awaited_lines_(survey.first_lines),
      reading_(events, [this] { script_ ? Read() : Open(); }),
      lending_(events, [this] { LendToDrained(); }),
      watch_(events, [this] { Watch(); }) {
  target.set_listener(*this);
  reading_.Set(events.now());
  watch_.Set(events.now() + PatienceFor(survey, options));
}

Player::~Player() { Abandon(); }

void Player::Abandon() {
  if (!ended()) ended_at_ = events_.now();
  for (const auto& [serial, node] : std::views::reverse(made_)) node->resource.reset();
  made_.clear();
  shared_queues_.clear();
}

double Player::FractionDone() const {
  return ended() ? 1 : static_cast<double>(last_line_) / static_cast<double>(survey_.lines + 1);
}

Thread& Player::ThreadOf(const trace::Record& record) {
  const ThreadId id = {record.process, record.thread};
  if (const auto found = threads_.find(id); found != threads_.end()) return found->second;
  return threads_.try_emplace(id, events_, std::bind_front(&Player::Resume, this)).first->second;
}

void Player::Open() {
  absl::StatusOr<std::unique_ptr<Script>> opened = Script::Open(survey_.file, survey_.foresight);
  if (!opened.ok()) return Fail(opened.status());
  script_ = *std::move(opened);
  planner_ = std::make_unique<Planner>(script_->census(), survey_.foresight);
  Read();
}

void Player::Read() {
  while (!ended() && !read_all_ && WantsALine()) read_all_ = !ReadOne();
  EndIfFinished();
}

// Reading no further than some thread needs keeps the steps in the processor's caches.
bool Player::WantsALine() const {
  if (unperformed_ == 0 || (hungry_ > 0 && unperformed_ < kWindow)) return true;
  return !awaited_lines_.empty() && *awaited_lines_.begin() - line_read_ + unperformed_ <= kWindow;
}

bool Player::ReadOne() {
  std::list<Step> fresh(1);
  trace::Record& record = fresh.front().record;
  const absl::StatusOr<bool> more = script_->Next(record, meaning_);
  if (!more.ok()) Fail(more.status());
  // A recording may still be growing.
  if (!more.value_or(false) || record.line > survey_.lines) return false;
  line_read_ = record.line;
  if (!IsSynthesised(record) && !awaited_lines_.empty() && *awaited_lines_.begin() <= line_read_) {
    awaited_lines_.erase(awaited_lines_.begin());
  }

  Thread& thread = ThreadOf(record);
  if (thread.steps.empty() && &thread != running_) thread.timer.SetNoLaterThan(events_.now());
  if (std::exchange(thread.hungry, false)) --hungry_;
  thread.steps.splice(thread.steps.end(), fresh);
  planner_->Plan(meaning_, thread, thread.steps.back());
  ++unperformed_;
  return true;
}

void Player::Starve(Thread& thread, uint64_t after_line) {
  const auto pause = survey_.pauses.find(after_line);
  thread.hungry = pause == survey_.pauses.end();
  if (thread.hungry) {
    ++hungry_;
  } else if (pause->second != 0) {
    awaited_lines_.insert(pause->second);
  }
}

void Player::Fail(const absl::Status& status) {
  divergence_ = {line_read_,
                 absl::StrCat("the trace changed during its replay: ", status.message())};
  End();
}

void Player::Resume(Thread& thread) {
  thread.thinking = false;
  running_ = &thread;
  while (!ended() && !thread.steps.empty()) {
    Step& step = thread.steps.front();
    if (!step.continues) Ring(thread);
    const MarkPtr mark = step.mark;
    const uint64_t line = step.record.line;
    const bool recorded = !IsSynthesised(step.record);
    if (!Attempt(thread, step)) break;
    mark->done_at = events_.now();
    Wake(mark->waiters);
    thread.steps.pop_front();
    thread.excused = false;
    last_line_ = std::max(last_line_, line);
    ++activity_;
    --unperformed_;
    if (thread.steps.empty() && recorded) Starve(thread, line);
    Read();
  }
  running_ = nullptr;
  if (!thread.thinking && !ended()) Ring(thread);
  EndIfFinished();
}

// Returns whether it was performed.
bool Player::Attempt(Thread& thread, Step& step) {
  if (step.start == kNever) {
    if (!CausesHaveHappened(thread, step)) return false;
    step.start = StartOf(step);
  }
  if (step.start > events_.now()) {
    thread.thinking = true;
    thread.timer.Set(step.start);
    return false;
  }
  if (step.record.As<trace::Completion>() != nullptr) return Poll(thread, step) && !ended();
  if (const absl::Status status = Perform(thread, step); !status.ok()) {
    Diverge(step, absl::StrCat("the call now fails: ", status.message()), nullptr);
  }
  return !ended();
}

// Returns whether its completion has come.
bool Player::Poll(Thread& thread, const Step& step) {
  const Matcher::Verdict verdict = matcher_.Take(step);
  const Resource* const cq = step.helper ? step.helper->resource.get() : nullptr;
  SharedQueue* const shared = step.receive ? SharedQueueOf(*step.subject, cq) : nullptr;
  if (!Await(verdict.has_come, step.subject->waiters, thread)) {
    if (shared == nullptr) return false;
    Await(false, shared->waiters, thread);
    if (const absl::Status status = Lend(*shared); !status.ok()) {
      Diverge(step, absl::StrCat("its receive can't be posted: ", status.message()), nullptr);
    }
    return false;
  }
  if (shared != nullptr) --shared->unpolled;
  if (verdict.difference) {
    Diverge(step, verdict.difference->how, &verdict.difference->replayed);
  } else if (on_step) {
    on_step(step);
  }
  return true;
}

Player::SharedQueue* Player::SharedQueueOf(const Node& qp, const Resource* cq) {
  std::optional<uint64_t> serial;
  if (qp.object->srq) {
    serial = qp.object->srq->serial;
  } else if (qp.object->type == IBV_QPT_XRC_RECV && srqs_by_cq_.contains(cq)) {
    serial = srqs_by_cq_[cq];
  }
  return FindSharedQueue(serial);
}

Player::SharedQueue* Player::FindSharedQueue(std::optional<uint64_t> serial) {
  const auto found = serial ? shared_queues_.find(*serial) : shared_queues_.end();
  return found == shared_queues_.end() ? nullptr : &found->second;
}

// It never holds more than the trace says that it did.
absl::Status Player::Lend(SharedQueue& queue) {
  if (queue.unused > 0) return absl::OkStatus();
  for (; queue.unused < queue.unpolled; ++queue.unused, ++queue.lent) {
    FAUXNIC_RETURN_IF_ERROR(target_.PostReceive(queue.latest));
  }
  return absl::OkStatus();
}

// If that fails, the line that waits will diverge.
void Player::LendToDrained() {
  SharedQueue* const queue = FindSharedQueue(drained_srq_);
  if (queue != nullptr && !ended()) Lend(*queue).IgnoreError();
}

bool Player::CausesHaveHappened(Thread& thread, const Step& step) const {
  for (const MarkPtr& mark : step.after) {
    if (!Await(mark->done(), mark->waiters, thread)) return false;
  }
  if (thread.excused) return true;
  const auto retired = [&](Progress& queue, uint64_t count) {
    return Await(queue.retired >= count, queue.waiters, thread);
  };
  if (step.landing) {
    const auto& [queue, writes, requests] = *step.landing;
    if (queue->writes_landed < writes && !retired(*queue, requests)) return false;
  }
  // The requests before it did get through.
  if (Severs(step) && !retired(*step.subject->progress, step.failure->request)) return false;
  return !step.details ||
         std::ranges::all_of(step.details->retirements,
                             [&](const Retirement& one) { return retired(*one.queue, one.count); });
}

Time Player::StartOf(const Step& step) const {
  const trace::Record& record = step.record;
  const bool completion = record.As<trace::Completion>() != nullptr;
  if (options_.timing == Timing::kRecorded) {
    const bool prompt =
        completion || (IsSynthesised(record) && record.As<trace::PostSend>() == nullptr);
    return prompt ? Time::zero() : record.time + offset_;
  }
  Time cost = completion ? costs_.poll : Time::zero();
  if (record.As<trace::PostRecv>() != nullptr || record.As<trace::PostSend>() != nullptr)
    cost = costs_.post;
  if (record.As<trace::PostSend>() != nullptr && !step.continues) cost += costs_.doorbell;
  const bool asap = options_.timing == Timing::kAsap;
  Time since = step.anchor ? step.anchor->done_at : (asap ? options_.start.value_or(0s) : offset_);
  if (!step.landing) return since + (asap ? cost : step.think);
  since = std::max(since, step.landing->queue->last_landed_at + costs_.poll);
  return since + (asap ? cost : std::max(cost, step.think));
}

absl::Status Player::Perform(Thread& thread, Step& step) {
  if (on_step) on_step(step);
  if (step.record.As<trace::PostSend>() != nullptr) return PostSend(thread, step);
  if (step.record.As<trace::PostRecv>() != nullptr) return PostReceive(step);
  FAUXNIC_RETURN_IF_ERROR(Call(step));
  return IsSynthesised(step.record) ? absl::OkStatus() : Release(step.record.line, step.subject);
}

absl::Status Player::PostReceive(Step& step) {
  const trace::Object& subject = *step.subject->object;
  if (subject.kind != trace::Kind::kSrq) return target_.PostReceive(step);
  SharedQueue& queue = shared_queues_[subject.serial];
  if (queue.lent > 0) {
    --queue.lent;
  } else {
    FAUXNIC_RETURN_IF_ERROR(target_.PostReceive(step));
    ++queue.unused;
  }
  ++queue.unpolled;
  queue.latest = std::move(step);
  return absl::OkStatus();
}

// A request that reached its peer, and was then flushed or timed out, must have lost its answer.
bool Player::Severs(const Step& step) const {
  if (!step.fails || step.subject->object->is_jetty()) return false;
  const Failure& failure = *step.failure;
  const bool timed_out = failure.status == IBV_WC_RETRY_EXC_ERR;
  const bool torn_down =
      failure.teardown_line != 0 && (timed_out || failure.status == IBV_WC_WR_FLUSH_ERR);
  return (timed_out && options_.errors == Errors::kInject) || (torn_down && failure.delivered);
}

absl::Status Player::PostSend(Thread& thread, Step& step) {
  if (step.held_until != 0) {
    held_.emplace(step.held_until, std::move(step));
    return absl::OkStatus();
  }
  if (Severs(step)) target_.Sever(*step.subject, step.failure->delivered);
  const Failure* const failure = step.failure;
  if (failure != nullptr && !failure->delivered && step.record.line < failure->teardown_line &&
      (step.fails || held_.contains(failure->teardown_line))) {
    held_.emplace(failure->teardown_line, std::move(step));
    return absl::OkStatus();
  }
  if (failure != nullptr) FAUXNIC_RETURN_IF_ERROR(Release(failure->teardown_line));
  thread.unrung = step.subject;
  return target_.PostSend(step);
}

// `subject` is that of the line, if it has just been performed.
absl::Status Player::Release(uint64_t line, const NodePtr& subject) {
  const auto [first, last] = held_.equal_range(line);
  absl::Status status;
  for (auto& [until, step] : std::ranges::subrange(first, last)) {
    if (!step.subject->resource) continue;
    if (subject && step.held_until != 0) step.peer.qp = subject;
    status.Update(target_.PostSend(step));
    target_.Ring(*step.subject);
  }
  held_.erase(first, last);
  return status;
}

absl::Status Player::Call(Step& step) {
  if (!step.subject) return absl::OkStatus();
  Node& subject = *step.subject;
  if (step.record.As<trace::Destroy>() != nullptr) {
    step.details->destroyed.push_back(step.subject);
    for (const NodePtr& node : step.details->destroyed) {
      made_.erase(node->object->serial);
      shared_queues_.erase(node->object->serial);
      srqs_by_cq_.erase(node->resource.get());
      node->resource.reset();
    }
    return absl::OkStatus();
  }
  FAUXNIC_RETURN_IF_ERROR(target_.Call(step));
  made_.emplace(subject.object->serial, step.subject);
  if (const auto* const qp = step.record.As<trace::CreateQp>();
      qp != nullptr && subject.object->is_connectionless()) {
    matcher_.NoteSender(qp->qpn, subject.resource->number);
  }
  if (const auto* const srq = step.record.As<trace::CreateSrq>();
      srq != nullptr && srq->cq != trace::kNoHandle) {
    const auto [entry, is_new] =
        srqs_by_cq_.emplace(step.Use(srq->cq)->resource.get(), subject.object->serial);
    if (!is_new) entry->second.reset();
  }
  if (const auto* const change = step.record.As<trace::ModifyQp>();
      change != nullptr && change->state == IBV_QPS_RESET) {
    subject.sent = {};
    subject.received = {};
  }
  return absl::OkStatus();
}

void Player::Ring(Thread& thread) {
  const NodePtr qp = std::exchange(thread.unrung, nullptr);
  if (qp && qp->resource) target_.Ring(*qp);
}

void Player::OnCompletion(Node& qp, bool receive, const Arrived& arrived) {
  if (ended() || IsSynthesised(qp.object->origin)) return;
  (receive ? qp.received : qp.sent).Push(arrived);
  ++activity_;
  Wake(qp.waiters);
  // A JFR in error would flush whatever it was lent, without end.
  if (qp.object->type == trace::kJfr && arrived.completion.status == IBV_WC_WR_FLUSH_ERR) return;
  SharedQueue* const shared = receive ? SharedQueueOf(qp, arrived.cq) : nullptr;
  if (shared != nullptr && --shared->unused <= 0) Wake(shared->waiters);
}

void Player::OnProgress(Progress& progress) {
  if (ended()) return;
  ++activity_;
  Wake(progress.waiters);
  if (read_all_ && unperformed_ == 0) reading_.Set(events_.now());
}

// The earliest line has had every receive that it had in the recording. If a message that it awaits
// still lacks one, either another has taken that, or it didn't await this message after all.
void Player::OnRefusal(const Node& sender, uint64_t line, uint64_t srq) {
  const SharedQueue* const queue = FindSharedQueue(srq);
  Thread* const thread = ended() ? nullptr : EarliestThread();
  if (thread == nullptr || thread->thinking || (queue != nullptr && queue->unused > 0)) return;
  Step& step = thread->steps.front();
  const bool polls = step.record.As<trace::Completion>() != nullptr;
  const bool awaited = polls ? step.subject.get() == &sender && step.request_line >= line
                             : step.record.line > line && AwaitsProgress(step, sender.progress);
  // A jetty's other requests needn't be waiting for this one.
  const bool surely = polls && (step.request_line == line || !sender.object->is_jetty());
  if (!awaited || !(surely || StandsStill(line))) return;
  if (queue != nullptr && queue->unpolled > 0) {
    drained_srq_ = srq;
    lending_.Set(events_.now());
  } else if (!polls) {
    StopAwaiting(step, sender.progress);
    thread->timer.Set(events_.now());
  }
}

// Whether nothing has moved since that message was refused before.
bool Player::StandsStill(uint64_t refused_line) {
  const uint64_t activity = activity_ + target_.activity();
  if (std::exchange(activity_at_refusal_, activity) == activity) {
    return refused_line == first_refused_line_;
  }
  first_refused_line_ = refused_line;
  return false;
}

void Player::Wake(Waiters& waiters) {
  for (Thread* const thread : waiters) thread->timer.Set(events_.now());
  waiters.clear();
}

// The one with the first line that has yet to be performed, or null.
Thread* Player::EarliestThread() {
  Thread* earliest = nullptr;
  for (auto& [id, thread] : threads_) {
    if (thread.steps.empty()) continue;
    if (earliest == nullptr ||
        thread.steps.front().mark->ordinal < earliest->steps.front().mark->ordinal) {
      earliest = &thread;
    }
  }
  return earliest;
}

// When nothing has moved for long enough, the earliest line that waits either goes on without its
// request or write, or is a completion that will never come.
void Player::Watch() {
  if (ended()) return;
  watch_.Set(events_.now() + PatienceFor(survey_, options_));
  const uint64_t activity = activity_ + target_.activity();
  if (std::exchange(activity_seen_, activity) != activity) return;
  Time busy_until{};
  for (const auto& [id, thread] : threads_) {
    if (thread.thinking) busy_until = std::max(busy_until, thread.steps.front().start);
  }
  Thread* const earliest = EarliestThread();
  if (earliest == nullptr) return End();
  if (earliest->thinking) return watch_.Set(earliest->steps.front().start + 1ns);
  if (!std::exchange(earliest->excused, true) &&
      earliest->steps.front().record.As<trace::Completion>() == nullptr) {
    return earliest->timer.Set(events_.now());
  }
  if (!held_.empty()) return Release(held_.begin()->first).IgnoreError();
  if (busy_until > events_.now()) return watch_.Set(busy_until + 1ns);
  const Step& step = earliest->steps.front();
  if (const std::optional<Matcher::Difference> nearest = matcher_.Nearest(step)) {
    Diverge(step, nearest->how, &nearest->replayed);
  } else {
    Diverge(step, "this completion never comes", nullptr);
  }
}

// A trace needn't show its requests complete, but a result should.
void Player::EndIfFinished() {
  if (ended() || !read_all_ || unperformed_ > 0) return;
  for (auto next = made_.lower_bound(finished_below_); next != made_.end(); ++next) {
    finished_below_ = next->first;
    const Node& node = *next->second;
    const auto own = node.users.find(node.progress);
    if (own != node.users.end() && node.progress->retired < own->second) return;
  }
  End();
}

void Player::Diverge(const Step& step, const std::string& how, const trace::Completion* replayed) {
  const trace::Record& record = step.record;
  std::string text =
      absl::StrCat(survey_.file->name(), ":", record.line, ": the replay diverges: ", how);
  if (step.subject && step.subject->object->kind == trace::Kind::kQp) {
    const trace::Object& qp = *step.subject->object;
    absl::StrAppendFormat(&text, "\n  queue     QP %#x on host %d, made on line %d", qp.qpn,
                          survey_.hosts[qp.host], qp.origin.line);
  }
  if (step.request_line != 0)
    absl::StrAppend(&text, "\n  request   posted on line ", step.request_line);
  absl::StrAppend(&text, "\n  recorded  ", trace::LineOf(record));
  if (replayed != nullptr) {
    trace::Record ours = record;
    ours.time = events_.now();
    auto& completion = ours.body.emplace<trace::Completion>(*replayed);
    completion.qp = std::get<trace::Completion>(record.body).qp;
    completion.cq = std::get<trace::Completion>(record.body).cq;
    absl::StrAppend(&text, "\n  replayed  ", trace::LineOf(ours));
  }
  const auto* const completion = record.As<trace::Completion>();
  if (completion != nullptr && TimedOut(*completion, *step.subject->object) &&
      options_.errors != Errors::kInject) {
    text += "\n  if the network caused that error, try --errors inject";
  }
  divergence_ = {record.line, std::move(text)};
  End();
}

void Player::End() {
  ended_at_ = events_.now();
  watch_.Cancel();
  if (on_end) on_end();
}

}  // namespace fauxnic::replay
