#include "sim/testing/borrowed_fabric.h"

#include <dlfcn.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <system_error>
#include <utility>

#include <infiniband/verbs.h>

#include "sim/testing/installation.h"
#include "verbs_shim/channel/clock_page.h"
#include "verbs_shim/channel/loan.h"
#include "verbs_shim/channel/protocol.h"
#include "verbs_shim/recorder/entries.h"

namespace fauxnic::testing {
namespace {

template <typename Function>
Function* Find(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

std::vector<char*> ListOf(std::vector<std::string>& strings) {
  std::vector<char*> list;
  list.reserve(strings.size() + 1);
  for (std::string& string : strings) list.push_back(string.data());
  list.push_back(nullptr);
  return list;
}

// The launcher isn't one of the programs that it serves.
std::vector<std::string> LaunchersEnvironment() {
  std::vector<std::string> kept;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (!text.starts_with("FAUXNIC_") && !text.starts_with("LD_PRELOAD=")) kept.emplace_back(text);
  }
  return kept;
}

pid_t Launch(const std::vector<std::string>& arguments, const UniqueFd& input) {
  std::vector<std::string> words = {InstallationRoot() / "bin/fauxnic", "run", channel::kLendFlag};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<std::string> environment = LaunchersEnvironment();
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, input.get(), STDIN_FILENO);
  // Else it would keep open what the test closes.
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  pid_t pid = 0;
  const int error = posix_spawn(&pid, words[0].c_str(), &files, nullptr, ListOf(words).data(),
                                ListOf(environment).data());
  posix_spawn_file_actions_destroy(&files);
  if (error == 0) return pid;
  throw std::system_error(error, std::generic_category(), "fauxnic: cannot run " + words[0]);
}

// Nothing, if it succeeded or somebody else has reaped it.
std::string AwaitFailure(pid_t launcher) {
  int status = 0;
  (void)TEMP_FAILURE_RETRY(waitpid(launcher, &status, 0));
  if (status == 0) return "";
  return WIFEXITED(status) ? "ended with status " + std::to_string(WEXITSTATUS(status))
                           : "was killed by signal " + std::to_string(WTERMSIG(status));
}

void Assign(const char* name, const char* value) {
  value[0] != '\0' ? setenv(name, value, 1) : unsetenv(name);
}

// Children find all this in the environment, but the libraries that are here already must be told.
// Returns an errno value.
int Join(const channel::Loan& loan) {
  Assign(channel::kSocketVariable, loan.fabric.data());
  Assign(channel::kClockVariable, loan.clock.data());
  Assign(recorder::kSocketVariable, loan.collector.data());
  const bool recorded = loan.collector[0] != '\0';
  Find<void(const char*)>("fauxnic_record_to")(recorded ? loan.collector.data() : nullptr);
  if (loan.clock[0] == '\0') return 0;
  return Find<int(const char*)>("fauxnic_follow_clock")(loan.clock.data());
}

// librdmacm keeps the last fabric's device until it is asked for a list.
void NoticeArrival() {
  auto* const list = Find<ibv_context**(int*)>("rdma_get_devices");
  if (ibv_context** const devices = list != nullptr ? list(nullptr) : nullptr) {
    Find<void(ibv_context**)>("rdma_free_devices")(devices);
  }
}

constinit bool has_had_a_fabric = false;

}  // namespace

BorrowedFabric::BorrowedFabric(const std::vector<std::string>& arguments) : borrower_(getpid()) {
  if (Find<void()>("fauxnic_record_to") == nullptr) {
    throw std::runtime_error("fauxnic: the loader didn't preload the libraries of " +
                             InstallationRoot().string() + "; is the program setuid?");
  }
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "fauxnic: cannot create a socket");
  }
  socket_.Reset(ends[0]);
  launcher_ = Launch(arguments, UniqueFd(ends[1]));

  channel::Loan loan{};
  if (TEMP_FAILURE_RETRY(recv(socket_.get(), &loan, sizeof(loan), 0)) != sizeof(loan)) {
    throw std::runtime_error("fauxnic: the test's fabric " + AwaitFailure(launcher_) +
                             " before it was ready; stderr has the reason");
  }
  if (const int error = Join(loan)) {
    Return();
    throw std::system_error(error, std::generic_category(), "fauxnic: cannot follow virtual time");
  }
  if (loan.fabric[0] != '\0' && std::exchange(has_had_a_fabric, true)) NoticeArrival();
}

std::string BorrowedFabric::Return() {
  if (!socket_ || getpid() != borrower_) return "";
  Join({});
  send(socket_.get(), "", 1, MSG_NOSIGNAL);
  const std::string failure = AwaitFailure(launcher_);
  socket_.Reset();
  return failure.empty() ? "" : "the test's fabric " + failure + "; stderr has the reason";
}

}  // namespace fauxnic::testing
