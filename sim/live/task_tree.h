#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sim/live/proc_file.h"

namespace fauxnic {

// Watches every thread of a run's programs through /proc, to tell when all are blocked.
class TaskTree {
 public:
  struct Awake {
    pid_t pid = 0;
    pid_t tid = 0;
    bool traced = false;  // By a debugger, which may also have stopped it.
  };

  // The run is the keeper's descendants, apart from this process.
  explicit TaskTree(pid_t keeper);

  // Adds a process from elsewhere, with its descendants.
  void Adopt(pid_t pid);
  // Their number hides a new thread when an excused one has died, as in another's exec.
  void ListThreadsOf(pid_t pid);

  // Looks at every thread but the `excused`, which are sorted. Returns true if each has been
  // blocked ever since the look before. So there was an instant when all were, and none can wake
  // another.
  bool Look(std::span<const pid_t> excused);
  // Those of the last look that weren't blocked.
  const std::vector<Awake>& awake() const { return awake_; }

  // As of the last look.
  bool Has(pid_t pid, pid_t tid) const;

  // These ask anew.
  static bool IsAlive(pid_t pid, pid_t tid);
  static bool IsRunning(pid_t pid, pid_t tid);
  static std::optional<int64_t> ProcessorTimeNs(const Awake& thread);

 private:
  struct Task {
    ProcFile status;
    ProcFile children;
    ProcFile wait_channel;
    ProcFile schedule;
    uint64_t switches = UINT64_MAX;  // When it was last seen blocked.
    std::string asleep_in = {};      // Its wait channel, if that is known to be one of sleep.
    uint64_t times_run = 0;          // Just before that, or 0 if unknown.
    bool ended = false;
    bool gone = false;
  };

  struct Process {
    ProcFile folder;
    std::map<pid_t, Task> tasks = {};
  };

  // Each returns whether anything was new.
  uint64_t LatestId() const;
  bool LoneThreadSleepsOn(std::span<const pid_t> excused) const;
  bool Discover();
  bool AdoptChildren(const ProcFile& list);
  static bool ListTasks(pid_t pid, Process& process);
  bool Inspect(pid_t pid, pid_t tid, Task& task);

  pid_t keeper_;
  pid_t self_;
  bool keeper_may_act_ = false;  // A thread has ended since the keeper was last seen asleep.
  ProcFile keepers_children_;
  ProcFile latest_id_;
  uint64_t latest_id_when_quiet_ = 0;
  std::map<pid_t, Process> processes_;
  std::vector<Awake> awake_;
};

}  // namespace fauxnic
