// Keeps pairs of workers busy, kills one of them at random every so often, and replaces each pair
// that has ended. It prints its totals as JSON, and fails as soon as a worker does.
// usage: fauxnic run --hosts HOSTS -- supervisor HOSTS PROCESSES SECONDS SEED

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <exception>
#include <iostream>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "tests/soak/worker.h"
#include "tests/support/verbs_peer.h"

namespace fauxnic::test {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kBetweenKills = 250ms;
constexpr std::chrono::seconds kLongestEnding(150);

class Supervisor {
 public:
  Supervisor(int hosts, size_t processes, uint64_t seed)
      : hosts_(hosts), pairs_(processes / 2), random_(seed), totals_(NewTotals()) {}
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor() {
    for (const Pair& pair : pairs_) {
      for (const pid_t pid : pair) Kill(pid);
    }
  }

  void Run(std::chrono::seconds length) {
    for (const auto end = Clock::now() + length; Clock::now() < end; Reap()) {
      for (Pair& pair : pairs_) {
        if (pair == Pair{}) Start(pair);
      }
      std::this_thread::sleep_for(kBetweenKills);
      Kill(pairs_[random_() % pairs_.size()][random_() % 2]);
    }
    // The survivors still have every request to account for.
    for (const Pair& pair : pairs_) Kill(pair[0]);
    const auto deadline = Clock::now() + kLongestEnding;
    for (; std::ranges::count(pairs_, Pair{}) < std::ssize(pairs_); Reap()) {
      Require(Clock::now() < deadline, "ending the workers");
      std::this_thread::sleep_for(10ms);
    }
  }

  void Print() const {
    std::cout << R"({"requests": )" << totals_.requests << R"(, "checked_bytes": )"
              << totals_.checked_bytes << R"(, "kills": )" << kills_
              << R"(, "broken_connections": )" << totals_.broken_connections
              << R"(, "failed_or_flushed": )" << totals_.failed_or_flushed << "}\n";
  }

 private:
  using Pair = std::array<pid_t, 2>;  // 0 for one that has ended.

  static SoakTotals& NewTotals() {
    void* const memory = mmap(nullptr, sizeof(SoakTotals), PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    Require(memory != MAP_FAILED, "mmap");
    return *new (memory) SoakTotals;
  }

  static void Kill(pid_t pid) {
    if (pid > 0) kill(pid, SIGKILL);
  }

  void Start(Pair& pair) {
    std::array<int, 2> link{};
    Require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, link.data()) == 0, "socketpair");
    for (const size_t end : {0, 1}) {
      const auto host = static_cast<int>(random_() % hosts_);
      const uint64_t seed = random_();
      pair[end] = fork();
      Require(pair[end] >= 0, "fork");
      if (pair[end] > 0) continue;
      close(link[1 - end]);
      try {
        WorkUntilBroken(host, seed, link[end], totals_);
        _exit(0);
      } catch (const std::exception& error) {
        std::cerr << "soak: host " << host << ", seed " << seed << ": " << error.what() << '\n';
        _exit(1);
      }
    }
    for (const int end : link) close(end);
  }

  void Reap() {
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
      for (Pair& pair : pairs_) std::ranges::replace(pair, pid, 0);
      const bool killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
      Require(killed || status == 0, "a worker");
      kills_ += killed ? 1 : 0;
    }
  }

  int hosts_;
  std::vector<Pair> pairs_;
  std::mt19937_64 random_;
  SoakTotals& totals_;
  uint64_t kills_ = 0;
};

}  // namespace
}  // namespace fauxnic::test

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv, argv + argc);
  fauxnic::test::Supervisor supervisor(std::stoi(arguments.at(1)), std::stoul(arguments.at(2)),
                                       std::stoull(arguments.at(4)));
  supervisor.Run(std::chrono::seconds(std::stoi(arguments.at(3))));
  supervisor.Print();
  return 0;
} catch (const std::exception& error) {
  std::cerr << "soak: " << error.what() << '\n';
  return 1;
}
