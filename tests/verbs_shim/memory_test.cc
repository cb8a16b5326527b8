#include <sys/mman.h>

#include "tests/support/verbs_fixture.h"
#include "verbs_shim/channel/mapping.h"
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
    auto* const start = static_cast<std::byte*>(
        mmap(nullptr, 3 * kPageSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(start + kPageSize, kPageSize, PROT_READ);
    mprotect(start + (2 * kPageSize), kPageSize, PROT_NONE);
    return {start, Unmap{3 * kPageSize}};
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
