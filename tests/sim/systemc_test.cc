// One file, since SystemC's and GoogleTest's headers take longer to compile than the tests do.

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <stdexcept>

#include <gmock/gmock.h>

#include "sim/report/statistics.h"
#include "tests/support/model_rig.h"
#include "tests/support/systemc_rig.h"
#include "transport/roce_codec.h"

namespace fauxnic::test {
namespace {

namespace cause = device::cause;
namespace reg = device::reg;
namespace send_flag = device::send_flag;
using device::Command;
using device::CompletionEntry;
using device::Opcode;
using device::ReceiveEntry;
using device::SendEntry;
using device::Status;
using example::Driver;
using sc_core::sc_time;
using testing::HasSubstr;
using tlm::TLM_READ_COMMAND;
using tlm::TLM_WRITE_COMMAND;

constexpr uint64_t kUnmapped = example::Memory::kSize;
constexpr uint64_t kSpareRing = 0x4000;
constexpr auto kErrorState = static_cast<uint32_t>(QpState::kError);

WorkStatus StatusOf(const CompletionEntry& entry) { return static_cast<WorkStatus>(entry.status); }

// Runs `body` in a process with a kernel of its own, and returns whether it passed.
bool PassesInChild(const std::function<void()>& body) {
  std::fflush(nullptr);
  if (fork() == 0) {
    body();
    std::fflush(nullptr);
    _exit(testing::UnitTest::GetInstance()->Failed() ? 1 : 0);
  }
  int status = 0;
  return wait(&status) > 0 && status == 0;
}

class SystemcTest : public testing::Test, public TlmRig {};

// Operations

TEST_F(SystemcTest, WriteGathersSegmentsIntoRemoteMemory) {
  Simulate([&] {
    Bytes expected = client.Fill(1, 3001);
    const Bytes second = client.Fill(9000, 70'000);
    expected.insert(expected.end(), second.begin(), second.end());
    expected.emplace_back();
    SendEntry write = client.Request(Opcode::kWrite, server, 3001, 1);
    write.id = 77;
    write.segments[write.size++] = client.At(9000, 70'000);
    const CompletionEntry done = client.Do(write);
    EXPECT_EQ(StatusOf(done), WorkStatus::kSuccess);
    EXPECT_EQ(done.id, 77);
    EXPECT_EQ(done.qp, client.driver.qp());
    EXPECT_EQ(done.opcode, Opcode::kWrite);
    EXPECT_EQ(server.Peek(1, expected.size()), expected);
  });
}

TEST_F(SystemcTest, SendIsScatteredOverAReceivePostedLate) {
  Simulate([&] {
    const Bytes message = client.Fill(0, 5000);
    SendEntry send = client.Request(Opcode::kSend, server, 5000);
    send.flags |= send_flag::kImmediate;
    send.immediate = 0xabcd;
    client.driver.Post(send);
    Sleep(25us);
    server.driver.Post(
        ReceiveEntry{.id = 5, .size = 2, .segments = {server.At(0, 100), server.At(200, 6000)}});
    const CompletionEntry got = server.driver.AwaitCompletion();
    EXPECT_EQ(got.id, 5);
    EXPECT_EQ(got.length, 5000);
    EXPECT_EQ(got.immediate, 0xabcd);
    EXPECT_EQ(got.flags, device::completion_flag::kReceive | device::completion_flag::kImmediate);
    EXPECT_EQ(server.Peek(0, 100), Bytes(message.begin(), message.begin() + 100));
    EXPECT_EQ(server.Peek(200, 4900), Bytes(message.begin() + 100, message.end()));
    EXPECT_EQ(StatusOf(client.driver.AwaitCompletion()), WorkStatus::kSuccess);
  });
}

TEST_F(SystemcTest, InlineDataNeedsNoKey) {
  Simulate([&] {
    const Bytes message = client.Fill(0, sizeof(device::Segments));
    SendEntry write = client.Request(Opcode::kWrite, server, 0);
    write.flags |= send_flag::kInline;
    write.size = message.size();
    std::ranges::copy(message, std::as_writable_bytes(std::span(write.segments)).begin());
    EXPECT_EQ(StatusOf(client.Do(write)), WorkStatus::kSuccess);
    EXPECT_EQ(server.Peek(0, message.size()), message);
  });
}

TEST_F(SystemcTest, FencedWritePassesOnWhatAReadFetched) {
  Simulate([&] {
    const Bytes original = server.Fill(0, 20'000);
    client.driver.Post(client.Request(Opcode::kRead, server, 20'000));
    SendEntry write = client.Request(Opcode::kWrite, server, 20'000);
    write.flags |= send_flag::kFenced;
    write.remote_address += 30'000;
    EXPECT_EQ(client.Do(write).opcode, Opcode::kRead);
    EXPECT_EQ(client.driver.AwaitCompletion().opcode, Opcode::kWrite);
    EXPECT_EQ(client.Peek(0, 20'000), original);
    EXPECT_EQ(server.Peek(30'000, 20'000), original);
  });
}

TEST_F(SystemcTest, AtomicsChangeAWordAndReturnItsOldValue) {
  Simulate([&] {
    const auto update = [&](Opcode opcode, uint64_t operand, uint64_t compare) {
      SendEntry atomic = client.Request(opcode, server, 8);
      atomic.swap_or_add = operand;
      atomic.compare = compare;
      EXPECT_EQ(StatusOf(client.Do(atomic)), WorkStatus::kSuccess);
      return client.Word(0);
    };
    EXPECT_EQ(update(Opcode::kFetchAdd, 40, 0), 0);
    EXPECT_EQ(update(Opcode::kCompareSwap, 1, 39), 40);
    EXPECT_EQ(update(Opcode::kCompareSwap, 7, 40), 40);
    EXPECT_EQ(server.Word(0), 7);
  });
}

TEST_F(SystemcTest, RingsWrapAndOnlySignalledRequestsComplete) {
  Simulate([&] {
    for (uint32_t i = 1; i <= 5 * Driver::kDepth; ++i) {
      server.driver.Post(ReceiveEntry{.id = i});
      SendEntry send = {.id = i};
      if (i % 4 == 0) send.flags = send_flag::kSignalled;
      client.driver.Post(send);
      EXPECT_EQ(server.driver.AwaitCompletion().id, i);
      if (i % 4 != 0) continue;
      EXPECT_EQ(client.driver.AwaitCompletion().sends_done, i);
    }
  });
}

TEST_F(SystemcTest, InterruptIsTheCausesUnderTheMask) {
  Simulate([&] {
    EXPECT_FALSE(client.interrupt.read());
    client.cpu.WriteRegister(reg::kInterruptMask, cause::kCommandDone);
    EXPECT_TRUE(client.interrupt.read());
    client.cpu.WriteRegister(reg::kInterruptCauses, ~cause::kCommandDone);
    EXPECT_TRUE(client.interrupt.read());
    client.cpu.WriteRegister(reg::kInterruptCauses, cause::kCommandDone);
    EXPECT_FALSE(client.interrupt.read());
  });
}

TEST(SystemcModerationTest, GivesOneInterruptForSeveralCompletions) {
  TlmRig rig({.settings = {"nic.completions.moderation_period=1ms",
                           "nic.completions.moderation_count=3"}});
  rig.Simulate([&] {
    for (int i = 1; i <= 6; ++i) {
      rig.client.driver.Post(rig.client.Request(Opcode::kWrite, rig.server, 8));
      Sleep(100us);
      EXPECT_EQ(rig.client.Take(cause::kCompletion), i % 3 == 0) << i;
    }
  });
}

TEST_F(SystemcTest, RegistersWorkInHalves) {
  Simulate([&] {
    const auto access = [&](tlm::tlm_command command, uint64_t address, uint32_t half) {
      EXPECT_EQ(client.mmio.Inject(command, address, std::as_writable_bytes(std::span(&half, 1))),
                tlm::TLM_OK_RESPONSE);
      return half;
    };
    EXPECT_EQ(access(TLM_READ_COMMAND, reg::kIdentity, 0), device::kMagic);
    EXPECT_EQ(access(TLM_READ_COMMAND, reg::kIdentity + 4, 0), device::kVersion);

    const SendEntry write = client.Request(Opcode::kWrite, server, 8);
    client.cpu.Store(Driver::kSendRing, &write, sizeof(write));
    access(TLM_WRITE_COMMAND, reg::kSendDoorbell, 1);
    Sleep(100us);
    EXPECT_THAT(server.cable_in.passed, testing::IsEmpty());
    access(TLM_WRITE_COMMAND, reg::kSendDoorbell + 4, client.driver.qp());
    EXPECT_EQ(StatusOf(client.driver.AwaitCompletion()), WorkStatus::kSuccess);
    EXPECT_FALSE(client.Take(cause::kBadDoorbell));
  });
}

// Timing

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

// Ethernet

TEST_F(SystemcTest, CableCarriesRoceFrames) {
  Bytes message;
  Simulate([&] {
    message = client.Fill(0, 100);
    client.Do(client.Request(Opcode::kWrite, server, 100));
  });
  ASSERT_EQ(server.cable_in.passed.size(), 1);
  PacketPool pool;
  const DecodedFrame frame = DecodeFrame(server.cable_in.passed[0].data, pool).value();
  EXPECT_EQ(frame.macs.source, MacAddressOf(0));
  EXPECT_EQ(frame.macs.destination, MacAddressOf(1));
  EXPECT_EQ(frame.packet->route.destination, Ipv4AddressOf(1));
  EXPECT_EQ(frame.packet->destination_qp, server.driver.qp());
  EXPECT_TRUE(std::ranges::equal(frame.packet->bytes(), message));
}

Bytes PauseFrame(uint16_t quanta) {
  Bytes frame;
  for (const int word : {0x0180, 0xc200, 0x0001, 0x0200, 0, 0xffff, 0x8808, 0x0101, 0x00ff}) {
    frame.insert(frame.end(), {static_cast<std::byte>(word >> 8), static_cast<std::byte>(word)});
  }
  for (int priority = 0; priority < 8; ++priority) {
    frame.insert(frame.end(),
                 {static_cast<std::byte>(quanta >> 8), static_cast<std::byte>(quanta)});
  }
  frame.resize(60);
  return frame;
}

TEST(SystemcPauseTest, LastsForItsQuantaOrUntilItIsLifted) {
  TlmRig rig({.settings = {"network.link_rate=512Mbps", "network.link_delay=0s"}});
  const auto last_departure = [&] {
    const Tap::Passage& frame = rig.server.cable_in.passed.back();
    return frame.at - Rate::BitsPerSecond(512'000'000).TimeFor(frame.data.size() + 24);
  };
  rig.Simulate([&] {
    const SendEntry write = rig.client.Request(Opcode::kWrite, rig.server, 8);
    const Time paused = Now();
    EXPECT_EQ(rig.client.cable_in.Send(PauseFrame(300)), tlm::TLM_OK_RESPONSE);
    rig.client.Do(write);
    EXPECT_EQ(last_departure(), paused + 300us);

    rig.client.cable_in.Send(PauseFrame(0xffff));
    rig.client.driver.Post(write);
    Sleep(1ms);
    const Time lifted = Now();
    rig.client.cable_in.Send(PauseFrame(0));
    rig.client.driver.AwaitCompletion();
    EXPECT_EQ(last_departure(), lifted);
  });
}

TEST_F(SystemcTest, BadFramesAreRefusedAndOthersFramesIgnored) {
  Bytes frame;
  server.cable_in.admit = [&](Payload& payload, sc_time& /*delay*/) {
    frame.assign(DataOf(payload).begin(), DataOf(payload).end());
    return false;
  };
  Simulate([&] {
    const Bytes message = client.Fill(0, 64);
    client.driver.Post(client.Request(Opcode::kWrite, server, 64));
    Sleep(100us);
    Tap& cable = server.cable_in;
    for (auto end = frame.begin(); end != frame.end(); ++end) {
      EXPECT_EQ(cable.Send(Bytes(frame.begin(), end)), tlm::TLM_GENERIC_ERROR_RESPONSE);
    }
    Bytes damaged = frame;
    damaged[100] ^= std::byte{1};
    EXPECT_EQ(cable.Send(damaged), tlm::TLM_GENERIC_ERROR_RESPONSE);
    EXPECT_EQ(cable.Inject(TLM_READ_COMMAND, 0, frame), tlm::TLM_COMMAND_ERROR_RESPONSE);
    Bytes misaddressed = frame;
    misaddressed[5] = std::byte{9};
    EXPECT_EQ(cable.Send(misaddressed), tlm::TLM_OK_RESPONSE);
    Sleep(100us);
    EXPECT_EQ(server.Peek(0, 64), Bytes(64));

    EXPECT_EQ(cable.Send(frame), tlm::TLM_OK_RESPONSE);
    EXPECT_EQ(client.driver.AwaitCompletion().status, 0);
    EXPECT_EQ(server.Peek(0, 64), message);
  });
}

// Bad input

TEST(SystemcOptionsTest, WrongOnesAreExplained) {
  const auto complaint = [](const NicModule::Options& options) -> std::string {
    try {
      const NicModule nic("nic", options);
    } catch (const std::invalid_argument& error) {
      return error.what();
    }
    return "none";
  };
  EXPECT_THAT(complaint({.host = 8192}), HasSubstr("fauxnic: nic: host must be at most 8191"));
  EXPECT_THAT(complaint({.profile = "generik"}), HasSubstr("generik"));
  EXPECT_THAT(complaint({.settings = {"nic.mtuu=256"}}), HasSubstr("nic.mtu\""));
  EXPECT_THAT(complaint({.settings = {"nic.mtu"}}), HasSubstr("KEY=VALUE"));
  EXPECT_THAT(complaint({.settings = {"network.hosts=2"}}), HasSubstr("can't apply"));
  EXPECT_THAT(complaint({.settings = {"nic.host.poll=1us"}}), HasSubstr("can't apply"));
}

TEST(SystemcOptionsTest, AnotherTimeResolutionIsRefused) {
  sc_core::sc_set_time_resolution(1, sc_core::SC_NS);
  EXPECT_THROW(NicModule("nic", {}), std::invalid_argument);
}

TEST_F(SystemcTest, BadRegisterAccessesGetErrorResponses) {
  Simulate([&] {
    Tap& mmio = client.mmio;
    Bytes word(8);
    for (const uint64_t address : {0x38UL, 0x81UL, 0x84UL, 0x100UL, reg::kSize, ~7UL}) {
      EXPECT_EQ(mmio.Inject(TLM_READ_COMMAND, address, word), tlm::TLM_ADDRESS_ERROR_RESPONSE);
      EXPECT_EQ(mmio.Write(address, 0), tlm::TLM_ADDRESS_ERROR_RESPONSE);
    }
    for (const size_t size : {1, 2, 16, 4096}) {
      Bytes data(size);
      EXPECT_EQ(mmio.Inject(TLM_READ_COMMAND, 0, data), tlm::TLM_BURST_ERROR_RESPONSE);
    }
    EXPECT_EQ(mmio.Write(reg::kStatus, 1), tlm::TLM_COMMAND_ERROR_RESPONSE);
    EXPECT_EQ(mmio.Inject(TLM_READ_COMMAND, reg::kCommand, word), tlm::TLM_COMMAND_ERROR_RESPONSE);
    EXPECT_EQ(mmio.Write(reg::kSendDoorbell, 0, kNever), tlm::TLM_GENERIC_ERROR_RESPONSE);

    const auto spoilt = [&](const std::function<void(Payload&)>& spoil) {
      return mmio.Inject(TLM_READ_COMMAND, 0, word, {}, spoil);
    };
    unsigned char enable = 0;
    EXPECT_EQ(spoilt([&](Payload& read) { read.set_byte_enable_ptr(&enable); }),
              tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE);
    EXPECT_EQ(spoilt([](Payload& read) { read.set_streaming_width(4); }),
              tlm::TLM_BURST_ERROR_RESPONSE);
    EXPECT_EQ(spoilt([](Payload& read) { read.set_data_ptr(nullptr); }),
              tlm::TLM_GENERIC_ERROR_RESPONSE);

    EXPECT_EQ(mmio.Write(reg::kCommand, 0), tlm::TLM_OK_RESPONSE);
    EXPECT_EQ(mmio.Write(reg::kCommand, 0), tlm::TLM_GENERIC_ERROR_RESPONSE);
  });
}

TEST_F(SystemcTest, BadCommandsGetAStatus) {
  Simulate([&] {
    Driver& driver = client.driver;
    const uint64_t cq = driver.cq();
    const uint64_t idle = driver.Execute(Command::kCreateQp, {0, 1, cq, 0, 1, cq});
    auto expect = [&, row = 0](Status status, Command command,
                               std::initializer_list<uint64_t> arguments) mutable {
      ++row;
      EXPECT_EQ(driver.Try(command, arguments), status) << "in row " << row;
    };
    expect(Status::kUnknownCommand, Command{}, {});
    expect(Status::kBadArgument, Command::kRegisterMemory, {0, 0, 0});
    expect(Status::kBadArgument, Command::kRegisterMemory, {~0UL, 2, 0});
    expect(Status::kBadArgument, Command::kRegisterMemory, {0, kMaxRegionSize + 1, 0});
    expect(Status::kBadArgument, Command::kRegisterMemory, {0, 8, 17});
    expect(Status::kBadArgument, Command::kRegisterMemory, {0, 8, device::access::kRemoteWrite});
    expect(Status::kBadArgument, Command::kRegisterMemory, {0, 8, 0, 1});
    expect(Status::kNoSuchObject, Command::kDeregisterMemory, {client.key + (1UL << 32)});
    expect(Status::kBadArgument, Command::kCreateCq, {0, 3});
    expect(Status::kBadArgument, Command::kCreateCq, {4, 4});
    expect(Status::kBadArgument, Command::kCreateCq, {0, 1UL << 40});
    expect(Status::kBadArgument, Command::kCreateCq, {~31UL, 2});
    expect(Status::kWrongState, Command::kDestroyCq, {cq});
    expect(Status::kNoSuchObject, Command::kDestroyCq, {cq + 1});
    expect(Status::kBadArgument, Command::kCreateQp, {0, 0, cq, 0, 1, cq});
    expect(Status::kNoSuchObject, Command::kCreateQp, {0, 1, cq, 0, 1, cq + 1});
    expect(Status::kNoSuchObject, Command::kDestroyQp, {0});
    expect(Status::kNoSuchObject, Command::kQueryQp, {0});
    expect(Status::kNoSuchObject, Command::kConnectQp, {0, 1, 1, 1024});
    expect(Status::kWrongState, Command::kConnectQp, {driver.qp(), 1, 1, 1024});
    expect(Status::kBadArgument, Command::kConnectQp, {idle, 8192, 1, 1024});
    expect(Status::kBadArgument, Command::kConnectQp, {idle, 1, 1 << 24, 1024});
    for (const uint64_t mtu : {0, 128, 1000, 8192}) {
      expect(Status::kBadArgument, Command::kConnectQp, {idle, 1, 1, mtu});
    }
    expect(Status::kBadArgument, Command::kConnectQp, {idle, 1, 1, 1024, 0, 0, 32});
    expect(Status::kBadArgument, Command::kConnectQp, {idle, 1, 1, 1024, 0, 0, 0, 8});
    EXPECT_EQ(client.Do(client.Request(Opcode::kWrite, server, 8)).status, 0);
  });
}

TEST(SystemcLimitsTest, AreTheProfilesAndDestroyingMakesRoom) {
  TlmRig rig({.settings = {"nic.max_qp=1", "nic.max_cq=1", "nic.max_mr=1"}});
  Driver& driver = rig.client.driver;
  rig.Simulate([&] {
    const uint64_t cq = driver.cq();
    EXPECT_EQ(driver.Try(Command::kRegisterMemory, {0, 8}), Status::kLimitReached);
    EXPECT_EQ(driver.Try(Command::kCreateCq, {0, 1}), Status::kLimitReached);
    EXPECT_EQ(driver.Try(Command::kCreateQp, {0, 1, cq, 0, 1, cq}), Status::kLimitReached);
    driver.Post(rig.client.Request(Opcode::kWrite, rig.server, 500'000));
    Sleep(10us);
    driver.Execute(Command::kDestroyQp, {driver.qp()});
    driver.Execute(Command::kDestroyCq, {cq});
    driver.Execute(Command::kDeregisterMemory, {rig.client.key});
    const size_t transfers = rig.client.dma.passed.size();
    driver.CreateQueues();
    EXPECT_NE(driver.RegisterMemory(0, 8), rig.client.key);
    Sleep(1ms);
    EXPECT_EQ(rig.client.dma.passed.size(), transfers);
  });
}

TEST_F(SystemcTest, BadDoorbellsAreIgnoredAndReported) {
  Simulate([&] {
    const uint32_t qp = client.driver.qp();
    const uint32_t cq = client.driver.cq();
    const uint32_t idle = client.driver.Execute(Command::kCreateQp, {0, 1, cq, 0, 1, cq});
    for (const auto& [doorbell, queue, count] : {std::tuple(reg::kSendDoorbell, 0U, 1U),
                                                 {reg::kSendDoorbell, idle, 1},
                                                 {reg::kSendDoorbell, qp, Driver::kDepth + 1},
                                                 {reg::kReceiveDoorbell, qp, ~0U},
                                                 {reg::kCompletionDoorbell, cq + 1, 0},
                                                 {reg::kCompletionDoorbell, cq, 1}}) {
      client.cpu.WriteRegister(doorbell, device::Doorbell(queue, count));
      EXPECT_TRUE(client.Take(cause::kBadDoorbell)) << doorbell << ' ' << queue << ' ' << count;
    }
    EXPECT_EQ(client.Do(client.Request(Opcode::kWrite, server, 8)).status, 0);
    EXPECT_FALSE(client.Take(cause::kBadDoorbell));
  });
}

TEST(SystemcBadRequestTest, FailsAndFlushesWhatFollows) {
  using enum WorkStatus;
  using Case = std::pair<WorkStatus, void (*)(SendEntry&)>;
  const auto cases = std::to_array<Case>({
      {kLocalOperation, [](SendEntry& entry) { entry.opcode = Opcode{200}; }},
      {kLocalOperation, [](SendEntry& entry) { entry.flags |= 0x80; }},
      {kLocalOperation, [](SendEntry& entry) { entry.reserved[4] = 1; }},
      {kLocalOperation, [](SendEntry& entry) { entry.size = 5; }},
      {kLocalOperation,
       [](SendEntry& entry) { entry = {.flags = send_flag::kInline, .size = 65}; }},
      {kLocalLength, [](SendEntry& entry) { entry.segments[0].length = ~0U; }},
      {kLocalProtection, [](SendEntry& entry) { ++entry.segments[0].key; }},
      {kLocalProtection, [](SendEntry& entry) { entry.segments[0].address = kUnmapped; }},
      {kRemoteAccess, [](SendEntry& entry) { entry.remote_address = 0; }},
      {kRemoteOperation, [](SendEntry& entry) { entry.remote_address = kUnmapped; }},
  });
  for (const Case& bad : cases) {
    EXPECT_TRUE(PassesInChild([&] {
      TlmRig rig;
      rig.Simulate([&] {
        SendEntry write = rig.client.Request(Opcode::kWrite, rig.server, 8);
        bad.second(write);
        EXPECT_EQ(StatusOf(rig.client.Do(write)), bad.first);
        EXPECT_EQ(StatusOf(rig.client.Do({})), kFlushed);
        rig.client.driver.Post(ReceiveEntry{});
        EXPECT_EQ(StatusOf(rig.client.driver.AwaitCompletion()), kFlushed);
      });
    })) << "in case "
        << &bad - cases.data();
  }
}

TEST_F(SystemcTest, MalformedReceiveFailsAtBothEnds) {
  Simulate([&] {
    server.driver.Post(ReceiveEntry{.size = ~0U});
    EXPECT_EQ(StatusOf(client.Do({})), WorkStatus::kRemoteOperation);
    EXPECT_EQ(StatusOf(server.driver.AwaitCompletion()), WorkStatus::kLocalOperation);
  });
}

TEST_F(SystemcTest, UnreadableEntryFails) {
  client.dma.admit = [](Payload& payload, sc_time& /*delay*/) { return payload.is_write(); };
  Simulate([&] { EXPECT_EQ(StatusOf(client.Do({})), WorkStatus::kLocalOperation); });
}

TEST_F(SystemcTest, UnwritableCompletionBreaksItsQueuePair) {
  client.dma.admit = [](Payload& payload, sc_time& /*delay*/) { return payload.is_read(); };
  Simulate([&] {
    client.driver.Post(client.Request(Opcode::kWrite, server, 8));
    Sleep(100us);
    EXPECT_TRUE(client.Take(cause::kQueueError));
    EXPECT_EQ(client.driver.Execute(Command::kQueryQp, {client.driver.qp()}), kErrorState);
  });
}

TEST_F(SystemcTest, CompletionsThatAreNeverTakenOverrun) {
  Simulate([&] {
    for (uint32_t i = 0; i <= Driver::kDepth; ++i) {
      EXPECT_FALSE(client.Take(cause::kQueueError));
      client.driver.Post(client.Request(Opcode::kWrite, server, 8));
      Sleep(100us);
    }
    EXPECT_TRUE(client.Take(cause::kQueueError));
    EXPECT_EQ(client.driver.AwaitCompletion().count, 1);
  });
}

TEST_F(SystemcTest, PlatformCanBeDestroyedInTheMiddleOfADma) {
  int writes = 0;
  server.dma.admit = [&](Payload& /*payload*/, sc_time& /*delay*/) {
    if (++writes == 3) Sleep(1s);
    return true;
  };
  Load([&] { client.Do(client.Request(Opcode::kWrite, server, 50'000)); });
  sc_core::sc_start(Span(1ms));
  EXPECT_EQ(writes, 3);
  server.dma.admit = [](Payload& /*payload*/, sc_time& /*delay*/) {
    ADD_FAILURE() << "a destructor used the socket";
    return false;
  };
}

// Values are mostly plausible, or the first check would refuse them all.
void Babble(TlmRig& rig, RandomStream& random, uint32_t qp) {
  const auto any = [&] {
    const auto values = std::to_array<uint64_t>({0, 1, 2, 8, 1024, qp, rig.client.key, kSpareRing,
                                                 TlmHost::kBuffer, kUnmapped, random.Next()});
    return values[random.Next() % values.size()];
  };
  const auto few = [&](int count) { return static_cast<uint8_t>(random.Next() % count); };
  TlmHost& host = rig.client;
  SendEntry entry = host.Request(Opcode{few(6)}, rig.server, few(2) == 0 ? 8 : 3000);
  if (few(4) == 0) entry.segments[0].address = any();
  host.cpu.Store(kSpareRing + (few(4) * sizeof(entry)), &entry, sizeof(entry));
  host.mmio.Write(reg::kSendDoorbell + (8 * few(3)), device::Doorbell(qp, few(5)));
  if (few(8) == 0) host.driver.Try(Command{few(10)}, {any(), any(), any()});

  PacketPool pool;
  const PacketPtr packet = pool.New();
  packet->route = {.source = Ipv4AddressOf(1), .destination = Ipv4AddressOf(0)};
  packet->opcode = few(8) == 0 ? few(256) : few(21);
  packet->partition_key = kDefaultPartition;
  packet->destination_qp = qp;
  packet->psn = few(3);
  packet->syndrome = few(2) == 0 ? 0 : few(256);
  packet->remote_address = any();
  packet->remote_key = host.key;
  packet->remote_length = any();
  packet->payload_size = any() % 2048;
  host.cable_in.Send(EncodeFrame(*packet, {.destination = MacAddressOf(0)}));
  Sleep(few(100) * 20ns);
}

TEST_F(SystemcTest, GarbageOnOneQueuePairLeavesAnotherWorking) {
  Simulate([&] {
    RandomStream random(1, "garbage");
    Driver& driver = client.driver;
    for (int round = 0; round < 300; ++round) {
      const uint64_t cq = driver.Execute(Command::kCreateCq, {2 * kSpareRing, 4});
      const uint32_t qp =
          driver.Execute(Command::kCreateQp, {kSpareRing, 4, cq, kSpareRing + 0x1000, 4, cq});
      driver.Execute(Command::kConnectQp, {qp, 1, 0, 1024, 0, 0, 1});
      for (int step = 0; step < 8; ++step) Babble(*this, random, qp);
      driver.Try(Command::kDestroyQp, {qp});
    }
    client.key = driver.RegisterMemory(TlmHost::kBuffer, 100);
    const Bytes message = client.Fill(0, 100);
    EXPECT_EQ(client.Do(client.Request(Opcode::kWrite, server, 100)).status, 0);
    EXPECT_EQ(server.Peek(0, 100), message);
  });
}

}  // namespace
}  // namespace fauxnic::test

// CTest names one test at a time. Run by hand, this gives each a process.
int sc_main(int argc, char** argv) {
  const bool all = argc == 1;
  testing::InitGoogleTest(&argc, argv);
  if (!all) return RUN_ALL_TESTS();
  const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  bool passed = true;
  for (int i = 0; i < tests.total_test_suite_count(); ++i) {
    const testing::TestSuite& suite = *tests.GetTestSuite(i);
    for (int j = 0; j < suite.total_test_count(); ++j) {
      GTEST_FLAG_SET(filter, std::string(suite.name()) + "." + suite.GetTestInfo(j)->name());
      passed &= fauxnic::test::PassesInChild([] { std::ignore = RUN_ALL_TESTS(); });
    }
  }
  return passed ? 0 : 1;
}
