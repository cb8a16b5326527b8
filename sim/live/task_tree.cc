#include "sim/live/task_tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <fstream>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <absl/strings/str_cat.h>

namespace fauxnic {
namespace {

using Buffer = std::array<char, 1 << 15>;

// Empty once the thread has gone.
std::string_view Reread(const UniqueFd& file, std::span<char> buffer) {
  const ssize_t length = pread(file.get(), buffer.data(), buffer.size(), 0);
  return {buffer.data(), static_cast<size_t>(std::max<ssize_t>(length, 0))};
}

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

UniqueFd Open(int folder, const std::string& path) {
  return UniqueFd(openat(folder, path.c_str(), O_RDONLY | O_CLOEXEC));
}

// As a zombie's, if it has gone.
char StateOf(pid_t pid, pid_t tid) {
  Buffer buffer;
  const UniqueFd file = Open(AT_FDCWD, absl::StrCat("/proc/", pid, "/task/", tid, "/status"));
  const std::string_view state = After(Reread(file, buffer), "\nState:\t");
  return state.empty() ? 'Z' : state[0];
}

}  // namespace

TaskTree::TaskTree(pid_t keeper)
    : keeper_(keeper),
      self_(getpid()),
      keepers_children_(
          Open(AT_FDCWD, absl::StrCat("/proc/", keeper, "/task/", keeper, "/children"))),
      latest_id_(Open(AT_FDCWD, "/proc/sys/kernel/ns_last_pid")) {}

void TaskTree::Adopt(pid_t pid) {
  if (pid == self_ || pid == keeper_ || processes_.contains(pid)) return;
  if (UniqueFd folder = Open(AT_FDCWD, absl::StrCat("/proc/", pid, "/task"))) {
    processes_.emplace(pid, Process{std::move(folder)});
    latest_id_when_quiet_ = 0;
  }
}

void TaskTree::ListThreadsOf(pid_t pid) {
  if (const auto found = processes_.find(pid); found != processes_.end()) ListTasks(found->second);
}

bool TaskTree::Has(pid_t pid, pid_t tid) const {
  const auto process = processes_.find(pid);
  if (process == processes_.end()) return false;
  const auto task = process->second.tasks.find(tid);
  return task != process->second.tasks.end() && !task->second.ended;
}

// Discovery comes first: a thread that ends unseen has by then woken whomever it will.
bool TaskTree::Look(std::span<const pid_t> excused) {
  // While all were blocked none was forking, so there is nobody new until another id is taken.
  std::array<char, 16> digits;
  const uint64_t latest_id = NumberAt(Reread(latest_id_, digits));
  bool changed = (latest_id == 0 || latest_id != latest_id_when_quiet_) && Discover();
  awake_.clear();
  for (auto& [pid, process] : processes_) {
    for (auto& [tid, task] : process.tasks) {
      if (!std::ranges::binary_search(excused, tid)) changed |= Inspect(pid, tid, task);
    }
    std::erase_if(process.tasks, [](const auto& entry) { return !entry.second.status; });
  }
  std::erase_if(processes_, [](const auto& entry) { return entry.second.tasks.empty(); });
  if (!changed) latest_id_when_quiet_ = latest_id;
  return !changed;
}

// The keeper comes last, since it inherits the children of those that end meanwhile.
bool TaskTree::Discover() {
  bool found = false;
  for (auto& [pid, process] : processes_) {
    struct stat folder{};
    fstat(process.folder.get(), &folder);
    if (folder.st_nlink != 2 + process.tasks.size()) found |= ListTasks(process);
    for (const auto& [tid, task] : process.tasks) found |= AdoptChildren(task.children);
  }
  found |= AdoptChildren(keepers_children_);
  for (auto& [pid, process] : processes_) {
    if (process.tasks.empty()) found |= ListTasks(process);
  }
  return found;
}

bool TaskTree::AdoptChildren(const UniqueFd& list) {
  const size_t known = processes_.size();
  Buffer buffer;
  for (std::string_view rest = Reread(list, buffer); !rest.empty(); rest = After(rest, " ")) {
    Adopt(static_cast<pid_t>(NumberAt(rest)));
  }
  return processes_.size() > known;
}

bool TaskTree::ListTasks(Process& process) {
  const int folder = process.folder.get();
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(fdopendir(Open(folder, ".").Release()),
                                                    closedir);
  bool found = false;
  while (const dirent* const entry = entries ? readdir(entries.get()) : nullptr) {
    const auto tid = static_cast<pid_t>(NumberAt(entry->d_name));
    if (tid == 0 || process.tasks.contains(tid)) continue;
    process.tasks[tid] = {.status = Open(folder, absl::StrCat(tid, "/status")),
                          .children = Open(folder, absl::StrCat(tid, "/children"))};
    found = true;
  }
  return found;
}

bool TaskTree::Inspect(pid_t pid, pid_t tid, Task& task) {
  Buffer buffer;
  const std::string_view status = Reread(task.status, buffer);
  const std::string_view state = After(status, "\nState:\t");
  if (state.empty()) {
    task.status.Reset();
    return true;
  }
  task.ended = state[0] == 'Z';
  // One that waits for a disk will soon go on by itself.
  if (!task.ended && state[0] != 'S' && state[0] != 'T') {
    task.switches = UINT64_MAX;
    awake_.push_back({pid, tid, NumberAt(After(state, "\nTracerPid:\t")) != 0});
    return true;
  }
  const std::string_view counts = After(state, "\nvoluntary_ctxt_switches:\t");
  const uint64_t switches = NumberAt(counts) + NumberAt(After(counts, "\t"));
  return std::exchange(task.switches, switches) != switches;
}

bool TaskTree::IsAlive(pid_t pid, pid_t tid) { return StateOf(pid, tid) != 'Z'; }

bool TaskTree::IsRunning(pid_t pid, pid_t tid) { return StateOf(pid, tid) == 'R'; }

std::optional<int64_t> TaskTree::ProcessorTimeNs(const Awake& thread) {
  std::ifstream file(absl::StrCat("/proc/", thread.pid, "/task/", thread.tid, "/schedstat"));
  int64_t nanoseconds = 0;
  return file >> nanoseconds ? std::optional(nanoseconds) : std::nullopt;
}

}  // namespace fauxnic
