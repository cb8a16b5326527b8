// Each scheduler alone, with no NIC around it.

#include <algorithm>
#include <functional>
#include <set>
#include <vector>

#include <gtest/gtest.h>

#include "core/random.h"
#include "nic_model/pacing/exact.h"
#include "nic_model/pacing/round_robin.h"
#include "nic_model/pacing/timing_wheel.h"
#include "nic_model/pacing/token_bucket.h"

namespace fauxnic {
namespace {

constexpr Scheduler::Context kSchedulerContext = {.port_rate = Rate::Gbps(100), .cycle = 1ns};

// When the next flow comes out, if the scheduler is asked whenever it says.
Time NextRelease(Scheduler& scheduler, Time now, ScheduledFlow** picked = nullptr) {
  while (scheduler.next_pick() != kNever) {
    now = std::max(now, scheduler.next_pick());
    ScheduledFlow* const flow = scheduler.Pick(now);
    if (picked != nullptr) *picked = flow;
    if (flow != nullptr) return now;
  }
  return kNever;
}

// Adds, removes and picks at random. No flow may be lost, come out twice or early, or be held while
// the scheduler gives nothing once `latest` has come.
void CheckAtRandom(Scheduler& scheduler, uint64_t seed, const std::function<Time(Time)>& latest) {
  RandomStream random(seed, "scheduler");
  const auto span = [&] { return Time(random.Below(uint64_t{1} << random.Below(28))); };
  std::vector<ScheduledFlow> flows(40);
  std::set<const ScheduledFlow*> held;
  Time now{};
  for (int step = 0; step < 3000; ++step) {
    ScheduledFlow& flow = flows[random.Below(flows.size())];
    if (held.insert(&flow).second) {
      flow.due = now + span() - 100ns;
      scheduler.Add(now, flow);
    } else if (random.Chance(0.2)) {
      scheduler.Remove(flow);
      held.erase(&flow);
    }
    const ScheduledFlow* const upcoming = scheduler.Upcoming(random.Below(4));
    ASSERT_TRUE(upcoming == nullptr || held.contains(upcoming));
    if (random.Chance(0.5)) continue;

    now += span() / 16;
    const Time promised = scheduler.next_pick();
    if (const ScheduledFlow* const picked = scheduler.Pick(now)) {
      ASSERT_EQ(held.erase(picked), 1);
      ASSERT_LE(picked->due, now);
      ASSERT_LE(promised, now);
    } else {
      ASSERT_GT(scheduler.next_pick(), now);
      for (const ScheduledFlow* waiting : held) {
        ASSERT_GE(latest(waiting->due), scheduler.next_pick());
      }
    }
  }
}

TEST(SchedulerProperty, EachReleasesEveryFlowOnceAndInTime) {
  for (uint64_t seed = 1; seed <= 20; ++seed) {
    SCOPED_TRACE(seed);
    Exact exact(kSchedulerContext);
    CheckAtRandom(exact, seed, std::identity());
    TokenBucket bucket({}, kSchedulerContext);
    CheckAtRandom(bucket, seed, [](Time due) { return due + 80ns; });
    const Time slot = 100ns;
    TimingWheel wheel({.slot = slot, .horizon = slot * static_cast<int>(seed * seed)},
                      kSchedulerContext);
    CheckAtRandom(wheel, seed, [&](Time due) { return (due + slot - Time(1)) / slot * slot; });
  }
}

TEST(Schedulers, RoundRobinIgnoresWhenFlowsAreDue) {
  RoundRobin scheduler(kSchedulerContext);
  std::vector<ScheduledFlow> flows(3, {.due = 1s, .rate = {}});
  for (ScheduledFlow& flow : flows) scheduler.Add({}, flow);
  scheduler.Remove(flows[1]);
  EXPECT_EQ(scheduler.Pick({}), flows.data());
  EXPECT_EQ(scheduler.Pick({}), &flows[2]);
  EXPECT_EQ(scheduler.next_pick(), kNever);
}

TEST(Schedulers, ExactGoesByDepartureWhereAWheelsSlotGoesByArrival) {
  std::vector<ScheduledFlow> flows = {{.due = 900ns, .rate = {}}, {.due = 100ns, .rate = {}}};
  ScheduledFlow* first = nullptr;
  Exact exact(kSchedulerContext);
  for (ScheduledFlow& flow : flows) exact.Add({}, flow);
  EXPECT_EQ(NextRelease(exact, {}, &first), 100ns);
  EXPECT_EQ(first, &flows[1]);

  TimingWheel wheel({.slot = 1us}, kSchedulerContext);
  for (ScheduledFlow& flow : flows) wheel.Add({}, flow);
  EXPECT_EQ(NextRelease(wheel, {}, &first), 1us);
  EXPECT_EQ(first, flows.data());
}

TEST(Schedulers, BeyondItsHorizonAWheelIsAsPunctualButCostsTwice) {
  TimingWheel wheel({.slot = 1us, .horizon = 10us}, kSchedulerContext);
  ScheduledFlow flow = {.due = 9us, .rate = {}};
  wheel.Add({}, flow);
  EXPECT_EQ(wheel.cost().cycles_per_decision, 4);
  EXPECT_EQ(wheel.cost().state_bytes, (10 * 4) + 8);
  EXPECT_EQ(NextRelease(wheel, {}), 9us);
  flow.due = 1234500ns;
  wheel.Add(9us, flow);
  EXPECT_EQ(wheel.cost().cycles_per_decision, 8);
  EXPECT_EQ(NextRelease(wheel, 9us), 1235us);
  EXPECT_EQ(wheel.cost().cycles_per_decision, 4);
}

TEST(Schedulers, ManyFlowsSlowABucketsScanAndAHeapButNotAWheel) {
  TokenBucket bucket({.scan_cycles = 2}, kSchedulerContext);
  Exact exact(kSchedulerContext);
  TimingWheel wheel({.slot = 10ns, .horizon = 10ms}, kSchedulerContext);
  const auto crowd = [](Scheduler& scheduler) {
    std::vector<ScheduledFlow> flows(1000, {.due = 1ms, .rate = {}});
    flows.back().due = 10ns;
    for (ScheduledFlow& flow : flows) scheduler.Add({}, flow);
    const uint32_t cycles = scheduler.cost().cycles_per_decision;
    return std::pair<uint32_t, Time>(cycles, NextRelease(scheduler, {}));
  };
  EXPECT_EQ(crowd(bucket), (std::pair<uint32_t, Time>(3, 2us)));
  EXPECT_EQ(crowd(exact), (std::pair<uint32_t, Time>(22, 10ns)));
  EXPECT_EQ(crowd(wheel), (std::pair<uint32_t, Time>(4, 10ns)));
}

}  // namespace
}  // namespace fauxnic
