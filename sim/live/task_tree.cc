#include "sim/live/task_tree.h"

#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <absl/strings/str_cat.h>

namespace fauxnic {
namespace {

using Buffer = std::array<char, 1 << 15>;

// The rest of a status, after a field's name.
std::string_view After(std::string_view status, std::string_view name) {
  const size_t start = status.find(name);
  return start == std::string_view::npos ? "" : status.substr(start + name.size());
}

uint64_t NumberAt(std::string_view text) {
  uint64_t number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

ProcFile FileOf(pid_t pid, pid_t tid, const char* name) {
  return ProcFile(absl::StrCat("/proc/", pid, "/task/", tid, "/", name));
}

// As a zombie's, if it has gone.
char StateOf(pid_t pid, pid_t tid) {
  Buffer buffer;
  const std::string_view state = After(FileOf(pid, tid, "status").Read(buffer), "\nState:\t");
  return state.empty() ? 'Z' : state[0];
}

}  // namespace

TaskTree::TaskTree(pid_t keeper)
    : keeper_(keeper),
      self_(getpid()),
      keepers_children_(FileOf(keeper, keeper, "children")),
      latest_id_("/proc/sys/kernel/ns_last_pid") {}

void TaskTree::Adopt(pid_t pid) {
  if (pid == self_ || pid == keeper_ || processes_.contains(pid)) return;
  if (ProcFile folder(absl::StrCat("/proc/", pid, "/task")); folder.Links() != 0) {
    processes_.emplace(pid, Process{std::move(folder)});
    latest_id_when_quiet_ = 0;
  }
}

void TaskTree::ListThreadsOf(pid_t pid) {
  if (const auto found = processes_.find(pid); found != processes_.end())
    ListTasks(pid, found->second);
}

bool TaskTree::Has(pid_t pid, pid_t tid) const {
  const auto process = processes_.find(pid);
  if (process == processes_.end()) return false;
  const auto task = process->second.tasks.find(tid);
  return task != process->second.tasks.end() && !task->second.ended;
}

uint64_t TaskTree::LatestId() const {
  std::array<char, 16> digits;
  return NumberAt(latest_id_.Read(digits));
}

// Often the only one to look at is a shell that waits for the programs. It doesn't matter whether
// that has run meanwhile, as it has nobody to wake, if it is back in the same wait and hasn't
// forked.
bool TaskTree::LoneThreadSleepsOn(std::span<const pid_t> excused) const {
  const Task* lone = nullptr;
  for (const auto& [pid, process] : processes_) {
    for (const auto& [tid, task] : process.tasks) {
      if (std::ranges::binary_search(excused, tid)) continue;
      if (std::exchange(lone, &task) != nullptr) return false;
    }
  }
  if (lone == nullptr || lone->asleep_in.empty() || keeper_may_act_) return false;
  std::array<char, 128> name;
  return lone->wait_channel.Read(name) == lone->asleep_in && latest_id_when_quiet_ != 0 &&
         LatestId() == latest_id_when_quiet_;
}

// Discovery comes first: a thread that ends unseen has by then woken whomever it will.
bool TaskTree::Look(std::span<const pid_t> excused) {
  awake_.clear();
  if (LoneThreadSleepsOn(excused)) return true;
  // While all were blocked none was forking, so there is nobody new until another id is taken.
  const uint64_t latest_id = LatestId();
  bool changed = (latest_id == 0 || latest_id != latest_id_when_quiet_) && Discover();
  for (auto& [pid, process] : processes_) {
    for (auto& [tid, task] : process.tasks) {
      if (std::ranges::binary_search(excused, tid) || !Inspect(pid, tid, task)) continue;
      changed = true;
      keeper_may_act_ |= task.ended || task.gone;
    }
    std::erase_if(process.tasks, [](const auto& entry) { return entry.second.gone; });
  }
  std::erase_if(processes_, [](const auto& entry) { return entry.second.tasks.empty(); });
  // If it was the command that ended, the keeper is about to end the clock.
  if (keeper_may_act_) {
    const char state = StateOf(keeper_, keeper_);
    keeper_may_act_ = state == 'R' || state == 'D';
    changed |= keeper_may_act_;
  }
  if (!changed) latest_id_when_quiet_ = latest_id;
  return !changed;
}

// The keeper comes last, since it inherits the children of those that end meanwhile.
bool TaskTree::Discover() {
  bool found = false;
  for (auto& [pid, process] : processes_) {
    if (process.folder.Links() != 2 + process.tasks.size()) found |= ListTasks(pid, process);
    for (const auto& [tid, task] : process.tasks) found |= AdoptChildren(task.children);
  }
  found |= AdoptChildren(keepers_children_);
  for (auto& [pid, process] : processes_) {
    if (process.tasks.empty()) found |= ListTasks(pid, process);
  }
  return found;
}

bool TaskTree::AdoptChildren(const ProcFile& list) {
  const size_t known = processes_.size();
  Buffer buffer;
  for (std::string_view rest = list.Read(buffer); !rest.empty(); rest = After(rest, " ")) {
    Adopt(static_cast<pid_t>(NumberAt(rest)));
  }
  return processes_.size() > known;
}

bool TaskTree::ListTasks(pid_t pid, Process& process) {
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(opendir(process.folder.path().c_str()),
                                                    closedir);
  bool found = false;
  while (const dirent* const entry = entries ? readdir(entries.get()) : nullptr) {
    const auto tid = static_cast<pid_t>(NumberAt(entry->d_name));
    if (tid == 0 || process.tasks.contains(tid)) continue;
    process.tasks.emplace(tid, Task{.status = FileOf(pid, tid, "status"),
                                    .children = FileOf(pid, tid, "children"),
                                    .wait_channel = FileOf(pid, tid, "wchan"),
                                    .schedule = FileOf(pid, tid, "schedstat")});
    found = true;
  }
  return found;
}

bool TaskTree::Inspect(pid_t pid, pid_t tid, Task& task) {
  Buffer buffer;
  // These two take half the time of a status, but not every kernel has them.
  task.asleep_in = task.switches != UINT64_MAX ? task.wait_channel.Read(buffer) : "";
  const bool waits = task.asleep_in.size() > 1;
  const uint64_t times_run = NumberAt(After(After(task.schedule.Read(buffer), " "), " "));
  if (std::exchange(task.times_run, times_run) == times_run && times_run != 0 && waits)
    return false;

  task.asleep_in.clear();
  const std::string_view status = task.status.Read(buffer);
  const std::string_view state = After(status, "\nState:\t");
  task.gone = state.empty();
  if (task.gone) return true;
  task.ended = state[0] == 'Z';
  // One that waits for a disk will soon go on by itself. A breakpoint stops the clock, unless the
  // debugger is on it too and would be stopped with it.
  const auto tracer = static_cast<pid_t>(NumberAt(After(state, "\nTracerPid:\t")));
  const bool held_from_within =
      state[0] == 't' && std::ranges::any_of(processes_, [&](const auto& entry) {
        return entry.second.tasks.contains(tracer);
      });
  if (!task.ended && state[0] != 'S' && state[0] != 'T' && !held_from_within) {
    task.switches = UINT64_MAX;
    awake_.push_back({pid, tid, tracer != 0});
    return true;
  }
  const std::string_view counts = After(state, "\nvoluntary_ctxt_switches:\t");
  const uint64_t switches = NumberAt(counts) + NumberAt(After(counts, "\t"));
  return std::exchange(task.switches, switches) != switches;
}

bool TaskTree::IsAlive(pid_t pid, pid_t tid) { return StateOf(pid, tid) != 'Z'; }

bool TaskTree::IsRunning(pid_t pid, pid_t tid) { return StateOf(pid, tid) == 'R'; }

std::optional<int64_t> TaskTree::ProcessorTimeNs(const Awake& thread) {
  Buffer buffer;
  const uint64_t nanoseconds = NumberAt(FileOf(thread.pid, thread.tid, "schedstat").Read(buffer));
  return nanoseconds != 0 ? std::optional<int64_t>(nanoseconds) : std::nullopt;
}

}  // namespace fauxnic
