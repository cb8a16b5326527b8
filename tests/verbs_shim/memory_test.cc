#include <sys/mman.h>

#include <array>
#include <cstring>

#include "tests/support/pages.h"
#include "tests/support/verbs_fixture.h"
#include "verbs_shim/preload/page_check.h"

namespace fauxnic::test {
namespace {

class Memory : public PairTest {
 protected:
  int RegistrationRefusal(void* start, size_t length, int access) const {
    return Refusal(Owned<ibv_mr>(ibv_reg_mr(server.pd.get(), start, length, access)).get());
  }

  ibv_wc WriteTo(uint32_t key, uint64_t address, uint32_t length) const {
    ibv_send_wr request = client.Request(IBV_WR_RDMA_WRITE);
    request.wr.rdma = {.remote_addr = address, .rkey = key};
    Require(client.Post(request, {client.At(0, length)}) == 0, "posting");
    return client.NextSend();
  }

  // Writable, read-only, inaccessible.
  static Mapping ThreePages() {
    Mapping pages = NewPages(3);
    mprotect(pages.get() + kPageSize, kPageSize, PROT_READ);
    mprotect(pages.get() + (2 * kPageSize), kPageSize, PROT_NONE);
    return pages;
  }
};

TEST_F(Memory, AcceptsEveryAccessFlagInALegalCombination) {
  for (const int flag : {IBV_ACCESS_REMOTE_WRITE, IBV_ACCESS_REMOTE_READ, IBV_ACCESS_REMOTE_ATOMIC,
                         IBV_ACCESS_MW_BIND, IBV_ACCESS_ZERO_BASED, IBV_ACCESS_HUGETLB,
                         IBV_ACCESS_RELAXED_ORDERING}) {
    EXPECT_EQ(RegistrationRefusal(server.buffer.data(), 8, IBV_ACCESS_LOCAL_WRITE | flag), 0)
        << flag;
  }
  EXPECT_EQ(RegistrationRefusal(server.buffer.data(), 8, IBV_ACCESS_REMOTE_WRITE), EINVAL);
  EXPECT_EQ(RegistrationRefusal(server.buffer.data(), 8, IBV_ACCESS_REMOTE_ATOMIC), EINVAL);
  EXPECT_EQ(RegistrationRefusal(server.buffer.data(), 8, 1 << 15), EINVAL);
  EXPECT_EQ(RegistrationRefusal(server.buffer.data(), 0, 0), EINVAL);
  EXPECT_EQ(RegistrationRefusal(server.buffer.data(), SIZE_MAX, 0), EINVAL);
}

TEST_F(Memory, RegistrationChecksPageProtections) {
  const Mapping pages = ThreePages();
  EXPECT_EQ(RegistrationRefusal(pages.get() + 1, kPageSize - 1, kAllAccess), 0);
  EXPECT_EQ(RegistrationRefusal(pages.get() + 1, kPageSize, IBV_ACCESS_LOCAL_WRITE), EFAULT);
  EXPECT_EQ(RegistrationRefusal(pages.get(), 2 * kPageSize, IBV_ACCESS_REMOTE_READ), 0);
  EXPECT_EQ(RegistrationRefusal(pages.get(), (2 * kPageSize) + 1, 0), EFAULT);
  EXPECT_EQ(RegistrationRefusal(nullptr, 8, 0), EFAULT);
}

TEST_F(Memory, TheCheckForOlderKernelsAgrees) {
  const Mapping pages = ThreePages();
  for (const size_t length : {kPageSize, kPageSize + 1, 2 * kPageSize, (2 * kPageSize) + 1}) {
    for (const bool writable : {false, true}) {
      EXPECT_EQ(shim::MapsAllow(pages.get(), length, writable),
                shim::CanPin(pages.get(), length, writable));
    }
  }
  EXPECT_FALSE(shim::MapsAllow(nullptr, 8, false));
}

TEST_F(Memory, AnIovaRenamesARegionForRemoteAndLocalAccess) {
  const uint64_t iova = 0x7000'0000 + (server.At(0, 0).addr % kPageSize);
  const auto mr =
      Own(ibv_reg_mr_iova(server.pd.get(), server.buffer.data(), 4096, iova, kAllAccess));
  EXPECT_THAT(WriteTo(mr->rkey, iova + 100, 64), HasStatus(IBV_WC_SUCCESS));
  EXPECT_EQ(server.Bytes(100, 64), client.Bytes(0, 64));

  ASSERT_EQ(server.PostReceive({{.addr = iova + 1000, .length = 64, .lkey = mr->lkey}}), 0);
  ASSERT_EQ(client.Post(IBV_WR_SEND, 64), 0);
  EXPECT_THAT(client.NextSend(), HasStatus(IBV_WC_SUCCESS));
  EXPECT_EQ(server.Bytes(1000, 64), client.Bytes(0, 64));

  EXPECT_THAT(WriteTo(mr->rkey, server.At(0, 0).addr, 8), HasStatus(IBV_WC_REM_ACCESS_ERR));
  EXPECT_EQ(Refusal(ibv_reg_mr_iova(server.pd.get(), server.buffer.data(), 8, iova + 1, 0)),
            EINVAL);
}

TEST_F(Memory, AZeroBasedRegionIsAddressedByOffset) {
  const auto mr = Own(
      ibv_reg_mr(server.pd.get(), &server.buffer[500], 100, kAllAccess | IBV_ACCESS_ZERO_BASED));
  EXPECT_THAT(WriteTo(mr->rkey, 36, 64), HasStatus(IBV_WC_SUCCESS));
  EXPECT_EQ(server.Bytes(536, 64), client.Bytes(0, 64));
}

TEST_F(Memory, AWriteThatOverrunsItsRegionByOneByteChangesNothing) {
  const auto mr = Own(ibv_reg_mr(server.pd.get(), &server.buffer[100], 5000, kAllAccess));
  const std::vector<uint8_t> before = server.buffer;
  EXPECT_THAT(WriteTo(mr->rkey, server.At(101, 0).addr, 5000), HasStatus(IBV_WC_REM_ACCESS_ERR));
  EXPECT_EQ(server.buffer, before);
}

TEST_F(Memory, AKeyDiesWithItsRegion) {
  const uint32_t stale = server.mr->rkey;
  server.mr.reset();
  server.mr = Own(ibv_reg_mr(server.pd.get(), server.buffer.data(), 4096, kAllAccess));
  EXPECT_THAT(WriteTo(stale, server.At(0, 0).addr, 8), HasStatus(IBV_WC_REM_ACCESS_ERR));
}

TEST_F(Memory, APageProtectedAfterRegistrationIsAnErrorOnBothSides) {
  const Mapping pages = ThreePages();
  const auto mr = Own(ibv_reg_mr(server.pd.get(), pages.get(), kPageSize, kAllAccess));
  mprotect(pages.get(), kPageSize, PROT_READ);
  EXPECT_THAT(WriteTo(mr->rkey, reinterpret_cast<uint64_t>(pages.get()), 8),
              HasStatus(IBV_WC_REM_OP_ERR));
  EXPECT_THAT(server.NextEvent(), IsEvent(IBV_EVENT_QP_FATAL));
}

// The fabric reads sources that lie close together as one range.
TEST_F(Memory, OfSmallSourcesCloseTogetherOnlyTheOneOnAProtectedPageFails) {
  constexpr uint64_t kSends = 4;
  constexpr size_t kStride = 100;
  const Mapping pages = ThreePages();
  const auto mr = Own(ibv_reg_mr(client.pd.get(), pages.get(), 2 * kPageSize, 0));
  const std::vector<uint8_t> pattern = Pattern(kPageSize, 1);
  std::memcpy(pages.get(), pattern.data(), kPageSize);
  mprotect(pages.get() + kPageSize, kPageSize, PROT_NONE);

  const auto offset_of = [](uint64_t i) { return kPageSize + 10 - ((kSends - 1 - i) * kStride); };
  std::array<ibv_sge, kSends> sources{};
  std::array<ibv_send_wr, kSends> chain{};
  for (uint64_t i = 0; i < kSends; ++i) {
    ASSERT_EQ(server.PostReceive({server.At(8 * i, 8)}), 0);
    sources[i] = {reinterpret_cast<uint64_t>(pages.get()) + offset_of(i), 8, mr->lkey};
    chain[i] = client.Request(IBV_WR_SEND, i);
    chain[i].sg_list = &sources[i];
    chain[i].num_sge = 1;
    if (i > 0) chain[i - 1].next = &chain[i];
  }
  ibv_send_wr* refused = nullptr;
  ASSERT_EQ(ibv_post_send(client.qp.get(), chain.data(), &refused), 0);

  for (uint64_t i = 0; i + 1 < kSends; ++i) {
    EXPECT_THAT(client.NextSend(), HasStatus(IBV_WC_SUCCESS));
    EXPECT_THAT(server.NextReceive(), HasStatus(IBV_WC_SUCCESS));
    EXPECT_EQ(std::memcmp(&server.buffer[8 * i], &pattern[offset_of(i)], 8), 0) << i;
  }
  EXPECT_THAT(client.NextSend(), HasStatus(IBV_WC_LOC_PROT_ERR));
}

TEST_F(Memory, ASourceUnmappedAfterRegistrationSendsNothing) {
  Mapping pages = ThreePages();
  const auto mr = Own(ibv_reg_mr(client.pd.get(), pages.get(), kPageSize, 0));
  const ibv_sge source = {reinterpret_cast<uint64_t>(pages.get()), 64, mr->lkey};
  ASSERT_EQ(server.PostReceive({server.At(0, 64)}), 0);
  pages.reset();
  ASSERT_EQ(client.Post(client.Request(IBV_WR_SEND), {source}), 0);
  EXPECT_THAT(client.NextSend(), HasStatus(IBV_WC_LOC_PROT_ERR));
  EXPECT_THAT(Peer::Drain(server.receive_cq.get()), IsEmpty());
}

}  // namespace
}  // namespace fauxnic::test
