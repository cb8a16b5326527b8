// A client that fills URMA's commands and rings with nonsense, beside programs that must not
// notice.

#include <sys/eventfd.h>

#include <bit>
#include <cstdlib>
#include <map>

#include "core/random.h"
#include "nic_model/abi/doorbells.h"
#include "nic_model/abi/urma.h"
#include "tests/verbs_shim/urma/rig.h"
#include "verbs_shim/channel/client.h"
#include "verbs_shim/channel/mapping.h"
#include "verbs_shim/channel/urma.h"

namespace fauxnic::test::urma {
namespace {

namespace commands = channel::urma;

class UrmaGarbage : public UrmaPairTest {
 protected:
  static constexpr uint32_t kDepth = 16;

  // It has the domain 1, and a JFC, JFR and jetty that are each the first of their kind.
  UrmaGarbage() {
    EXPECT_EQ(raw_.Open(std::getenv(channel::kSocketVariable), 0), 0);
    channel::OpenContext::Reply port{};
    EXPECT_EQ(raw_.Call(channel::OpenContext{}, port, {.receive = &fds_}), 0);
    arena_ = ArenaMap(std::move(fds_[channel::kArenaFile]));
    Make(channel::EnableDma{reinterpret_cast<uint64_t>(&page().canary)});
    Make(channel::CreateDomain{});
    jfc_ = Make(commands::CreateJfc{1024, 0, 1, 2});
    Make(kJfr);
    jetty_ = Make(kJetty);
  }

  void TearDown() override {
    raw_.Finish();
    EXPECT_THAT(server_.memory, Holds(Bytes(kMemorySize)));
    EXPECT_THAT(client_.Do(client_.Make(URMA_OPC_WRITE, 8)), Done(1));
  }

  template <typename Command>
  typename Command::Reply Make(const Command& command) {
    typename Command::Reply reply{};
    EXPECT_EQ(raw_.Call(command, reply), 0) << raw_.complaint();
    return reply;
  }

  // Changes a few bytes, mostly to small numbers, which get further than noise does.
  template <typename T>
  T Damaged(const T& original) {
    T value = original;
    for (std::byte& byte : std::as_writable_bytes(std::span(&value, 1))) {
      if (random_.Chance(2.0 / sizeof(T)))
        byte = static_cast<std::byte>(random_.Below(random_.Chance(0.7) ? 5 : 256));
    }
    return value;
  }

  abi::ContextPage& page() { return *reinterpret_cast<abi::ContextPage*>(arena_.At(0)); }

  static constexpr commands::CreateJfr kJfr = {1, 1, 0, kDepth, 1, URMA_TM_RM, 1, 0, 0, 3, 4};
  static constexpr commands::CreateJfs kJetty = {1,       1, 1, 1, 0, kDepth, 1, 0, URMA_TM_RM,
                                                 URMA_OI, 0, 0, 8, 0, 1,      5, 6};

  RandomStream random_{1, "garbage"};
  channel::Client raw_;
  channel::Descriptors fds_;
  ArenaMap arena_;
  commands::QueueCreated jfc_{};
  commands::QueueCreated jetty_{};
};

TEST_F(UrmaGarbage, DamagedCommandsAreAllAnswered) {
  std::map<channel::CommandType, std::map<bool, int>> outcomes;
  const auto attempt = [&]<typename Command>(Command command) {
    typename Command::Reply reply{};
    const int error = raw_.Call(Damaged(command), reply);
    ASSERT_NE(error, EIO);
    ++outcomes[Command::kType][error == 0];
  };
  for (int step = 0; step < 300; ++step) {
    const auto small = [&] { return static_cast<uint32_t>(random_.Below(4)); };
    const auto spare = [&] { return static_cast<uint32_t>(2 + random_.Below(20)); };
    attempt(commands::CreateJfc{4, 0, 1, 2});
    attempt(kJfr);
    attempt(kJetty);
    attempt(commands::WakeJfc{small()});
    attempt(commands::ModifyJfr{small(), small(), small(), small()});
    attempt(commands::ModifyJfs{small(), 1, small()});
    attempt(commands::FlushJfs{small()});
    attempt(commands::DestroyJfs{spare()});
    attempt(commands::DestroyJfr{spare()});
    attempt(commands::DestroyJfc{spare()});
  }
  for (const auto& [type, counts] : outcomes)
    EXPECT_EQ(counts.size(), 2U) << static_cast<int>(type);
}

TEST_F(UrmaGarbage, DamagedRequestsEachGetARecord) {
  constexpr uint64_t kRequests = 50 * kDepth;
  const size_t stride = abi::SendStride(1, 0);
  const abi::WorkRing ring(arena_.At(jetty_.ring), kDepth, stride);
  const abi::urma::SendExtensions extensions(arena_.At(jetty_.ring), kDepth, stride);
  const abi::CompletionRing records(arena_.At(jfc_.ring), 1024, sizeof(abi::urma::Record));
  const urma_jetty_id_t& bystander = server_.jetty->jetty_id;
  for (uint64_t position = 0; position < kRequests;) {
    for (uint32_t i = 0; i < kDepth; ++i, ++position) {
      abi::SendEntry entry{};
      entry.opcode = static_cast<abi::SendOpcode>(random_.Below(9));
      entry = Damaged(entry);
      entry.flags |= abi::send_flag::kSignalled;
      *reinterpret_cast<abi::SendEntry*>(ring.slot(position)) = entry;
      extensions[position] = Damaged(abi::urma::SendExtension{
          std::bit_cast<std::array<uint8_t, 16>>(bystander.eid), 0, bystander.id, 0, 0, 0, {}});
    }
    page().doorbells[page().doorbells_rung] = {
        0, position, jetty_.number, 0, abi::DoorbellKind::kSend, 0};
    ++page().doorbells_rung;
    eventfd_write(fds_[channel::kWakeEvent].get(), 1);
    ASSERT_TRUE(RunUntil([&] { return records.header().produced == position; })) << position;
  }
}

}  // namespace
}  // namespace fauxnic::test::urma
