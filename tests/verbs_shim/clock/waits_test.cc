// Each way to wait follows the virtual clock. In real time any of these would outlast the test.

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <future>
#include <mutex>
#include <shared_mutex>
#include <thread>

#include <fauxnic/testing.h>

namespace fauxnic::test {
namespace {

using namespace std::chrono_literals;

constexpr int kHourS = 3600;
constexpr timespec kHour = {.tv_sec = kHourS, .tv_nsec = 0};
constexpr itimerspec kOnceInAnHour = {.it_interval = {}, .it_value = kHour};

timespec InAnHour(clockid_t id) {
  timespec time{};
  clock_gettime(id, &time);
  time.tv_sec += kHourS;
  return time;
}

bool AwaitSignal(int signal) {
  (void)std::signal(signal, [](int) {});
  return pause() < 0 && errno == EINTR;
}

template <typename Mutex>
bool TryLockedMutex() {
  Mutex mutex;
  const std::lock_guard held(mutex);
  return !std::async([&] { return mutex.try_lock_for(1h); }).get();
}

// Each waits for an hour, and says whether it ended as a timeout does.
struct Wait {
  const char* name;
  bool (*time_out)();
};

const Wait kWaits[] = {
    {"sleep", [] { return sleep(kHourS) == 0; }},
    {"usleep", [] { return usleep(kHourS * 1'000'000U) == 0; }},
    {"nanosleep", [] { return nanosleep(&kHour, nullptr) == 0; }},
    {"clock_nanosleep",
     [] {
       const timespec time = InAnHour(CLOCK_REALTIME);
       return clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &time, nullptr) == 0;
     }},
    {"poll", [] { return poll(nullptr, 0, kHourS * 1000) == 0; }},
    {"select",
     [] {
       timeval left = {.tv_sec = kHourS, .tv_usec = 0};
       return select(0, nullptr, nullptr, nullptr, &left) == 0 && left.tv_sec == 0;
     }},
    {"epoll_wait",
     [] {
       epoll_event event{};
       return epoll_wait(epoll_create1(EPOLL_CLOEXEC), &event, 1, kHourS * 1000) == 0;
     }},
    {"condition",
     [] {
       std::mutex mutex;
       std::unique_lock lock(mutex);
       return !std::condition_variable().wait_until(lock, std::chrono::system_clock::now() + 1h,
                                                    [] { return false; });
     }},
    {"mutex", TryLockedMutex<std::timed_mutex>},
    {"rwlock", TryLockedMutex<std::shared_timed_mutex>},
    {"semaphore",
     [] {
       sem_t semaphore;
       sem_init(&semaphore, 0, 0);
       const timespec time = InAnHour(CLOCK_REALTIME);
       return sem_timedwait(&semaphore, &time) < 0 && errno == ETIMEDOUT;
     }},
    {"futex",
     [] { return std::promise<void>().get_future().wait_for(1h) == std::future_status::timeout; }},
    {"sigtimedwait",
     [] {
       const sigset_t none{};
       return sigtimedwait(&none, nullptr, &kHour) < 0 && errno == EAGAIN;
     }},
    {"alarm", [] { return alarm(kHourS) == 0 && AwaitSignal(SIGALRM); }},
    {"posix_timer",
     [] {
       timer_t timer{};
       return timer_create(CLOCK_MONOTONIC, nullptr, &timer) == 0 &&
              timer_settime(timer, 0, &kOnceInAnHour, nullptr) == 0 && AwaitSignal(SIGALRM);
     }},
    {"timerfd",
     [] {
       const int fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
       uint64_t count = 0;
       return timerfd_settime(fd, 0, &kOnceInAnHour, nullptr) == 0 &&
              read(fd, &count, sizeof(count)) > 0 && count == 1;
     }},
};

class EachWait : public testing::FabricTest, public ::testing::WithParamInterface<Wait> {};
INSTANTIATE_TEST_SUITE_P(Clock, EachWait, ::testing::ValuesIn(kWaits),
                         [](const auto& wait) { return wait.param.name; });

TEST_P(EachWait, EndsAtItsVirtualTime) {
  EXPECT_TRUE(GetParam().time_out());
  EXPECT_GE(now(), 1h);
  EXPECT_LT(now(), 1h + 10us);
}

using Waits = testing::FabricTest;

TEST_F(Waits, EndEarlyForWhatTheyWaitFor) {
  pollfd event = {.fd = eventfd(0, EFD_CLOEXEC), .events = POLLIN, .revents = 0};
  const std::jthread other([&] {
    AdvanceTime(10min);
    eventfd_write(event.fd, 1);
  });
  EXPECT_EQ(poll(&event, 1, kHourS * 1000), 1);
  EXPECT_EQ(now() / 1ms, 10min / 1ms);
}

TEST_F(Waits, ASignalCutsASleepShortAndTheRestIsReported) {
  (void)std::signal(SIGALRM, [](int) {});
  alarm(600);
  timespec left{};
  EXPECT_EQ(nanosleep(&kHour, &left), -1);
  EXPECT_NEAR(left.tv_sec + (left.tv_nsec * 1e-9), kHourS - 600, 1e-5);
}

TEST_F(Waits, APeriodicTimerCountsWhatWasMissed) {
  const int fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
  const itimerspec hourly = {.it_interval = kHour, .it_value = kHour};
  ASSERT_EQ(timerfd_settime(fd, 0, &hourly, nullptr), 0);
  AdvanceTime(5h + 30min);
  uint64_t count = 0;
  ASSERT_EQ(read(fd, &count, sizeof(count)), sizeof(count));
  EXPECT_EQ(count, 5);
  itimerspec left{};
  ASSERT_EQ(timerfd_gettime(fd, &left), 0);
  EXPECT_NEAR(left.it_value.tv_sec, kHourS / 2.0, 1);
  close(fd);
}

TEST_F(Waits, OutlastTheFabric) {
  pollfd event = {.fd = eventfd(0, EFD_CLOEXEC), .events = POLLIN, .revents = 0};
  std::future<int> ready = std::async(std::launch::async, [&] { return poll(&event, 1, -1); });
  alarm(kHourS);
  AdvanceTime(1s);
  Restart({});
  AdvanceTime(1s);
  eventfd_write(event.fd, 1);
  EXPECT_EQ(ready.get(), 1);
  EXPECT_EQ(alarm(0), kHourS - 2);
}

TEST_F(Waits, NoTimeJumpsWhileAFabricEnds) {
  alarm(kHourS);
  for (int fabric = 0; fabric < 100; ++fabric) Restart({});
  EXPECT_GT(alarm(0), kHourS - 60);
}

TEST_F(Waits, ATimerPastTheLimitIsRefused) {
  std::vector<timer_t> timers;
  for (timer_t timer{};
       timers.size() < 2000 && timer_create(CLOCK_MONOTONIC, nullptr, &timer) == 0;) {
    timers.push_back(timer);
  }
  EXPECT_EQ(errno, EAGAIN);
  EXPECT_NEAR(timers.size(), 1020, 4);
  for (timer_t timer : timers) timer_delete(timer);
}

TEST_F(Waits, ThreadsWakeInTheOrderOfTheirTimes) {
  std::mutex mutex;
  std::vector<int> woken;
  {
    std::vector<std::jthread> threads;
    for (const int hours : {3, 1, 4, 2}) {
      threads.emplace_back([&, hours] {
        AdvanceTime(hours * 1h);
        const std::lock_guard lock(mutex);
        woken.push_back(hours);
      });
    }
  }
  EXPECT_THAT(woken, ::testing::ElementsAre(1, 2, 3, 4));
}

}  // namespace
}  // namespace fauxnic::test
