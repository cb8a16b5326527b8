#include "sim/sweep/worker.h"

#include <poll.h>

#include <algorithm>
#include <chrono>
#include <list>
#include <vector>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include "core/status_macros.h"
#include "sim/launcher/interruptions.h"
#include "sim/launcher/say.h"
#include "sim/sweep/errand.h"

namespace fauxnic {
namespace {

using Clock = std::chrono::steady_clock;

// Between looks at what other processes hold.
constexpr int kPollMilliseconds = 50;

// Room for one point to run. Under --jobs it has no core of its own.
struct Slot {
  const std::string* core = nullptr;
  SweepFolder::Lock lock = {};
};

struct Job {
  const Point& point;
  SweepFolder::Lock claim;
  Slot slot;
  Errand errand;
  Clock::time_point started_at = Clock::now();
};

class Jobs {
 public:
  Jobs(const Plan& plan, const SweepFolder& folder, const Worker& worker)
      : plan_(plan), folder_(folder), worker_(worker) {
    for (const Point& point : plan.points) waiting_.push_back(&point);
  }

  bool all_done() const { return waiting_.empty() && running_.empty(); }

  absl::Status StartWhatFits() {
    std::optional<Slot> slot;
    for (auto next = waiting_.begin(); next != waiting_.end();) {
      if (!slot) {
        FAUXNIC_ASSIGN_OR_RETURN(slot, FindSlot());
        if (!slot) break;
      }
      const Point& point = **next;
      FAUXNIC_ASSIGN_OR_RETURN(SweepFolder::Lock claim, folder_.ClaimPoint(point));
      next = claim ? waiting_.erase(next) : std::next(next);
      if (!claim || !folder_.FailureOf(point).ok() || folder_.IsFinished(point)) continue;
      FAUXNIC_ASSIGN_OR_RETURN(Errand errand, Start(point));
      running_.push_back({point, std::move(claim), std::move(*slot), std::move(errand)});
      slot.reset();
    }
    return absl::OkStatus();
  }

  absl::Status EndWhatIsOver() {
    std::vector<pollfd> ends;
    ends.reserve(running_.size());
    for (const Job& job : running_) ends.push_back({job.errand.fd(), POLLIN, 0});
    poll(ends.data(), ends.size(), kPollMilliseconds);
    // The signal that interrupts a sweep may have ended its points too, which is no failure.
    if (Interruptions::came()) return absl::OkStatus();
    auto job = running_.begin();
    for (const pollfd& end : ends) {
      if (end.revents != 0) FAUXNIC_RETURN_IF_ERROR(End(*job));
      job = end.revents != 0 ? running_.erase(job) : std::next(job);
    }
    return absl::OkStatus();
  }

 private:
  // Launchers bind ranks to a core, to a socket or not at all. With a lock for each core, any of
  // those fills the machine without crowding it.
  absl::StatusOr<std::optional<Slot>> FindSlot() const {
    if (running_.size() >= worker_.jobs.value_or(worker_.rank.share_of_cores)) return std::nullopt;
    if (worker_.jobs) return Slot();
    for (const std::string& core : worker_.rank.cores) {
      const auto has_it = [&](const Job& job) { return job.slot.core == &core; };
      if (std::ranges::any_of(running_, has_it)) continue;
      FAUXNIC_ASSIGN_OR_RETURN(SweepFolder::Lock lock, folder_.ClaimCore(core));
      if (lock) return Slot{&core, std::move(lock)};
    }
    return std::nullopt;
  }

  absl::StatusOr<Errand> Start(const Point& point) const {
    FAUXNIC_ASSIGN_OR_RETURN(const OutputFile draft, folder_.Begin(point));
    return Errand::Start([&]() -> absl::StatusOr<std::string> {
      FAUXNIC_RETURN_IF_ERROR(CheckUnchanged(point));
      FAUXNIC_RETURN_IF_ERROR(worker_.simulator.Run(point.assignments, draft));
      return "";
    });
  }

  absl::Status End(Job& job) const {
    const absl::Status outcome = job.errand.Finish().status();
    FAUXNIC_RETURN_IF_ERROR(folder_.End(job.point, outcome));
    const std::optional<uint64_t> rank = worker_.rank.number;
    Say(absl::StrFormat("point %d of %d %s %.1f s%s: %s", &job.point - plan_.points.data() + 1,
                        plan_.points.size(), outcome.ok() ? "took" : "failed after",
                        std::chrono::duration<double>(Clock::now() - job.started_at).count(),
                        rank ? absl::StrCat(" on rank ", *rank) : "", job.point.name));
    return absl::OkStatus();
  }

  const Plan& plan_;
  const SweepFolder& folder_;
  const Worker& worker_;
  std::list<const Point*> waiting_;
  std::list<Job> running_;
};

}  // namespace

absl::Status RunPoints(const Plan& plan, const SweepFolder& folder, const Worker& worker) {
  const Interruptions interruptions;
  Jobs jobs(plan, folder, worker);
  while (!Interruptions::came()) {
    FAUXNIC_RETURN_IF_ERROR(jobs.StartWhatFits());
    if (jobs.all_done()) return absl::OkStatus();
    FAUXNIC_RETURN_IF_ERROR(jobs.EndWhatIsOver());
  }
  return absl::CancelledError("interrupted; the same command goes on from here");
}

}  // namespace fauxnic
