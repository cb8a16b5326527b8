// Who waits for what.

#include <algorithm>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "verbs_shim/driver/cm/service.h"
#include "verbs_shim/driver/driver.h"
#include "verbs_shim/driver/session.h"
#include "verbs_shim/driver/thread_waits.h"

namespace fauxnic::driver {
namespace {

constexpr size_t kMostListed = 8;

void Shorten(std::vector<std::string>& lines) {
  if (lines.size() <= kMostListed + 1) return;
  lines[kMostListed] = absl::StrCat("and ", lines.size() - kMostListed, " more");
  lines.resize(kMostListed + 1);
}

}  // namespace

std::string Driver::DescribeWait(const ThreadWait& wait, std::span<Session* const> sessions) const {
  for (const auto& [session, owner] : sessions_) {
    if (const std::string vigil = session->VigilOf(wait.thread); !vigil.empty())
      return "is blocked: " + vigil;
  }
  std::vector<std::string> sources;
  for (const uint64_t inode : wait.inodes) {
    if (cm_->HasChannel(inode)) sources.emplace_back("an rdma_cm event");
    for (Session* session : sessions) {
      std::ranges::move(session->context().SourcesOf(inode), std::back_inserter(sources));
    }
  }
  Shorten(sources);
  return sources.empty() ? wait.activity : "sleeps until " + absl::StrJoin(sources, "; or ");
}

std::string Driver::DescribeWaits() const {
  std::vector<pid_t> pids = processes();
  pids.erase(std::ranges::unique(pids).begin(), pids.end());
  std::string text;
  for (const pid_t pid : pids) {
    std::vector<Session*> sessions;
    std::ranges::copy_if(open_sessions_, std::back_inserter(sessions),
                         [pid](Session* session) { return session->pid() == pid; });
    std::vector<std::string> lines;
    for (const ThreadWait& wait : FindThreadWaits(pid, sessions.front()->memory())) {
      lines.push_back(absl::StrCat("thread ", wait.thread, " ", DescribeWait(wait, sessions)));
    }
    Shorten(lines);
    for (Session* session : sessions) {
      std::vector<std::string> queues = session->context().DescribeQueues(oversight_);
      Shorten(queues);
      for (const std::string& line : queues)
        lines.push_back(absl::StrCat("host ", session->host(), ", ", line));
    }
    absl::StrAppend(&text, "\n  ",
                    pid == 0 ? "processes of other pid namespaces"
                             : absl::StrCat("pid ", pid, " (", NameOfProcess(pid), ")"));
    for (const std::string& line : lines) absl::StrAppend(&text, "\n    ", line);
  }
  return text;
}

}  // namespace fauxnic::driver
