// The module keeps the model's own times, however the platform around it waits or runs ahead.

#include <sys/mman.h>

#include <array>

#include <gtest/gtest.h>

#include "sim/report/statistics.h"
#include "tests/support/model_rig.h"
#include "tests/support/systemc_fixture.h"

namespace fauxnic::test {
namespace {

namespace cause = device::cause;
namespace reg = device::reg;
using device::Opcode;
using device::ReceiveEntry;
using device::SendEntry;
using example::Driver;
using sc_core::sc_time;

struct Step {
  Time at;
  Opcode opcode;
  uint32_t length;
};
constexpr auto kSteps = std::to_array<Step>({{10us, Opcode::kWrite, 8},
                                             {50us, Opcode::kWrite, 30'000},
                                             {51us, Opcode::kRead, 9000},
                                             {200us, Opcode::kFetchAdd, 8}});

// With no SystemC. Returns the client's digest and times of completion.
std::pair<uint64_t, std::vector<Time>> DriveDirectly(std::vector<std::string> settings) {
  settings.emplace_back("network.topology=pair");
  Statistics statistics;
  ModelRig rig(settings);
  Simulation& simulation = rig.fabric.simulation();
  simulation.observers.push_back(&statistics);
  ModelPeer& client = rig.AddPeer(0);
  ModelPeer& server = rig.AddPeer(1);
  ConnectionSettings connection = ModelRig::kDefaults;
  connection.timeout = 0;
  ModelRig::Connect(client, server, connection);
  for (const Step& step : kSteps) {
    simulation.events.RunUntil(step.at);
    client.Post(client.Request(static_cast<Operation>(step.opcode), server, step.length));
  }
  rig.RunToRest();
  std::vector<Time> times;
  times.reserve(kSteps.size());
  for (const TimedCompletion& completion : client.completed.sends) times.push_back(completion.at);
  return {statistics.digest(), times};
}

// The doorbells are all rung at once, and only their annotated delays time them.
void ExpectTheModelsOwnTiming(const std::function<void(TlmHost&)>& prepare,
                              std::vector<std::string> settings = {}) {
  settings.insert(settings.begin(), {"network.link_rate=40Gbps", "network.link_delay=700ns"});
  TlmRig rig({.settings = settings});
  TlmHost& client = rig.client;
  prepare(rig.client);
  prepare(rig.server);
  rig.Simulate([&] {
    for (uint32_t i = 0; i < kSteps.size(); ++i) {
      const SendEntry entry = client.Request(kSteps[i].opcode, rig.server, kSteps[i].length);
      client.cpu.Store(Driver::kSendRing + (i * sizeof(entry)), &entry, sizeof(entry));
      client.mmio.Write(reg::kSendDoorbell, device::Doorbell(client.driver.qp(), i + 1),
                        kSteps[i].at - Now());
    }
  });
  std::vector<Time> times;
  for (const Tap::Passage& dma : client.dma.passed) {
    if (dma.address >= Driver::kCompletionRing && dma.address < kSpareRing) times.push_back(dma.at);
  }
  EXPECT_EQ(times.size(), kSteps.size());
  EXPECT_EQ(std::pair(client.nic.digest(), times), DriveDirectly(settings));
}

TEST(SystemcTimingTest, IsThatOfTheModelDrivenDirectly) {
  ExpectTheModelsOwnTiming([](TlmHost& /*host*/) {});
}

// Each pause lasts longer than one frame can ask for.
TEST(SystemcTimingTest, IsSoWhenASlowReceiverPausesTheSender) {
  int pauses = 0;
  ExpectTheModelsOwnTiming(
      [&](TlmHost& host) {
        host.cable_in.admit = [&](Payload& frame, sc_time& /*delay*/) {
          if (DataOf(frame)[0] == std::byte{1}) ++pauses;
          return true;
        };
      },
      {"network.link_rate=1Tbps", "network.link_delay=1ns", "nic.pcie.generation=0",
       "nic.receive.buffer=24KiB", "nic.receive.packet_cycles=50000"});
  EXPECT_GT(pauses, 2);
}

TEST(SystemcTimingTest, IsUnchangedByACableThatWaitsOutItsDelay) {
  ExpectTheModelsOwnTiming([](TlmHost& host) {
    host.cable_in.admit = [](Payload& /*frame*/, sc_time& delay) {
      sc_core::wait(std::exchange(delay, {}));
      return true;
    };
  });
}

TEST(SystemcTimingTest, IsUnchangedByDelaysThatMemoryAnnotates) {
  ExpectTheModelsOwnTiming([](TlmHost& host) {
    host.dma.admit = [&host](Payload& payload, sc_time& delay) {
      host.dma.passed.push_back({Now(), payload.get_address(), {}});
      host.dma.out->b_transport(payload, delay);
      delay += Span(1ms);
      return false;
    };
  });
}

TEST_F(SystemcTest, WorksOverABusThatWaitsAndHasOneOwnerAtATime) {
  sc_core::sc_mutex bus;
  for (Tap* tap : {&client.mmio, &client.dma, &server.mmio, &server.dma}) {
    tap->admit = [&bus, tap](Payload& payload, sc_time& delay) {
      bus.lock();
      Sleep(300ns);
      tap->out->b_transport(payload, delay);
      bus.unlock();
      sc_core::wait(sc_core::SC_ZERO_TIME);
      return false;
    };
  }
  Simulate([&] {
    const Bytes message = client.Fill(0, 160'000);
    for (int i = 0; i < 8; ++i) {
      client.driver.Post(client.Request(Opcode::kWrite, server, 20'000, i * 20'000));
    }
    for (int i = 0; i < 8; ++i) EXPECT_EQ(client.driver.AwaitCompletion().status, 0);
    EXPECT_EQ(server.Peek(0, message.size()), message);
  });
  const Rate rate = MakeConfig({}).value().network.link_rate;
  const std::vector<Tap::Passage>& frames = server.cable_in.passed;
  for (size_t i = 1; i < frames.size(); ++i) {
    EXPECT_GT(frames[i].at - frames[i - 1].at, rate.TimeFor(frames[i].data.size()));
  }
}

// Traffic both ways, over a cable that loses frames, with CPUs that poll.
void ExchangeBusily(TlmRig& rig) {
  rig.server.cable_in.admit = [count = 0](Payload& /*frame*/, sc_time& /*delay*/) mutable {
    return ++count % 97 != 0;
  };
  rig.Load([&rig] {
    RandomStream random(1, "traffic");
    for (int round = 0; round < 30; ++round) {
      for (auto [from, to] : {std::pair(&rig.client, &rig.server), {&rig.server, &rig.client}}) {
        const auto opcode = static_cast<Opcode>(random.Next() % 5);
        const uint32_t length = opcode >= Opcode::kCompareSwap ? 8 : random.Next() % 20'000;
        from->Fill(0, length);
        if (opcode == Opcode::kSend) {
          to->driver.Post(ReceiveEntry{.size = 1, .segments = {to->At(0, length)}});
          from->driver.Post(SendEntry{.size = 1, .segments = {from->At(0, length)}});
          EXPECT_EQ(to->driver.AwaitCompletion().status, 0);
        }
        from->driver.Post(from->Request(std::max(opcode, Opcode::kWrite), *to, length));
      }
      for (int poll = 0; poll < 50; ++poll) rig.client.Take(cause::kCompletion);
      EXPECT_EQ(rig.client.driver.AwaitCompletion().status, 0);
      EXPECT_EQ(rig.server.driver.AwaitCompletion().status, 0);
    }
  });
}

void ExpectRunningAheadToChangeNothing(const sc_time& bound,
                                       const std::function<void(TlmRig&)>& simulate) {
  struct Outcome {
    std::array<char, 2048> transcript;
    uint64_t kernel_cycles;
  };
  auto* const outcomes = static_cast<Outcome*>(mmap(
      nullptr, 2 * sizeof(Outcome), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  for (const int ahead : {0, 1}) {
    ASSERT_TRUE(PassesInChild([&] {
      TlmRig rig({.run_ahead = ahead == 1 ? bound : sc_time()});
      simulate(rig);
      EXPECT_TRUE(rig.finished);
      EXPECT_NE(rig.client.nic.digest(), 0);
      (rig.Transcript() + "it ended at " + sc_core::sc_time_stamp().to_string())
          .copy(outcomes[ahead].transcript.data(), sizeof(Outcome::transcript) - 1);
      outcomes[ahead].kernel_cycles = sc_core::sc_delta_count();
    }));
  }
  EXPECT_STREQ(outcomes[1].transcript.data(), outcomes[0].transcript.data());
  EXPECT_LT(outcomes[1].kernel_cycles, outcomes[0].kernel_cycles) << "it never ran ahead";
}

TEST(SystemcRunAheadTest, GivesTheDigestsAndTransactionsOfLockStep) {
  ExpectRunningAheadToChangeNothing(sc_core::sc_max_time(), [](TlmRig& rig) {
    ExchangeBusily(rig);
    sc_core::sc_start();
  });
}

TEST(SystemcRunAheadTest, DoesSoWithMemoryThatWaits) {
  ExpectRunningAheadToChangeNothing(sc_core::sc_max_time(), [](TlmRig& rig) {
    rig.client.dma.admit = rig.server.dma.admit = [](Payload& /*payload*/, sc_time& /*delay*/) {
      Sleep(Time(45'001));
      return true;
    };
    ExchangeBusily(rig);
    sc_core::sc_start();
  });
}

// Without the bound, the model would have run on to its timer by the time the program resumes.
TEST(SystemcRunAheadTest, StopsAtItsBoundSoThatTheKernelCanBePaused) {
  ExpectRunningAheadToChangeNothing(Span(100us), [](TlmRig& rig) {
    sc_core::sc_event resumed;
    rig.Load([&] {
      SendEntry unsignalled = rig.client.Request(Opcode::kWrite, rig.server, 5000);
      unsignalled.flags = 0;
      for (int i = 0; i < 3; ++i) {
        rig.client.driver.Post(unsignalled);
        sc_core::wait(resumed);
      }
    });
    for (int i = 0; i < 4; ++i) {
      sc_core::sc_start(Span(100us));
      resumed.notify(sc_core::SC_ZERO_TIME);
    }
  });
}

}  // namespace
}  // namespace fauxnic::test
