// Small payloads that the shim copies into the send ring.

#include <sys/mman.h>
#include <sys/single_threaded.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "nic_model/abi/rings.h"
#include "tests/support/verbs_fixture.h"
#include "verbs_shim/channel/device_paths.h"
#include "verbs_shim/channel/mapping.h"
#include "verbs_shim/channel/readable.h"

namespace fauxnic::test {
namespace {

bool RingsHold(const std::vector<uint8_t>& bytes) {
  const std::string name = std::string(channel::kMemfdPrefix).append(channel::kDeviceFile);
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find(name) == std::string::npos) continue;
    uintptr_t begin = 0;
    uintptr_t end = 0;
    char dash = 0;
    std::istringstream(line) >> std::hex >> begin >> dash >> end;
    if (memmem(reinterpret_cast<void*>(begin), end - begin, bytes.data(), bytes.size()) !=
        nullptr) {
      return true;
    }
  }
  return false;
}

Mapping Pages(size_t count) {
  return {static_cast<std::byte*>(mmap(nullptr, count * kPageSize, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
          Unmap{count * kPageSize}};
}

class Parcels : public PairTest {
 protected:
  // On a queue that stays empty.
  void Spin() const {
    ibv_wc wc{};
    for (int i = 0; i < 200; ++i)
      Require(ibv_poll_cq(client.receive_cq.get(), 1, &wc) == 0, "polling");
  }

  // Writes bytes that no other request has, from the start of a page. Returns whether they rode.
  bool Rides(uint32_t length, unsigned flags = 0) {
    const size_t offset = (kPageSize * ++writes_) - (client.At(0, 0).addr % kPageSize);
    ibv_send_wr request = client.Request(IBV_WR_RDMA_WRITE);
    request.send_flags |= flags;
    Require(client.Post(request, {client.At(offset, length)}) == 0, "posting");
    const std::vector<uint8_t> payload = client.Bytes(offset, length);
    EXPECT_FALSE(RingsHold(payload)) << "already at the post";
    Spin();
    EXPECT_THAT(client.NextSend(), HasStatus(IBV_WC_SUCCESS));
    EXPECT_EQ(server.Bytes(0, length), payload);
    return RingsHold(payload);
  }

 private:
  size_t writes_ = 0;
};

TEST_F(Parcels, RideOnceTheirThreadSpinsInRealTime) {
  // Under CTest no earlier test has started a thread in this process.
  const bool expected = !OnTheVirtualClock() && __libc_single_threaded != 0;
  EXPECT_EQ(Rides(8), expected);
  EXPECT_EQ(Rides(abi::kMaxParcel), expected);
}

TEST_F(Parcels, AreNeitherLongNorFenced) {
  EXPECT_FALSE(Rides(abi::kMaxParcel + 1));
  EXPECT_FALSE(Rides(8, IBV_SEND_FENCE));
}

TEST_F(Parcels, AreNotForAProcessWithThreads) {
  std::thread([] {}).join();
  EXPECT_FALSE(Rides(8));
}

TEST_F(Parcels, NeverOutliveTheirRequestsInAReusedSlot) {
  for (uint64_t round = 0; round < 2000; ++round) {
    client.Word(0) = round;
    ibv_send_wr request = client.Request(IBV_WR_RDMA_WRITE);
    if (round % 3 == 0) request.send_flags |= IBV_SEND_FENCE;
    ASSERT_EQ(client.Post(request, {client.At(0, 8)}), 0);
    ASSERT_THAT(client.NextSend(), HasStatus(IBV_WC_SUCCESS));
    ASSERT_EQ(server.Word(0), round);
  }
}

TEST_F(Parcels, AreIgnoredIfTheirRequestIsHeldUp) {
  ASSERT_EQ(client.SetState(IBV_QPS_SQD), 0);
  ASSERT_EQ(client.Post(IBV_WR_RDMA_WRITE, 8), 0);
  Spin();
  Peer::Drain(client.send_cq.get());
  client.Word(0) = 7;
  ASSERT_EQ(client.SetState(IBV_QPS_RTS), 0);
  EXPECT_THAT(client.NextSend(), HasStatus(IBV_WC_SUCCESS));
  EXPECT_EQ(server.Word(0), 7);
}

TEST_F(Parcels, AnUnmappedSourceFailsItsRequestAndNotTheProgram) {
  Mapping page = Pages(1);
  const auto mr = Own(ibv_reg_mr(client.pd.get(), page.get(), kPageSize, 0));
  const ibv_sge source = {reinterpret_cast<uint64_t>(page.get()), 8, mr->lkey};
  page.reset();
  ASSERT_EQ(client.Post(client.Request(IBV_WR_RDMA_WRITE), {source}), 0);
  Spin();
  EXPECT_THAT(client.NextSend(), HasStatus(IBV_WC_LOC_PROT_ERR));
}

TEST_F(Parcels, AreForgottenWithTheirQueuePair) {
  ASSERT_EQ(client.SetState(IBV_QPS_SQD), 0);
  ASSERT_EQ(client.Post(IBV_WR_RDMA_WRITE, 8), 0);
  client.qp.reset();
  Spin();
  EXPECT_FALSE(RingsHold(client.Bytes(0, 8)));
}

TEST(IsReadable, TellsMappedPagesFromProtectedAndUnmappedOnes) {
  const Mapping pages = Pages(4);
  const auto start = reinterpret_cast<uint64_t>(pages.get());
  mprotect(pages.get() + (2 * kPageSize), kPageSize, PROT_NONE);
  munmap(pages.get() + (3 * kPageSize), kPageSize);
  errno = 0;
  EXPECT_TRUE(IsReadable(start + 1, 1));
  EXPECT_TRUE(IsReadable(start + 1, (2 * kPageSize) - 1));
  EXPECT_FALSE(IsReadable(start + 1, 2 * kPageSize));
  EXPECT_FALSE(IsReadable(start + (2 * kPageSize), 1));
  EXPECT_FALSE(IsReadable(start + (3 * kPageSize), 1));
  EXPECT_FALSE(IsReadable(0, 1));
  EXPECT_EQ(errno, 0);
}

}  // namespace
}  // namespace fauxnic::test
