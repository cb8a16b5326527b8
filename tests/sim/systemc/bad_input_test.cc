// What the module makes of wrong options, registers, commands, entries and packets.

#include <array>
#include <stdexcept>

#include <gmock/gmock.h>

#include "nic_model/queue_pair.h"
#include "tests/support/systemc_fixture.h"
#include "transport/roce_codec.h"

namespace fauxnic::test {
namespace {

namespace cause = device::cause;
namespace reg = device::reg;
namespace send_flag = device::send_flag;
using device::Command;
using device::Opcode;
using device::ReceiveEntry;
using device::SendEntry;
using device::Status;
using example::Driver;
using sc_core::sc_time;
using testing::HasSubstr;
using tlm::TLM_READ_COMMAND;

constexpr uint64_t kUnmapped = example::Memory::kSize;
constexpr auto kErrorState = static_cast<uint32_t>(QpState::kError);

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
