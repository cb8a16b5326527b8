#include "verbs_shim/driver/thread_waits.h"

#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <sstream>

#include <absl/strings/str_cat.h>

namespace fauxnic::driver {
namespace {

constexpr uint64_t kMostPolled = 1024;

void AddInodeOf(const std::string& task, int64_t fd, std::vector<uint64_t>& inodes) {
  struct stat status{};
  if (stat(absl::StrCat(task, "/fd/", fd).c_str(), &status) == 0) inodes.push_back(status.st_ino);
}

// One epoll set may hold another, as libraries' do.
void AddWatchedBy(const std::string& task, int64_t outermost, std::vector<uint64_t>& inodes) {
  std::vector<int64_t> fds = {outermost};
  for (size_t next = 0; next < std::min(fds.size(), kMostPolled); ++next) {
    AddInodeOf(task, fds[next], inodes);
    std::ifstream info(absl::StrCat(task, "/fdinfo/", fds[next]));
    for (std::string word; info >> word;) {
      if (int64_t fd = 0; word == "tfd:" && info >> fd) fds.push_back(fd);
    }
  }
}

// A thread that polls is put to rest on memory that it shares with the fabric.
bool IsOurs(const std::string& task, uint64_t address) {
  std::ifstream maps(task + "/maps");
  for (std::string line; std::getline(maps, line);) {
    uint64_t start = 0;
    uint64_t end = 0;
    char dash = 0;
    std::istringstream(line) >> std::hex >> start >> dash >> end;
    if (address >= start && address < end) return line.find("memfd:fauxnic") != std::string::npos;
  }
  return false;
}

// As proc_pid_syscall(5) has it.
void Inspect(const std::string& task, AddressSpace& memory, ThreadWait& wait) {
  std::ifstream call(task + "/syscall");
  int64_t number = -1;
  std::array<uint64_t, 2> arguments{};
  const bool readable = call.peek() != EOF;
  call >> number >> std::hex >> arguments[0] >> arguments[1];
  const auto first = static_cast<int>(arguments[0]);
  wait.activity = "waits for input";
  switch (call ? number : -1) {
    case SYS_read:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_tee: return AddInodeOf(task, first, wait.inodes);
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2: return AddWatchedBy(task, first, wait.inodes);
    case SYS_poll:
    case SYS_ppoll: {
      std::vector<pollfd> polled(std::min(arguments[1], kMostPolled),
                                 {.fd = -1, .events = 0, .revents = 0});
      memory.Read({{{arguments[0], std::as_writable_bytes(std::span(polled))}}});
      for (const pollfd& one : polled) AddWatchedBy(task, one.fd, wait.inodes);
      return;
    }
    case SYS_select:
    case SYS_pselect6: return;
    case SYS_accept:
    case SYS_accept4: wait.activity = "waits for a socket's client"; return;
    case SYS_wait4:
    case SYS_waitid: wait.activity = "waits for a child"; return;
    case SYS_pause:
    case SYS_nanosleep:
    case SYS_clock_nanosleep: wait.activity = "sleeps"; return;
    case SYS_futex:
      wait.activity = IsOurs(task, arguments[0]) ? "polls, or waits for model time"
                                                 : "waits for another thread";
      return;
    case SYS_sched_yield:
    case -1: wait.activity = readable ? "runs, or polls" : "can't be looked at"; return;
    default: wait.activity = absl::StrCat("is in system call ", number);
  }
}

}  // namespace

std::vector<ThreadWait> FindThreadWaits(pid_t pid, AddressSpace& memory) {
  std::vector<ThreadWait> waits;
  std::error_code error;
  std::filesystem::directory_iterator task(absl::StrCat("/proc/", pid, "/task"), error);
  for (; !error && task != std::filesystem::directory_iterator(); task.increment(error)) {
    ThreadWait& wait = waits.emplace_back();
    wait.thread = std::stoi(task->path().filename());
    Inspect(task->path(), memory, wait);
  }
  return waits;
}

std::string NameOfProcess(pid_t pid) {
  std::string name;
  std::ifstream file(absl::StrCat("/proc/", pid, "/comm"));
  std::getline(file, name);
  return name;
}

}  // namespace fauxnic::driver
