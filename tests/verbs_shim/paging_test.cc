// On-demand paging. What its faults cost is tested on the model itself.

#include <sys/mman.h>

#include <algorithm>
#include <span>

#include "tests/support/verbs_fixture.h"
#include "verbs_shim/channel/mapping.h"

namespace fauxnic::test {
namespace {

constexpr int kOnDemand = kAllAccess | IBV_ACCESS_ON_DEMAND;

// The server offers a sparse gigabyte.
struct Paged : ConnectedPair {
  static constexpr size_t kSize = 1 << 30;

  explicit Paged(const PeerOptions& options = {}) : ConnectedPair(options) {
    client.remote.key = region->rkey;
    client.remote.address = At(0, 0).addr;
  }

  static std::byte* Map(void* where, size_t size) {
    const int flags =
        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (where != nullptr ? MAP_FIXED : 0);
    void* const start = mmap(where, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    Require(start != MAP_FAILED, "mmap");
    return static_cast<std::byte*>(start);
  }

  ibv_sge At(size_t offset, uint32_t length) const {
    return {reinterpret_cast<uint64_t>(memory.get()) + offset, length, region->lkey};
  }
  bool Holds(const std::vector<uint8_t>& bytes) const {
    return std::ranges::equal(std::as_bytes(std::span(bytes)),
                              std::span(memory.get(), bytes.size()));
  }
  ibv_wc_status Try(ibv_wr_opcode opcode, uint32_t length) const {
    Require(client.Post(opcode, length) == 0, "posting");
    return client.NextSend().status;
  }
  int Prefetch(ibv_sge segment, ibv_advise_mr_advice advice = IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE,
               uint32_t flags = IBV_ADVISE_MR_FLAG_FLUSH) const {
    return ibv_advise_mr(server.pd.get(), advice, flags, &segment, 1);
  }

  Mapping memory{Map(nullptr, kSize), Unmap{kSize}};
  Owned<ibv_mr> region = Own(ibv_reg_mr(server.pd.get(), memory.get(), kSize, kOnDemand));
};

class Paging : public VerbsTest, public Paged {};

TEST_F(Paging, RegistrationTouchesNoPageAndEveryOperationFaultsItsOwnIn) {
  unsigned char resident = 1;
  ASSERT_EQ(mincore(memory.get() + kSize - kPageSize, kPageSize, &resident), 0);
  EXPECT_EQ(resident & 1, 0);

  EXPECT_EQ(Try(IBV_WR_RDMA_WRITE, 20'000), IBV_WC_SUCCESS);
  EXPECT_TRUE(Holds(client.Bytes(0, 20'000)));
  for (const ibv_wr_opcode opcode : {IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD}) {
    client.remote.address += 1 << 20;
    client.Word(0) = 1;
    EXPECT_EQ(Try(opcode, 8), IBV_WC_SUCCESS);
    EXPECT_EQ(client.Word(0), 0);
  }
  ASSERT_EQ(server.PostReceive({At(kSize - 5000, 5000)}), 0);
  EXPECT_EQ(Try(IBV_WR_SEND, 5000), IBV_WC_SUCCESS);
  EXPECT_THAT(server.NextReceive(), HasStatus(IBV_WC_SUCCESS));
}

TEST_F(Paging, FollowsTheAddressSpaceAsItChanges) {
  EXPECT_EQ(Try(IBV_WR_RDMA_WRITE, 8), IBV_WC_SUCCESS);
  Map(memory.get(), kPageSize);
  EXPECT_EQ(Try(IBV_WR_RDMA_READ, 8), IBV_WC_SUCCESS);
  EXPECT_EQ(client.Word(0), 0);
  ASSERT_EQ(mprotect(memory.get(), kPageSize, PROT_NONE), 0);
  EXPECT_EQ(Try(IBV_WR_RDMA_READ, 8), IBV_WC_REM_OP_ERR);
}

TEST_F(Paging, AnImplicitRegionCoversMemoryThatIsMappedLater) {
  region = Own(ibv_reg_mr(server.pd.get(), nullptr, SIZE_MAX, kOnDemand));
  memory = {Map(nullptr, kSize), Unmap{kSize}};
  ASSERT_EQ(server.Post(server.Request(IBV_WR_RDMA_READ), {At(0, 10'000)}), 0);
  EXPECT_THAT(server.NextSend(), HasStatus(IBV_WC_SUCCESS));
  EXPECT_TRUE(Holds(client.Bytes(0, 10'000)));
  EXPECT_EQ(Refusal(ibv_reg_mr(server.pd.get(), nullptr, SIZE_MAX, kAllAccess)), EINVAL);
}

using Prefetch = VerbsTest;

// With no RNR retries, a request succeeds only if its pages are there.
TEST_F(Prefetch, SparesTheFaultAtWhichAPeerIsToldToWait) {
  const auto outcome = [](ibv_advise_mr_advice advice, uint32_t length, ibv_wr_opcode opcode) {
    const Paged pair({.rnr_retry = 0});
    EXPECT_EQ(pair.Prefetch(pair.At(0, length), advice), 0);
    return pair.Try(opcode, 3 * kPageSize);
  };
  EXPECT_EQ(outcome(IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, 3 * kPageSize, IBV_WR_RDMA_WRITE),
            IBV_WC_SUCCESS);
  EXPECT_EQ(outcome(IBV_ADVISE_MR_ADVICE_PREFETCH, 3 * kPageSize, IBV_WR_RDMA_READ),
            IBV_WC_SUCCESS);
  EXPECT_EQ(outcome(IBV_ADVISE_MR_ADVICE_PREFETCH, 3 * kPageSize, IBV_WR_RDMA_WRITE),
            IBV_WC_RNR_RETRY_EXC_ERR);
  EXPECT_EQ(outcome(IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, 2 * kPageSize, IBV_WR_RDMA_WRITE),
            IBV_WC_RNR_RETRY_EXC_ERR);
}

// A fault would still be under way.
TEST_F(Prefetch, WithoutFaultingGivesThePagesAtOnce) {
  RestartWith({"nic.host.page_fault=1s"});
  const Paged pair({.rnr_retry = 0});
  std::ranges::fill_n(pair.memory.get(), kPageSize, std::byte{1});
  ASSERT_EQ(pair.Prefetch(pair.At(0, kPageSize), IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT, 0), 0);
  EXPECT_EQ(pair.Try(IBV_WR_RDMA_WRITE, kPageSize), IBV_WC_SUCCESS);
}

TEST_F(Paging, PrefetchMistakesGiveTheManualsErrors) {
  EXPECT_EQ(Prefetch(At(0, 8), IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT, 0), 0);
  EXPECT_EQ(Prefetch(At(0, 8), IBV_ADVISE_MR_ADVICE_PREFETCH, 2), EINVAL);
  EXPECT_EQ(Prefetch(At(0, 8), static_cast<ibv_advise_mr_advice>(3)), ENOTSUP);
  EXPECT_EQ(Prefetch(At(kSize - 4, 8)), EFAULT);
  EXPECT_EQ(Prefetch(server.At(0, 8)), EINVAL);
  EXPECT_EQ(Prefetch({At(0, 0).addr, 8, region->lkey + 1}), ENOENT);
  ASSERT_EQ(mprotect(memory.get() + kPageSize, kPageSize, PROT_NONE), 0);
  EXPECT_EQ(Prefetch(At(0, 3 * kPageSize)), EFAULT);
  region = Own(ibv_reg_mr(server.pd.get(), memory.get(), kSize, int{IBV_ACCESS_ON_DEMAND}));
  EXPECT_EQ(Prefetch(At(0, 8)), EPERM);
}

}  // namespace
}  // namespace fauxnic::test
