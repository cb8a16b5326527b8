#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/event_queue.h"
#include "sim/replay/matcher.h"
#include "sim/replay/options.h"
#include "sim/replay/planner.h"
#include "sim/replay/script.h"
#include "sim/replay/survey.h"
#include "sim/replay/target.h"

namespace fauxnic::replay {

struct Thread {
  Thread(EventQueue& events, auto resume) : timer(events, [this, resume] { resume(*this); }) {}

  std::list<Step> steps;  // They are large, and here never move.
  Timer timer;
  bool hungry = false;  // It has no step, and its next line is near.
  bool thinking = false;
  bool excused = false;  // From waiting for requests and writes, for its next step.
  NodePtr unrung;
};

// Performs a trace's lines on a target, each when its causes have happened, and checks the
// completions. It acts only from the event queue, whose clock is its own.
class Player final : private Target::Listener {
 public:
  // All must outlive it.
  Player(const Survey& survey, const Options& options, EventQueue& events, Target& target);
  ~Player() override;

  // Called with each line as it is performed, if it is set before the first event.
  std::function<void(const Step&)> on_step;
  std::function<void()> on_end;

  bool ended() const { return ended_at_ != kNever; }
  Time ended_at() const { return ended_at_; }
  const std::optional<Divergence>& divergence() const { return divergence_; }
  double FractionDone() const;

  // Destroys the objects that are left.
  void Abandon();

 private:
  // Senders that overtake can use up an SRQ's receives, while the lines that post more wait for
  // another sender's message, or for that sender's completion. The program would have taken
  // whichever came, and posted a receive for it. So the SRQ is lent some, which later lines pay
  // back.
  struct SharedQueue {
    int64_t unpolled = 0;  // By the trace's account.
    int64_t unused = 0;    // By the target's.
    int64_t lent = 0;
    Step latest;  // What is lent is like it.
    Waiters waiters;
  };

  void OnCompletion(Node& qp, bool receive, const Arrived& arrived) override;
  void OnProgress(Progress& progress) override;
  void OnRefusal(const Node& sender, uint64_t line, uint64_t srq) override;

  Thread& ThreadOf(const trace::Record& record);
  void Open();
  void Read();
  bool WantsALine() const;
  bool ReadOne();
  void Starve(Thread& thread, uint64_t after_line);
  void Fail(const absl::Status& status);
  void Resume(Thread& thread);
  bool Attempt(Thread& thread, Step& step);
  bool CausesHaveHappened(Thread& thread, const Step& step) const;
  Time StartOf(const Step& step) const;
  bool Poll(Thread& thread, const Step& step);
  SharedQueue* SharedQueueOf(const Node& qp, const Resource* cq);
  SharedQueue* FindSharedQueue(std::optional<uint64_t> serial);
  bool StandsStill(uint64_t refused_line);
  absl::Status Lend(SharedQueue& queue);
  void LendToDrained();
  absl::Status Perform(Thread& thread, Step& step);
  absl::Status PostReceive(Step& step);
  absl::Status PostSend(Thread& thread, Step& step);
  absl::Status Call(Step& step);
  absl::Status Release(uint64_t line, const NodePtr& subject = nullptr);
  bool Severs(const Step& step) const;
  void Ring(Thread& thread);
  void Wake(Waiters& waiters);
  Thread* EarliestThread();
  void Watch();
  void EndIfFinished();
  void Diverge(const Step& step, const std::string& how, const trace::Completion* replayed);
  void End();

  const Survey& survey_;
  const Options& options_;
  EventQueue& events_;
  Target& target_;
  const Target::Costs costs_;
  const Time offset_;  // From the trace's times to ours.
  std::unique_ptr<Script> script_;
  std::unique_ptr<Planner> planner_;
  trace::Meaning meaning_;  // Of the last line that was read.
  Matcher matcher_;
  std::map<ThreadId, Thread> threads_;
  std::map<uint64_t, NodePtr> made_;               // By serial number.
  std::map<uint64_t, SharedQueue> shared_queues_;  // Likewise.
  // An XRC completion shows only its CQ. This has the serial number of that one's SRQ, unless it
  // has several.
  std::map<const Resource*, std::optional<uint64_t>> srqs_by_cq_;
  // Stragglers, and requests that failed for a teardown, by the lines that they wait for.
  std::multimap<uint64_t, Step> held_;
  uint64_t finished_below_ = 0;       // After the last line: the objects that have no request left.
  std::set<uint64_t> awaited_lines_;  // Each is the next of a thread that has no step, and is far.
  Thread* running_ = nullptr;
  size_t hungry_ = 0;
  uint64_t line_read_ = 0;
  size_t unperformed_ = 0;
  bool read_all_ = false;
  uint64_t last_line_ = 0;
  uint64_t activity_ = 0;
  uint64_t activity_seen_ = 0;
  uint64_t activity_at_refusal_ = 0;
  uint64_t first_refused_line_ = 0;  // Since that changed.
  uint64_t drained_srq_ = 0;
  Timer reading_;
  Timer lending_;  // An observer may not touch the model at once.
  Timer watch_;
  Time ended_at_ = kNever;
  std::optional<Divergence> divergence_;
};

}  // namespace fauxnic::replay
