// What the module does for a driver that uses it rightly, and what it puts on its cable.

#include <algorithm>

#include <gmock/gmock.h>

#include "tests/support/systemc_fixture.h"
#include "transport/roce_codec.h"

namespace fauxnic::test {
namespace {

namespace cause = device::cause;
namespace reg = device::reg;
namespace send_flag = device::send_flag;
using device::CompletionEntry;
using device::Opcode;
using device::ReceiveEntry;
using device::SendEntry;
using example::Driver;
using sc_core::sc_time;
using tlm::TLM_READ_COMMAND;
using tlm::TLM_WRITE_COMMAND;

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

}  // namespace
}  // namespace fauxnic::test
