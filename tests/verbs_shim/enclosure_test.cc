// Small payloads that the shim copies into the send ring. The fabric is stopped while they are
// posted, so that what arrives shows when each buffer was read.

#include <sys/mman.h>
#include <sys/single_threaded.h>

#include <csignal>
#include <fstream>
#include <string>
#include <thread>

#include "tests/support/pages.h"
#include "tests/support/verbs_fixture.h"

namespace fauxnic::test {
namespace {

class Enclosures : public PairTest {
 protected:
  enum Moment : uint8_t { kAtThePost = 1, kAsItSpun, kLater };

  // Cables of no length, so that a read returns before the next request has waited long.
  Enclosures() : PairTest({"network.link_delay=0ns", "network.switch_delay=0ns"}) {}
  explicit Enclosures(const Settings& settings) : PairTest(settings) {}

  void SetUp() override {
    if (__libc_single_threaded == 0) GTEST_SKIP() << "an earlier test has started a thread";
  }

  void Write(uint32_t length, uint64_t to = 0, unsigned flags = 0) const {
    ibv_send_wr request = client.Request(IBV_WR_RDMA_WRITE);
    request.wr.rdma.remote_addr += to;
    request.send_flags |= flags;
    Require(client.Post(request, {source(length)}) == 0, "posting");
  }
  ibv_sge source(uint32_t length) const {
    return {reinterpret_cast<uint64_t>(page.get()), length, mr->lkey};
  }

  // The source's first byte tells the moments apart. The fabric goes on after the last.
  void PostAndSpin(const auto& post) {
    kill(fabric_, SIGSTOP);
    while (!FabricHasStopped()) std::this_thread::yield();
    *page = std::byte{kAtThePost};
    post();
    *page = std::byte{kAsItSpun};
    Spin();
    *page = std::byte{kLater};
    kill(fabric_, SIGCONT);
  }

  // On a queue that stays empty.
  void Spin() const {
    ibv_wc wc{};
    for (int i = 0; i < 50; ++i) ibv_poll_cq(client.receive_cq.get(), 1, &wc);
  }

  int Arrival(int completions = 1) const {
    while (completions-- > 0) EXPECT_THAT(client.NextSend(), HasStatus(IBV_WC_SUCCESS));
    return server.buffer[0];
  }

  Mapping page = NewPages(1);
  Owned<ibv_mr> mr = Own(ibv_reg_mr(client.pd.get(), page.get(), kPageSize, kAllAccess));

 private:
  bool FabricHasStopped() const {
    std::string status;
    std::getline(std::ifstream("/proc/" + std::to_string(fabric_) + "/stat"), status);
    return status.find(") T ") != std::string::npos;
  }

  pid_t fabric_ = FabricPid();
};

TEST_F(Enclosures, ASmallBufferIsReadOnceItsThreadSpins) {
  for (const uint32_t length : {1, 8, 44}) {
    page.get()[length - 1] = std::byte{kAsItSpun};
    PostAndSpin([&] { Write(length); });
    EXPECT_EQ(Arrival(), kAsItSpun);
    EXPECT_EQ(server.buffer[length - 1], kAsItSpun);
  }
}

TEST_F(Enclosures, ALongerOneIsReadAtItsDma) {
  PostAndSpin([&] { Write(45); });
  EXPECT_EQ(Arrival(), kLater);
}

TEST_F(Enclosures, AProcessThatHasHadThreadsHasNone) {
  std::thread([] {}).join();
  PostAndSpin([&] { Write(8); });
  EXPECT_EQ(Arrival(), kLater);
}

class CheckedEnclosures : public Enclosures {
 protected:
  CheckedEnclosures() : Enclosures({"--check", "--suppress=buffer-changed"}) {}
};

TEST_F(CheckedEnclosures, AreLeftOut) {
  PostAndSpin([&] { Write(8); });
  EXPECT_EQ(Arrival(), kLater);
}

TEST_F(Enclosures, ARequestBehindAFenceSendsWhatWasFetched) {
  server.buffer[0] = 77;
  PostAndSpin([&] {
    Require(client.Post(client.Request(IBV_WR_RDMA_READ), {source(8)}) == 0, "posting");
    Write(8, 64, IBV_SEND_FENCE);
    Write(8);
  });
  EXPECT_EQ(Arrival(3), 77);
}

// Or a counter that is written from its own variable could go backwards.
TEST_F(Enclosures, NoRequestSendsOlderBytesThanTheOneBeforeIt) {
  PostAndSpin([&] {
    Write(100);
    Write(8);
  });
  EXPECT_EQ(Arrival(2), kLater);
}

TEST_F(Enclosures, NoneOutlivesItsRequestInAReusedSlot) {
  for (uint32_t slot = 0; slot < client.options.capacities.max_send_wr; ++slot) {
    PostAndSpin([&] { Write(8); });
    ASSERT_EQ(Arrival(), kAsItSpun);
  }
  PostAndSpin([&] {
    Write(8, 64);
    Write(8);
  });
  EXPECT_EQ(Arrival(2), kLater);
}

TEST_F(Enclosures, ARequestThatIsHeldUpReadsItsBufferAfterAll) {
  ASSERT_EQ(client.SetState(IBV_QPS_SQD), 0);
  PostAndSpin([&] { Write(8); });
  Peer::Drain(client.send_cq.get());
  ASSERT_EQ(client.SetState(IBV_QPS_RTS), 0);
  EXPECT_EQ(Arrival(), kLater);
}

TEST_F(Enclosures, AnUnmappedSourceFailsItsRequestAndNotTheProgram) {
  munmap(page.get(), kPageSize);
  Write(8);
  Spin();
  EXPECT_THAT(client.NextSend(), HasStatus(IBV_WC_LOC_PROT_ERR));
}

// Under the sanitizers, a courier that kept the first queue pair would be caught at the spin.
TEST_F(Enclosures, AreForgottenWithTheirQueuePair) {
  Write(8);
  client.qp.reset();
  Spin();
  client.qp = client.NewQp();
  server.qp = server.NewQp();
  client.Connect(server.card());
  server.Connect(client.card());
  PostAndSpin([&] { Write(8); });
  EXPECT_EQ(Arrival(), kAsItSpun);
}

}  // namespace
}  // namespace fauxnic::test
