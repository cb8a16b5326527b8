// A client that speaks the protocol badly, beside programs that must not notice.

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <cstring>
#include <map>

#include "core/random.h"
#include "nic_model/abi/doorbells.h"
#include "tests/support/child_process.h"
#include "tests/support/raw_context.h"
#include "tests/support/verbs_fixture.h"
#include "verbs_shim/channel/client.h"
#include "verbs_shim/channel/mapping.h"

namespace fauxnic::test {
namespace {

// It is on the bystanders' client's host.
struct RawClient : RawContext {
  // An RC queue pair that is connected to itself. `model` supplies the attributes.
  channel::CreateQp::Reply MakeLoop(Peer& model) {
    domain = Make(channel::CreateDomain{}).handle;
    cq = Make(channel::CreateCq{.depth = 64, .channel = 0, .element = 1});
    const auto qp = Make(channel::CreateQp{
        IBV_QPT_RC, domain, cq.handle, cq.handle, 0, {16, 16, 2, 2, 32}, 2, 3, 4});
    model.remote = {.gid = model.card().gid, .qp = qp.number, .key = 0, .address = 0};
    for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
      const auto [attributes, mask] = model.StepTo(state);
      Make(channel::ModifyQp{qp.handle, static_cast<uint32_t>(mask), attributes});
    }
    return qp;
  }

  channel::Handle domain = 0;
  channel::CreateCq::Reply cq{};
};

// Every test ends by checking that the bystanders are as they were, and still work.
class Garbage : public PairTest {
 protected:
  using PairTest::PairTest;

  void TearDown() override {
    EXPECT_EQ(client.buffer, Pattern(client.buffer.size(), 0));
    EXPECT_EQ(server.buffer, Pattern(server.buffer.size(), 1));
    ASSERT_EQ(client.Post(IBV_WR_RDMA_WRITE, 4096, 77), 0);
    EXPECT_THAT(Collect(client.send_cq, 1), ElementsAre(Completed(77)));
    EXPECT_FALSE(client.NextEvent(0ms));
  }

  // Mostly zeros and small numbers, which get further than noise does.
  void Scramble(std::span<std::byte> bytes) {
    const double density = random.Chance(0.2) ? 1 : 0.1;
    for (std::byte& byte : bytes) {
      byte = static_cast<std::byte>(
          random.Chance(density) ? random.Below(random.Chance(0.5) ? 5 : 256) : 0);
    }
  }

  RandomStream random{1, "garbage"};
  Peer model{0};
};

TEST_F(Garbage, AMalformedCommandEndsOnlyItsOwnConnection) {
  for (const size_t size : {size_t{1}, sizeof(channel::CommandHeader), size_t{100}, size_t{5000}}) {
    RawClient raw;
    ASSERT_GT(send(raw.connection.fd(), std::vector<char>(size, 5).data(), size, 0), 0);
    EXPECT_FALSE(raw.connected()) << size;
  }
}

TEST_F(Garbage, AnotherProtocolVersionIsToldSo) {
  const UniqueFd socket = channel::Connect(FabricAddress());
  const channel::Hello hello = {.version = channel::kProtocolVersion + 1, .host = 0};
  ASSERT_TRUE(channel::SendMessage(socket.get(), channel::BytesOf(channel::CommandHeader{}),
                                   channel::BytesOf(hello)));
  std::array<char, 200> reply{};
  ASSERT_GT(recv(socket.get(), reply.data(), reply.size() - 1, 0), 0);
  EXPECT_THAT(&reply[sizeof(channel::ReplyHeader)], ::testing::HasSubstr("different releases"));
}

template <typename... Commands, typename Visit>
void ForEachCommand(Visit visit) {
  (visit(Commands{}), ...);
}

// A sanitizer maps terabytes, and registering those would rightly take minutes.
void SpareHugeRange(channel::CreateRegion& region) {
  if (region.length >> 30 != 0 && region.address >> 47 == 0) region.unpinnable = 1;
}

TEST_F(Garbage, WellFormedCommandsWithRandomContentAreAllAnswered) {
  for (int round = 0; round < 10; ++round) {
    RawClient raw;
    raw.MakeLoop(model);
    for (int step = 0; step < 100; ++step) {
      ForEachCommand<channel::CreateRegion, channel::CreateAddress, channel::CreateCq,
                     channel::ResizeCq, channel::CreateSrq, channel::ModifySrq, channel::QuerySrq,
                     channel::CreateQp, channel::ModifyQp, channel::QueryQp, channel::DestroyRegion,
                     channel::DestroyCq, channel::DestroySrq, channel::DestroyDomain,
                     channel::QueryPort, channel::LimitQp, channel::QueryClock,
                     channel::CreateDomain, channel::ModifyRegion, channel::Prefetch,
                     channel::CreateWindow, channel::DestroyWindow, channel::CreateDeviceMemory,
                     channel::DestroyDeviceMemory, channel::OpenXrcd, channel::CloseXrcd,
                     channel::OpenQp, channel::JoinGroup, channel::LeaveGroup>([&](auto command) {
        Scramble(std::as_writable_bytes(std::span(&command, 1)));
        if (const uint32_t first = 1; sizeof(command) >= sizeof(first) && random.Chance(0.7)) {
          std::memcpy(static_cast<void*>(&command), &first,
                      std::min(sizeof(first), sizeof(command)));
        }
        if constexpr (std::is_same_v<decltype(command), channel::CreateRegion>) {
          SpareHugeRange(command);
        } else if constexpr (std::is_same_v<decltype(command), channel::ModifyRegion>) {
          SpareHugeRange(command.becomes);
        }
        ASSERT_NE(raw.Try(command), EIO);
      });
    }
  }
}

class PacingGarbage : public Garbage {
 protected:
  PacingGarbage()
      : Garbage({"nic.profile=mlx5", "nic.pacer.rate_table=8", "nic.pacer.max_groups=16"}) {}
};

TEST_F(PacingGarbage, RandomCommandsAreAllAnsweredUnderTraffic) {
  std::map<channel::CommandType, int> accepted;
  for (int round = 0; round < 30; ++round) {
    RawClient raw;
    const auto qp = raw.MakeLoop(model);
    const auto small = [&] { return static_cast<uint32_t>(random.Below(5)); };
    const auto share = [&] { return channel::ElementShare{small(), small(), small()}; };
    const auto attempt = [&](auto command) {
      if (random.Chance(0.3)) Scramble(std::as_writable_bytes(std::span(&command, 1)));
      const int error = raw.Try(command);
      ASSERT_NE(error, EIO);
      accepted[command.kType] += error == 0 ? 1 : 0;
    };
    raw.Make(channel::CreateElement{});
    raw.Make(channel::CreateElement{1, 1, {}});
    for (uint64_t step = 1; step <= 16; ++step) {
      attempt(channel::LimitQp{qp.handle, {small(), small(), 0, 0}});
      attempt(channel::CreateRateEntry{{htobe32(small()), small(), 0, 0, {}}, small()});
      attempt(channel::CreateElement{small(), small() % 2, share()});
      attempt(channel::ModifyElement{small(), share()});
      attempt(channel::AttachQp{qp.handle, small(), small()});
      // An entry of zeros is a send, which is tried again and again for want of a receive.
      raw.Ring({0, step, qp.number, 0, abi::DoorbellKind::kSend, 0});
      attempt(channel::DestroyRateEntry{small()});
      attempt(channel::DestroyElement{small() * small()});
    }
    raw.connection.Finish();
  }
  for (const auto& [type, count] : accepted) EXPECT_GT(count, 5) << static_cast<int>(type);
}

TEST_F(Garbage, OnlyAnMlx5TakesItsCommands) {
  RawClient raw;
  EXPECT_EQ(raw.Try(channel::CreateRateEntry{{htobe32(100), 0, 0, 0, {}}, 0}), EOPNOTSUPP);
  EXPECT_EQ(raw.Try(channel::CreateElement{}), EOPNOTSUPP);
}

TEST_F(Garbage, AWildLengthIsRefusedAndNotPinned) {
  RawClient raw;
  raw.MakeLoop(model);
  constexpr uint64_t kNowhere = uint64_t{1} << 60;
  EXPECT_EQ(raw.Try(channel::CreateRegion{1, 0, kNowhere, uint64_t{1} << 40, kNowhere, 0}), EFAULT);
}

TEST_F(Garbage, ScrambledRingsHarmOnlyTheirOwner) {
  int failed = 0;
  for (int round = 0; round < 200; ++round) {
    RawClient raw;
    const auto qp = raw.MakeLoop(model);
    // All three rings, and in some rounds their headers too.
    const uint64_t start =
        round % 2 == 0 ? raw.cq.ring : qp.receive_ring + sizeof(abi::WorkRingHeader);
    Scramble({raw.arena.At(start), qp.send_ring + 2000 - start});
    if (round % 2 != 0)
      reinterpret_cast<abi::WorkRingHeader*>(raw.arena.At(qp.receive_ring))->produced = 16;
    raw.Ring({.time_ps = static_cast<int64_t>(random.Next()),
              .produced = random.Chance(0.8) ? random.Below(17) : random.Next(),
              .qp = qp.number,
              .thread = 0,
              .kind = abi::DoorbellKind::kSend,
              .work_ps = static_cast<uint32_t>(random.Next())});
    RoundTrip();
    if (raw.Make(channel::QueryQp{qp.handle}).qp_state == IBV_QPS_ERR) ++failed;
  }
  EXPECT_GT(failed, 50);
}

TEST_F(Garbage, AnImpossibleDoorbellCountCostsItsOwnerTheDevice) {
  RawClient raw;
  raw.page->doorbells_rung = UINT64_MAX / 2;
  RoundTrip();
  EXPECT_FALSE(raw.connected());
}

TEST_F(Garbage, SharedMemoryCannotBeShrunkNorTheFabricsPageWritten) {
  const RawClient raw;
  const int fabric_page = raw.fds[channel::kFabricPageFile].get();
  EXPECT_NE(ftruncate(raw.arena.fd(), 0), 0);
  EXPECT_NE(ftruncate(fabric_page, 0), 0);
  EXPECT_EQ(pwrite(fabric_page, "x", 1, 0), -1);
  EXPECT_FALSE(MapShared(fabric_page, 0, 8, PROT_WRITE));
}

TEST_F(Garbage, AClientThatNeverReadsItsRepliesIsDropped) {
  const RawClient raw;
  const channel::CommandHeader query = {channel::CommandType::kQueryDevice, 0, 0, 0};
  int sent = 0;
  while (channel::SendMessage(raw.connection.fd(), channel::BytesOf(query),
                              channel::BytesOf(channel::QueryDevice{}))) {
    ASSERT_LT(++sent, 100'000);
  }
}

TEST_F(Garbage, AnotherProcesssHandlesQueuePairsAndKeysAreOfNoUse) {
  ChildProcess other([&](ChildProcess&) {
    RawClient raw;
    Require(raw.Try(channel::DestroyQp{client.qp->handle}) == EINVAL &&
                raw.Try(channel::QueryQp{client.qp->handle}) == EINVAL &&
                raw.Try(channel::DestroyRegion{client.mr->handle}) == EINVAL &&
                raw.Try(channel::CreateRegion{client.pd->handle, 0, 4096, 8, 4096, 0}) == EINVAL,
            "refusing the handles");
    raw.Ring({0, 1000, client.qp->qp_num, 0, abi::DoorbellKind::kSend, 0});
    Require(raw.connected(), "ignoring the doorbell");

    const ConnectedPair own;
    Require(own.client.Post(own.client.Request(IBV_WR_RDMA_READ), {client.At(0, 64)}) == 0 &&
                own.client.NextSend().status == IBV_WC_LOC_PROT_ERR,
            "refusing the local key");
    ConnectedPair again;
    again.client.remote = client.remote;
    Require(again.client.Post(IBV_WR_RDMA_WRITE, 64) == 0 &&
                again.client.NextSend().status == IBV_WC_REM_ACCESS_ERR,
            "refusing the remote key");
  });
  EXPECT_EQ(other.Wait(), 0);
}

TEST_F(Garbage, AnotherUserCannotJoin) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can become another user";
  ChildProcess stranger([](ChildProcess&) {
    Require(setuid(65534) == 0 && OpenDevice(0) == nullptr, "hiding the device");
    // The shim gives up by itself, so the fabric's own check is tried without it.
    const UniqueFd socket = channel::Connect(FabricAddress());
    const channel::Hello hello = {.version = channel::kProtocolVersion, .host = 0};
    channel::SendMessage(socket.get(), channel::BytesOf(channel::CommandHeader{}),
                         channel::BytesOf(hello));
    char byte = 0;
    Require(socket && recv(socket.get(), &byte, 1, 0) <= 0, "hanging up");
  });
  EXPECT_EQ(stranger.Wait(), 0);
}

}  // namespace
}  // namespace fauxnic::test
