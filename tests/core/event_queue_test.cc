#include "core/event_queue.h"

#include <algorithm>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/delay_line.h"
#include "core/random.h"

namespace fauxnic {
namespace {

using ::testing::ElementsAre;

TEST(EventQueue, TimersDueTogetherFireInTheOrderSet) {
  EventQueue queue;
  std::string order;
  Timer a(queue, [&] { order += 'a'; });
  Timer b(queue, [&] { order += 'b'; });
  Timer c(queue, [&] { order += 'c'; });
  c.Set(5ns);
  a.Set(5ns);
  b.Set(4ns);
  queue.RunUntil(5ns);
  EXPECT_EQ(order, "bca");
}

TEST(EventQueue, StopsAtItsLimitAndLeavesTheClockThere) {
  EventQueue queue;
  Timer late(queue, [] { FAIL(); });
  late.Set(11ns);
  queue.RunUntil(10ns);
  EXPECT_EQ(queue.now(), 10ns);
  EXPECT_EQ(queue.next_time(), 11ns);
}

TEST(EventQueue, EachTimerFiresAtItsLastDeadlineUnlessCancelledOrDestroyed) {
  constexpr size_t kTimers = 300;
  EventQueue queue;
  RandomStream random(1, "test");
  std::vector<std::unique_ptr<Timer>> timers;
  std::vector<Time> expected(kTimers, kNever);
  std::vector<Time> fired(kTimers, kNever);
  std::vector<Time> order;
  timers.reserve(kTimers);
  for (size_t i = 0; i < kTimers; ++i) {
    timers.push_back(
        std::make_unique<Timer>(queue, [&, i] { order.push_back(fired[i] = queue.now()); }));
  }
  for (int step = 0; step < 1500; ++step) {
    const size_t i = random.Below(kTimers);
    if (!timers[i]) continue;
    expected[i] = kNever;
    if (random.Chance(0.05)) {
      timers[i].reset();
    } else if (random.Chance(0.1)) {
      timers[i]->Cancel();
    } else {
      timers[i]->Set(expected[i] = Time(random.Below(1000)));
    }
  }
  queue.RunUntil(1us);
  EXPECT_EQ(fired, expected);
  EXPECT_TRUE(std::ranges::is_sorted(order));
}

// Delays of every size reach the open slot, the wheel and the heap beyond it, few or in crowds.
TEST(EventQueue, RunsEventsByTimeAndThenInTheOrderQueuedHoweverItIsStepped) {
  struct Spawner final : EventHandler {
    void Spawn() {
      const Time due = queue.now() + Time(random.Below(8) << random.Below(widest));
      queue.Schedule(due, *this, queued.size(), random.Chance(0.5));
      queued.emplace_back(due, queued.size());
    }
    void OnEvent(uintptr_t number) override {
      ran.emplace_back(queue.now(), number);
      if (queued.size() < 20'000) Spawn();
    }

    uint64_t widest = 0;
    EventQueue queue;
    RandomStream random{1, "test"};
    std::vector<std::pair<Time, uintptr_t>> queued;
    std::vector<std::pair<Time, uintptr_t>> ran;
  };
  for (const auto& [pending, widest] :
       {std::pair(3, 30), {300, 30}, {3000, 18}, {3000, 30}, {6000, 14}}) {
    Spawner spawner;
    spawner.widest = widest;
    for (int i = 0; i < pending; ++i) spawner.Spawn();
    for (Time next{}; next != kNever; next = spawner.queue.next_time()) {
      spawner.queue.RunUntil(next + Time(spawner.random.Below(1 << spawner.random.Below(28))));
      if (spawner.random.Chance(0.001)) spawner.Spawn();
    }
    std::ranges::sort(spawner.queued);
    EXPECT_TRUE(spawner.ran == spawner.queued) << pending;
  }
}

TEST(EventQueue, AnEventSkipsToItsSequelOnlyWhereThatKeepsTheOrderAndTheLimit) {
  struct Skipper final : EventHandler {
    std::pair<Time, uintptr_t> Draw() {
      return queued.emplace_back(queue.now() + Time(random.Below(8) << random.Below(28)),
                                 queued.size());
    }
    void OnEvent(uintptr_t number) override {
      ran.emplace_back(queue.now(), number);
      while (queued.size() < 20'000) {
        const auto [due, sequel] = Draw();
        if (random.Chance(0.3) || !queue.SkipTo(due)) return queue.Schedule(due, *this, sequel);
        ran.emplace_back(queue.now(), sequel);
      }
    }

    EventQueue queue;
    RandomStream random{1, "test"};
    std::vector<std::pair<Time, uintptr_t>> queued;
    std::vector<std::pair<Time, uintptr_t>> ran;
  };
  for (const int pending : {1, 3, 30, 300}) {
    Skipper skipper;
    for (int i = 0; i < pending; ++i) skipper.queue.Schedule(skipper.Draw().first, skipper, i);
    for (Time next{}; next != kNever; next = skipper.queue.next_time()) {
      const Time limit = next + Time(skipper.random.Below(1 << skipper.random.Below(31)));
      skipper.queue.RunUntil(limit);
      ASSERT_EQ(skipper.queue.now(), limit);
    }
    std::ranges::sort(skipper.queued);
    EXPECT_TRUE(skipper.ran == skipper.queued) << pending;
    EXPECT_GT(skipper.queue.skips(), 1000) << pending;
  }
}

TEST(EventQueue, NothingSkipsPastAHalt) {
  EventQueue queue;
  Timer timer(queue, [&] {
    EXPECT_TRUE(queue.SkipTo(2ns));
    queue.Halt();
    EXPECT_FALSE(queue.SkipTo(3ns));
  });
  timer.Set(1ns);
  queue.RunUntil(1us);
  EXPECT_EQ(queue.now(), 2ns);
}

// A port's alarm, as a NIC has. With many of these and many timers, the queue looks far ahead.
struct BusyPort final : Alarm<BusyPort> {
  static constexpr bool kAnticipated = true;

  BusyPort(EventQueue& queue, std::vector<const BusyPort*>& expired)
      : Alarm(queue), order(expired) {}
  void OnExpiry() { order.push_back(this); }
  void Anticipate(uintptr_t /*argument*/, int round) override { rounds.push_back(round); }

  std::vector<const BusyPort*>& order;
  std::vector<int> rounds;
};

TEST(EventQueue, ALargeModelsEventsGetEachRoundOfAnticipationAndKeepTheirOrder) {
  EventQueue queue;
  std::deque<Timer> timers;
  while (timers.size() < 5000) timers.emplace_back(queue, [] {});
  std::vector<const BusyPort*> expired;
  std::vector<const BusyPort*> expected;
  std::deque<BusyPort> ports;
  for (int i = 0; i < 100; ++i) {
    ports.emplace_back(queue, expired).Set(1us - Time(i));
    expected.insert(expected.begin(), &ports.back());
  }
  queue.RunUntil(1us);
  EXPECT_EQ(expired, expected);
  for (const BusyPort& port : ports) EXPECT_THAT(port.rounds, ElementsAre(0, 1, 2));
}

// Forgetting the events of timers that have gone can uncover a later one.
TEST(EventQueue, KeepsItsOrderWhileItForgetsEvents) {
  EventQueue queue;
  std::string order;
  Timer early(queue, [&] { order += 'e'; });
  Timer late(queue, [&] { order += 'l'; });
  Timer first(queue, [&] {
    late.Set(queue.now() + 3ns);
    for (int i = 0; i < 5000; ++i)
      Timer(queue, [] { FAIL(); }).Set(queue.now() + Time(1 + (i % 7)));
    for (int i = 0; i < 5000; ++i)
      Timer(queue, [] { FAIL(); }).Set(queue.now() + 4ns + Time(i % 7));
  });
  first.Set(1us);
  early.Set(1us + 2ns);
  queue.RunUntil(2us);
  EXPECT_EQ(order, "el");
}

TEST(DelayLine, DeliversByTimeAndCanExpediteOrDiscard) {
  EventQueue queue;
  std::vector<int> delivered;
  DelayLine<int> line(queue, [&](int item) { delivered.push_back(item); });
  line.Push(3ns, 1);
  line.Push(1ns, 2);
  line.Push(3ns, 3);
  line.Push(9ns, 4);
  line.Push(2ns, 5);
  line.Expedite([](int item) { return item == 4; });
  line.Discard([](int item) { return item == 5; });
  queue.RunUntil(1us);
  EXPECT_THAT(delivered, ElementsAre(4, 2, 1, 3));
}

TEST(RandomStream, DependsOnSeedComponentAndInstanceAlone) {
  const uint64_t first = RandomStream(1, "link", 0).Next();
  EXPECT_EQ(RandomStream(1, "link", 0).Next(), first);
  EXPECT_NE(RandomStream(2, "link", 0).Next(), first);
  EXPECT_NE(RandomStream(1, "mmu", 0).Next(), first);
  EXPECT_NE(RandomStream(1, "link", 1).Next(), first);
}

}  // namespace
}  // namespace fauxnic
