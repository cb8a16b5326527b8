// Entries written by hand: the writes that Debian's libefa lacks, and those that no libefa writes.

#include <bit>
#include <cstring>

#include "core/random.h"
#include "tests/support/raw_context.h"
#include "tests/verbs_shim/efa/endpoint.h"
#include "verbs_shim/channel/efa.h"

namespace fauxnic::test::efa {
namespace {

namespace command = channel::efa;
using abi::efa::CompletionEntry;
using abi::efa::Opcode;
using abi::efa::SendEntry;

constexpr uint32_t kDepth = 16;
constexpr uint32_t kLength = 70'000;  // More than a completion's first field for it can hold.

// An SRD queue pair on host 0 with no provider, and a peer on host 1 under libefa.
class EfaEntries : public EfaTest {
 protected:
  EfaEntries() {
    for (const auto& [state, mask] :
         {std::pair<ibv_qp_state, uint32_t>{IBV_QPS_INIT,
                                            IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY},
          {IBV_QPS_RTR, 0},
          {IBV_QPS_RTS, IBV_QP_SQ_PSN}}) {
      command::ModifyQp modify{{qp.handle, mask | IBV_QP_STATE, {}}};
      modify.attributes.qp_state = state;
      modify.attributes.port_num = 1;
      modify.attributes.qkey = kQueueKey;
      raw.Make(modify);
    }
    server.AddressOf(own_gid);
  }

  command::CreateQp Shape() const {
    return {IBV_QPT_DRIVER, domain, cq.handle, cq.handle, {kDepth, kDepth, 2, 1, 0}, kDepth, 1};
  }

  SendEntry Write(uint32_t length) const {
    SendEntry entry{};
    entry.control = SendEntry::kIsHeader | static_cast<uint8_t>(Opcode::kWrite);
    entry.framing = SendEntry::kFirst | SendEntry::kLast | SendEntry::kSignalled;
    entry.remote_qp = static_cast<uint16_t>(server.qp->qp_num);
    entry.size = 1;
    entry.address_handle = static_cast<uint16_t>(address.number);
    entry.queue_key = kQueueKey;
    entry.buffers = {{{length, server.mr->rkey, server.address(3)},
                      {length, key, reinterpret_cast<uint64_t>(memory.data())}}};
    return entry;
  }

  CompletionEntry Complete(SendEntry entry) {
    entry.request = static_cast<uint16_t>(posted + 100);
    rings.send(posted++) = entry;
    raw.Ring({0, posted, qp.number, 1, abi::DoorbellKind::kSend, 0});
    const CompletionEntry completion = NextCompletion();
    EXPECT_EQ(completion.request, entry.request);
    return completion;
  }

  CompletionEntry NextCompletion() {
    std::byte* const start = raw.arena.At(cq.memory);
    abi::CompletionRingHeader& header = reinterpret_cast<command::CqPage*>(start)->header;
    Require(RunUntil([&] { return header.produced > header.consumed; }), "a completion");
    const CompletionEntry entry =
        reinterpret_cast<CompletionEntry*>(start + command::kPageSize)[header.consumed % kDepth];
    ++header.consumed;
    return entry;
  }

  Endpoint server{{.host = 1, .memory = 2 * kLength}};
  const Bytes untouched = server.memory;
  Bytes memory = Pattern(kLength, 7);
  ibv_gid own_gid = Endpoint({.host = 0}).gid();
  RawContext raw;
  channel::Handle domain = raw.Make(channel::CreateDomain{}).handle;
  uint32_t key =
      raw.Make(channel::CreateRegion{domain, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE,
                                     reinterpret_cast<uint64_t>(memory.data()), memory.size(),
                                     reinterpret_cast<uint64_t>(memory.data()), 0})
          .key;
  command::CreateAddress::Reply address =
      raw.Make(command::CreateAddress{domain, std::to_array(server.gid().raw)});
  command::CreateCq::Reply cq =
      raw.Make(command::CreateCq{kDepth, sizeof(CompletionEntry), 0, 0, 2});
  command::CreateQp::Reply qp = raw.Make(Shape());
  command::QpMemory rings{raw.arena.At(qp.memory), kDepth, kDepth};
  uint64_t posted = 0;
};

TEST_F(EfaEntries, AWriteLandsAndTakesNoReceive) {
  const CompletionEntry completion = Complete(Write(kLength));
  EXPECT_EQ(completion.status, Status::kOk);
  EXPECT_EQ(completion.flags, 0b0010'0011);  // A write, of the send queue, in the first phase.
  EXPECT_EQ(completion.qp, qp.number);
  Bytes expected = untouched;
  std::ranges::copy(memory, &expected[3]);
  EXPECT_EQ(server.memory, expected);
}

TEST_F(EfaEntries, AWriteWithAnImmediateTakesAReceiveThatGivesItsWholeLength) {
  rings.receive(0) = {0, 77, 0, abi::efa::ReceiveEntry::kFirst | abi::efa::ReceiveEntry::kLast};
  rings.page().receives.produced = 1;
  const uint32_t self = raw.Make(command::CreateAddress{domain, std::to_array(own_gid.raw)}).number;
  SendEntry entry = Write(kLength);
  entry.control |= SendEntry::kHasImmediate;
  entry.immediate = 0xabcd;
  entry.address_handle = static_cast<uint16_t>(self);
  entry.remote_qp = static_cast<uint16_t>(qp.number);
  entry.buffers[0] = entry.buffers[1];
  rings.send(0) = entry;
  raw.Ring({0, 1, qp.number, 1, abi::DoorbellKind::kSend, 0});

  const CompletionEntry arrival = NextCompletion();
  EXPECT_EQ(arrival.status, Status::kOk);
  EXPECT_EQ(arrival.flags, 0b0010'1101);  // A write with an immediate, of the receive queue.
  EXPECT_EQ(arrival.request, 77);
  EXPECT_EQ(arrival.immediate, 0xabcd);
  EXPECT_EQ(arrival.address_handle, self);
  EXPECT_EQ(arrival.length + (arrival.source[0] << 16) + (arrival.source[1] << 24), kLength);
}

TEST_F(EfaEntries, ABadWriteGetsItsCodeAndWritesNothing) {
  const auto readable =
      Own(ibv_reg_mr(server.pd.get(), server.memory.data(), 200, int{IBV_ACCESS_REMOTE_READ}));
  const auto expect = [&](Status status, auto spoil) {
    SendEntry entry = Write(100);
    spoil(entry);
    EXPECT_EQ(Complete(entry).status, status) << "entry " << posted;
  };
  expect(Status::kRemoteBadAddress, [](SendEntry& entry) { ++entry.buffers[0].key; });
  expect(Status::kRemoteBadAddress,
         [&](SendEntry& entry) { entry.buffers[0].key = readable->rkey; });
  expect(Status::kRemoteBadAddress, [&](SendEntry& entry) {
    entry = Write(kLength);
    entry.buffers[0].address += kLength;
  });
  expect(Status::kRemoteBadQp, [](SendEntry& entry) { ++entry.queue_key; });
  expect(Status::kBadLength, [&](SendEntry& entry) { entry = Write(command::kMaxRdmaSize + 1); });
  expect(Status::kInvalidLocalKey, [](SendEntry& entry) { ++entry.buffers[1].key; });
  expect(Status::kUnsupportedOperation, [](SendEntry& entry) { entry.control |= 3; });
  expect(Status::kUnsupportedOperation, [](SendEntry& entry) { entry.control |= entry.kInline; });
  expect(Status::kUnsupportedOperation, [](SendEntry& entry) { entry.size = 2; });
  expect(Status::kUnsupportedOperation, [](SendEntry& entry) { entry.framing = 0; });
  expect(Status::kUnsupportedOperation, [](SendEntry& entry) { ++entry.buffers[0].length; });
  expect(Status::kRemoteUnknownPeer, [&](SendEntry& /*entry*/) { server.addresses.clear(); });
  expect(Status::kInvalidAddressHandle,
         [&](SendEntry& /*entry*/) { raw.Make(command::DestroyAddress{address.handle}); });
  EXPECT_EQ(server.memory, untouched);
}

TEST_F(EfaEntries, RandomEntriesFailOneByOne) {
  RandomStream random(1, "entries");
  for (int i = 0; i < 300; ++i) {
    auto bytes = std::bit_cast<std::array<uint8_t, sizeof(SendEntry)>>(Write(100));
    for (uint8_t& byte : bytes) {
      if (random.Chance(0.05)) byte = static_cast<uint8_t>(random.Next());
    }
    auto entry = std::bit_cast<SendEntry>(bytes);
    entry.queue_key = 0;
    ASSERT_NE(Complete(entry).status, Status::kOk);
  }
  EXPECT_EQ(server.memory, untouched);
  EXPECT_EQ(Complete(Write(100)).status, Status::kOk);
}

TEST_F(EfaEntries, QueuesOfImpossibleShapesAreRefused) {
  for (const auto& [depth, size] :
       {std::pair{0U, 32U}, {3, 32}, {1 << 16, 32}, {16, 64}, {16, 0}}) {
    EXPECT_EQ(raw.Try(command::CreateCq{depth, size, 0, 0, 1}), EINVAL) << depth << " " << size;
  }
  for (const uint32_t depth : {0U, 8U, 24U, 1U << 31}) {
    command::CreateQp shape = Shape();
    shape.receive_depth = depth;
    EXPECT_EQ(raw.Try(shape), EINVAL) << depth;
  }
  EXPECT_EQ(raw.Try(command::DestroyCq{cq.handle}), EBUSY);
  EXPECT_EQ(raw.Try(command::DestroyQp{qp.handle + 1}), EINVAL);
}

}  // namespace
}  // namespace fauxnic::test::efa
