// What programs see of the virtual clock: its readings, the costs of verbs, spinning, and children.

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#include <x86intrin.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <functional>
#include <thread>
#include <vector>

#include <fauxnic/testing.h>

#include "tests/support/child_process.h"
#include "tests/support/verbs_peer.h"

namespace fauxnic::test {
namespace {

using namespace std::chrono_literals;

int64_t Nanoseconds(clockid_t id = CLOCK_MONOTONIC) {
  timespec time{};
  clock_gettime(id, &time);
  return (time.tv_sec * 1'000'000'000) + time.tv_nsec;
}

std::vector<int64_t> AllClocks() {
  timeval day{};
  gettimeofday(&day, nullptr);
  unsigned processor = 0;
  return {(day.tv_sec * 1'000'000'000) + (day.tv_usec * 1000),
          time(nullptr) * 1'000'000'000,
          static_cast<int64_t>(__rdtsc()),
          static_cast<int64_t>(__rdtscp(&processor)),
          Nanoseconds(CLOCK_REALTIME),
          Nanoseconds(CLOCK_REALTIME_COARSE),
          Nanoseconds(CLOCK_MONOTONIC),
          Nanoseconds(CLOCK_MONOTONIC_RAW),
          Nanoseconds(CLOCK_BOOTTIME)};
}

class VirtualTime : public testing::FabricTest {
 protected:
  std::chrono::nanoseconds TimeOf(auto work) const {
    const auto start = now();
    work();
    return now() - start;
  }
};

TEST_F(VirtualTime, EveryClockFollowsIt) {
  const std::vector<int64_t> before = AllClocks();
  const int64_t used_ns = Nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
  AdvanceTime(1h);
  const std::vector<int64_t> after = AllClocks();
  for (size_t i = 0; i < before.size(); ++i) {
    EXPECT_NEAR(after[i] - before[i], 1h / 1ns, 1000) << "clock " << i;
  }
  EXPECT_LT(Nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - used_ns, 10min / 1ns);
}

TEST_F(VirtualTime, ComputingTakesNone) {
  const auto compute = [] {
    for (const clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 20;) {
    }
  };
  EXPECT_LT(TimeOf(compute), 10ns);
}

// In assembly, so that the count stays off the stack, and out of the registers for most of a lap.
TEST_F(VirtualTime, ALoopThatCountsInMemoryIsNotTakenForASpin) {
  const ConnectedPair pair;
  static uint32_t left;
  const auto through_a_register = [] {
    left = 20'000'000;
    asm volatile(
        "1: movl %0, %%ecx; leal -1(%%rcx), %%ecx; movl %%ecx, %0; jrcxz 2f;"
        "xorl %%ecx, %%ecx; jmp 1b; 2:"
        : "+m"(left)
        :
        : "rcx", "cc");
  };
  const auto in_place = [] {
    left = 20'000'000;
    asm volatile("1: subl $1, %0; jnz 1b" : "+m"(left) : : "cc");
  };
  EXPECT_LT(TimeOf(through_a_register), 10ns);
  EXPECT_LT(TimeOf(in_place), 10ns);
}

TEST_F(VirtualTime, AVerbCostsWhatTheProfileSays) {
  Restart({.arguments = {"--set=nic.host.command=700us", "--set=nic.host.doorbell=50us",
                         "--set=nic.host.post=3us", "--set=nic.host.poll=20us",
                         "--set=nic.host.registration=2ms",
                         "--set=nic.host.registration_per_page=0ns"}});
  ConnectedPair pair;
  Peer& client = pair.client;
  ibv_wc wc{};
  EXPECT_EQ(TimeOf([&] { client.Query(); }) / 1us, 700);
  EXPECT_EQ(TimeOf([&] { client.PostReceive({}); }) / 1us, 3);
  EXPECT_EQ(TimeOf([&] { client.Post(IBV_WR_RDMA_WRITE, 8); }) / 1us, 53);
  AdvanceTime(1ms);
  EXPECT_EQ(TimeOf([&] { ibv_poll_cq(client.send_cq.get(), 1, &wc); }) / 1us, 20);
  Owned<ibv_mr> mr;
  EXPECT_EQ(TimeOf([&] { mr = Own(ibv_reg_mr(client.pd.get(), &wc, 1, 0)); }) / 1us, 2700);
}

// On the real clock these polls would have copied the payload into the send ring.
TEST_F(VirtualTime, ASmallBufferIsReadAtItsDmaThoughItsThreadHasPolled) {
  ConnectedPair pair;
  pair.client.Word(0) = 1;
  ASSERT_EQ(pair.client.Post(IBV_WR_RDMA_WRITE, 8), 0);
  ibv_wc wc{};
  for (int i = 0; i < 4; ++i) ASSERT_EQ(ibv_poll_cq(pair.client.send_cq.get(), 1, &wc), 0);
  pair.client.Word(0) = 2;
  EXPECT_EQ(pair.client.NextSend().status, IBV_WC_SUCCESS);
  EXPECT_EQ(pair.server.Word(0), 2);
}

TEST_F(VirtualTime, AThreadThatSpinsOnMemorySeesAWriteWhenItLands) {
  ConnectedPair pair;
  const auto write_and = [&](auto await) {
    ++pair.client.Word(0);
    const volatile uint64_t& word = pair.server.Word(0);
    return TimeOf([&] {
      pair.client.Post(IBV_WR_RDMA_WRITE, 8);
      await(word, pair.client.Word(0));
    });
  };
  write_and([&](auto&, auto) { pair.client.NextSend(); });
  const auto acknowledged = write_and([&](auto&, auto) { pair.client.NextSend(); });
  const auto landed = write_and([](const volatile uint64_t& word, uint64_t wanted) {
    while (word != wanted) {
    }
  });
  EXPECT_GT(landed, acknowledged / 3);
  EXPECT_LT(landed, acknowledged);
}

TEST_F(VirtualTime, AThreadThatCountsItsSpinsStillMakesProgress) {
  ConnectedPair pair;
  const volatile uint64_t& word = pair.server.Word(0);
  ASSERT_EQ(pair.client.Post(IBV_WR_RDMA_WRITE, 8), 0);
  uint64_t spins = 0;
  while (word != pair.client.Word(0)) ++spins;
  EXPECT_GT(spins, 0);
}

TEST_F(VirtualTime, AThreadThatSpinsOnAnotherLetsThatSleep) {
  std::atomic<bool> done = false;
  const std::jthread sleeper([&] {
    AdvanceTime(1ms);
    done = true;
  });
  while (!done) {
  }
  EXPECT_GE(now(), 1ms);
}

// It makes no call, so only its processor time shows that it spins. At first it has none, since it
// waits behind others for their one processor.
TEST_F(VirtualTime, AThreadThatSpinsFromItsBirthLetsAnotherSleep) {
  std::atomic<bool> done = false;
  std::jthread([&] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    const sched_param none{};
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    ASSERT_EQ(sched_setscheduler(0, SCHED_BATCH, &none), 0);
    std::array<std::jthread, 16> ahead;
    for (std::jthread& worker : ahead) {
      worker = std::jthread([] {
        for (std::atomic<int> left = 1'000'000; --left > 0;) {
        }
      });
    }
    const std::jthread spinner([&] {
      while (!done) {
      }
    });
    AdvanceTime(1ms);
    done = true;
  }).join();
  EXPECT_GE(now(), 1ms);
}

TEST_F(VirtualTime, ALoopOnAClockEndsOnTime) {
  const auto loop = [] {
    for (const int64_t start = Nanoseconds(); Nanoseconds() - start < 200'000'000;) {
    }
  };
  EXPECT_EQ(TimeOf(loop) / 10us, 200ms / 10us);
}

TEST_F(VirtualTime, ALoopOfCallsThatCostNothingLetsItPass) {
  const Peer peer(0);
  const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
  const std::function<void()> calls[] = {[&] { ibv_req_notify_cq(peer.send_cq.get(), 0); },
                                         [&] { std::ignore = write(nowhere, "", 1); },
                                         [] {
                                           const sigset_t none{};
                                           const timespec no_time{};
                                           sigtimedwait(&none, nullptr, &no_time);
                                         }};
  for (const std::function<void()>& call : calls) {
    std::atomic<bool> done = false;
    const std::jthread sleeper([&] {
      AdvanceTime(1ms);
      done = true;
    });
    while (!done) call();
  }
  EXPECT_LT(now(), 10ms);
}

TEST_F(VirtualTime, AWriterThatFindsAPipeFullWaits) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe2(ends.data(), O_NONBLOCK), 0);
  std::array<char, 4096> page{};
  while (write(ends[1], page.data(), page.size()) > 0) {
  }
  const std::jthread reader([&] {
    AdvanceTime(1min);
    std::ignore = read(ends[0], page.data(), page.size());
  });
  while (write(ends[1], "", 1) < 0) {
  }
  EXPECT_EQ(now() / 1min, 1);
}

// Once a thread has spun, it is probed within microseconds of each verb.
TEST_F(VirtualTime, AProbeMayComeAtAnyPoint) {
  ConnectedPair pair;
  const volatile uint64_t& word = pair.server.Word(0);
  for (int round = 0; round < 1000; ++round) {
    const uint64_t wanted = ++pair.client.Word(0);
    ASSERT_EQ(pair.client.Post(IBV_WR_RDMA_WRITE, 8), 0);
    while (word != wanted) {
    }
    for (std::atomic<int> work = 0; work < round * 5; ++work) {
    }
    ASSERT_EQ(pair.client.NextSend().status, IBV_WC_SUCCESS);
  }
}

// The kernel restarts none of these after a handler, so only the program's own signal may end one.
TEST_F(VirtualTime, AProbeEndsNoWait) {
  static std::atomic<bool> rang;
  (void)std::signal(SIGALRM, [](int) { rang = true; });
  const sigset_t none{};
  const int semaphore = semget(IPC_PRIVATE, 1, 0600);
  const int queue = msgget(IPC_PRIVATE, 0600);
  const int silent = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  const timeval patience = {.tv_sec = 100, .tv_usec = 0};
  ASSERT_EQ(setsockopt(silent, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)), 0);
  sembuf take = {.sem_num = 0, .sem_op = -1, .sem_flg = 0};
  int64_t message = 0;
  const std::vector<std::function<ssize_t()>> waits = {
      pause, [&] { return sigsuspend(&none); }, [&] { return semop(semaphore, &take, 1); },
      [&] { return msgrcv(queue, &message, 0, 0, 0); },
      [&] { return recv(silent, &message, 1, 0); }};

  ConnectedPair pair;
  const volatile uint64_t& word = pair.server.Word(0);
  std::vector<int> ended_early(waits.size());
  for (size_t round = 0; round < 1000; ++round) {
    rang = false;
    alarm(1);
    const uint64_t wanted = ++pair.client.Word(0);
    EXPECT_EQ(pair.client.Post(IBV_WR_RDMA_WRITE, 8), 0);
    while (word != wanted) {
    }
    pair.client.NextSend();
    for (std::atomic<size_t> work = 0; work < round * 40; ++work) {
    }
    waits[round % waits.size()]();
    if (!rang) ++ended_early[round % waits.size()];
  }
  alarm(0);
  EXPECT_THAT(ended_early, ::testing::Each(0));
  semctl(semaphore, 0, IPC_RMID);
  msgctl(queue, IPC_RMID, nullptr);
  close(silent);
}

TEST_F(VirtualTime, AProbeCutsNoTransferShort) {
  const Peer has_the_device(0);
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  std::vector<char> sent(200 << 20);
  std::vector<char> received(sent.size());
  const std::jthread reader([&] {
    EXPECT_EQ(recv(ends[0], received.data(), received.size(), MSG_WAITALL), received.size());
    close(ends[0]);
  });
  EXPECT_EQ(send(ends[1], sent.data(), sent.size(), MSG_NOSIGNAL), sent.size());
  close(ends[1]);
}

TEST_F(VirtualTime, NeverGoesBackBetweenThreads) {
  std::atomic<int64_t> latest = 0;
  std::atomic<int> reversals = 0;
  {
    std::array<std::jthread, 4> threads;
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 1; i <= 20'000; ++i) {
          const int64_t seen = latest;
          const int64_t time = Nanoseconds();
          if (time < seen) ++reversals;
          latest = time;
          if (i % 1000 == 0) AdvanceTime(i * 1ns);
        }
      });
    }
  }
  EXPECT_EQ(reversals, 0);
}

TEST_F(VirtualTime, NeverGoesBackBetweenProcesses) {
  const auto compare = [](ChildProcess& other, int readings) {
    for (int round = 0; round < 100; ++round) {
      for (int i = 0; i < readings; ++i) Nanoseconds();
      const int64_t theirs = other.Exchange(Nanoseconds());
      Require(Nanoseconds() >= theirs, "being no earlier than the other process");
    }
  };
  ChildProcess child([&](ChildProcess& parent) { compare(parent, 500); });
  compare(child, 0);
  EXPECT_EQ(child.Wait(), 0);
}

TEST_F(VirtualTime, NeverGoesBackBetweenFabrics) {
  for (const bool virtual_time : {true, false, true, true}) {
    if (!virtual_time) AdvanceTime(1h);
    const std::vector<int64_t> before = AllClocks();
    Restart({.virtual_time = virtual_time});
    EXPECT_THAT(AllClocks(), ::testing::Pointwise(::testing::Ge(), before));
  }
}

TEST_F(VirtualTime, ChildrenFollowIt) {
  ChildProcess forked([](ChildProcess&) { sleep(3600); });
  EXPECT_EQ(forked.Wait(), 0);
  EXPECT_EQ(now() / 1s, 3600);

  ChildProcess replaced([](ChildProcess&) { execlp("sleep", "sleep", "1h", nullptr); });
  EXPECT_EQ(replaced.Wait(), 0);
  EXPECT_EQ(now() / 1s, 2 * 3600);

  // NOLINTNEXTLINE(cert-env33-c): it is what is tested.
  EXPECT_EQ(WEXITSTATUS(std::system("timeout 1h sleep 2h")), 124);
  EXPECT_EQ(now() / 1s, 3 * 3600);

  // NOLINTNEXTLINE(cert-env33-c)
  EXPECT_EQ(pclose(popen("sleep 1h", "r")), 0);
  EXPECT_EQ(now() / 1s, 4 * 3600);

  pid_t spawned = 0;
  std::array<const char*, 3> words = {"sleep", "1h", nullptr};
  ASSERT_EQ(
      posix_spawnp(&spawned, "sleep", nullptr, nullptr, const_cast<char**>(words.data()), environ),
      0);
  waitpid(spawned, nullptr, 0);
  EXPECT_EQ(now() / 1s, 5 * 3600);
}

TEST_F(VirtualTime, AnAlarmOutlivesAnExec) {
  ChildProcess child([](ChildProcess&) {
    (void)std::signal(SIGALRM, SIG_DFL);
    alarm(600);
    execlp("sleep", "sleep", "1h", nullptr);
  });
  EXPECT_EQ(child.Wait(), SIGALRM);
  EXPECT_NEAR(now() / 1s, 600, 1);
}

TEST_F(VirtualTime, AnExecEndsAThreadThatPolls) {
  ChildProcess child([](ChildProcess&) {
    std::thread([] {
      while (true) sched_yield();
    }).detach();
    AdvanceTime(1s);
    execlp("python3", "python3", "-c", "import threading; threading.Timer(3600, int).start()",
           nullptr);
  });
  EXPECT_EQ(child.Wait(), 0);
  EXPECT_EQ(now() / 1s, 3601);
}

TEST_F(VirtualTime, GoesOnWhenAProcessIsKilledWhileItPolls) {
  ChildProcess poller([](ChildProcess& parent) {
    const Peer peer(1);
    parent.Meet();
    peer.NextReceive();
  });
  poller.Meet();
  AdvanceTime(1s);
  poller.Signal(SIGKILL);
  EXPECT_EQ(poller.Wait(), SIGKILL);
  AdvanceTime(1h);
  EXPECT_EQ(now() / 1s, 3601);
}

TEST_F(VirtualTime, TheSignalsThatItUsesStillReachTheProgramsHandlers) {
  static volatile sig_atomic_t caught = 0;
  for (const int signal : {SIGTRAP, SIGURG}) {
    const sighandler_t before = std::signal(signal, [](int number) { caught = number; });
    AdvanceTime(1s);
    EXPECT_NE(caught, signal);
    (void)raise(signal);
    EXPECT_EQ(caught, signal);
    (void)std::signal(signal, before);
  }
}

// The clock has its own use for SIGSEGV.
TEST_F(VirtualTime, AFaultStillReachesTheProgramsHandlerOrKillsIt) {
  const auto fault = [] {
    __rdtsc();
    *static_cast<volatile int*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) =
        1;
  };
  ChildProcess handled([&](ChildProcess&) {
    (void)std::signal(SIGSEGV, [](int) { _exit(7); });
    fault();
  });
  EXPECT_EQ(WEXITSTATUS(handled.Wait()), 7);
  ChildProcess killed([&](ChildProcess&) {
    (void)std::signal(SIGSEGV, SIG_DFL);
    fault();
  });
  EXPECT_EQ(WTERMSIG(killed.Wait()), SIGSEGV);
}

}  // namespace
}  // namespace fauxnic::test
