// Re-registration, device memory and atomic writes.

#include "tests/support/child_process.h"
#include "tests/support/verbs_fixture.h"

namespace fauxnic::test {
namespace {

class Regions : public PairTest {
 protected:
  ibv_wc_status Try(ibv_wr_opcode opcode, uint32_t length) const {
    Require(client.Post(opcode, length) == 0, "posting");
    return client.NextSend().status;
  }

  // Returns an errno value.
  int Reregister(int flags, ibv_pd* pd, void* address, size_t length, int access) const {
    return ibv_rereg_mr(server.mr.get(), flags, pd, address, length, access) == 0 ? 0 : errno;
  }

  ibv_dm* AllocateOnDevice(size_t length) const {
    ibv_alloc_dm_attr attributes = {.length = length, .log_align_req = 0, .comp_mask = 0};
    return ibv_alloc_dm(server.context.get(), &attributes);
  }
};

TEST_F(Regions, ReregistrationMovesARegionUnderItsKey) {
  std::vector<uint8_t> elsewhere(100);
  ASSERT_EQ(Reregister(IBV_REREG_MR_CHANGE_TRANSLATION, nullptr, elsewhere.data(), 100, 0), 0);
  EXPECT_EQ(server.mr->rkey, client.remote.key);
  client.remote.address = reinterpret_cast<uint64_t>(elsewhere.data());
  EXPECT_EQ(Try(IBV_WR_RDMA_WRITE, 100), IBV_WC_SUCCESS);
  EXPECT_EQ(elsewhere, client.Bytes(0, 100));
  client.remote.address = server.At(0, 0).addr;
  EXPECT_EQ(Try(IBV_WR_RDMA_WRITE, 100), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Regions, ReregistrationChangesRights) {
  ASSERT_EQ(Reregister(IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, IBV_ACCESS_REMOTE_READ), 0);
  EXPECT_EQ(Try(IBV_WR_RDMA_READ, 8), IBV_WC_SUCCESS);
  EXPECT_EQ(Try(IBV_WR_RDMA_WRITE, 8), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Regions, ReregistrationChangesTheDomainThatIsKeptBusy) {
  const Owned<ibv_pd> other = Own(ibv_alloc_pd(server.context.get()));
  ASSERT_EQ(Reregister(IBV_REREG_MR_CHANGE_PD, other.get(), nullptr, 0, 0), 0);
  EXPECT_EQ(ibv_dealloc_pd(other.get()), EBUSY);
  EXPECT_EQ(Try(IBV_WR_RDMA_READ, 8), IBV_WC_REM_ACCESS_ERR);
  server.mr.reset();
}

TEST_F(Regions, AFailedReregistrationChangesNothing) {
  EXPECT_EQ(Reregister(IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, IBV_ACCESS_REMOTE_WRITE),
            EINVAL);
  void* const unmapped = reinterpret_cast<void*>(4096);
  EXPECT_EQ(Reregister(IBV_REREG_MR_CHANGE_TRANSLATION, nullptr, unmapped, 8, 0), EFAULT);
  EXPECT_EQ(Reregister(IBV_REREG_MR_CHANGE_PD, client.pd.get(), nullptr, 0, 0), EINVAL);
  EXPECT_EQ(Try(IBV_WR_RDMA_WRITE, 8), IBV_WC_SUCCESS);
}

TEST_F(Regions, DeviceMemoryIsReachedByCopiesAndByPeers) {
  const Owned<ibv_dm> memory = Own(AllocateOnDevice(4096));
  const Owned<ibv_mr> region = Own(
      ibv_reg_dm_mr(server.pd.get(), memory.get(), 96, 4000, kAllAccess | IBV_ACCESS_ZERO_BASED));
  EXPECT_EQ(ibv_free_dm(memory.get()), EBUSY);
  client.remote.key = region->rkey;
  client.remote.address = 0;

  const uint64_t forty_one = 41;
  ASSERT_EQ(ibv_memcpy_to_dm(memory.get(), 96, &forty_one, 8), 0);
  EXPECT_EQ(Try(IBV_WR_ATOMIC_FETCH_AND_ADD, 8), IBV_WC_SUCCESS);
  EXPECT_EQ(Try(IBV_WR_RDMA_READ, 8), IBV_WC_SUCCESS);
  EXPECT_EQ(client.Word(0), 42);

  EXPECT_EQ(Try(IBV_WR_RDMA_WRITE, 4000), IBV_WC_SUCCESS);
  std::vector<uint8_t> copied(4000);
  ASSERT_EQ(ibv_memcpy_from_dm(copied.data(), memory.get(), 96, 4000), 0);
  EXPECT_EQ(copied, client.Bytes(0, 4000));
  EXPECT_EQ(Try(IBV_WR_RDMA_WRITE, 4001), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Regions, DeviceMemoryRefusesWhatLiesOutsideIt) {
  const Owned<ibv_dm> memory = Own(AllocateOnDevice(64));
  EXPECT_EQ(ibv_memcpy_to_dm(memory.get(), 60, client.buffer.data(), 8), EFAULT);
  EXPECT_EQ(ibv_memcpy_from_dm(client.buffer.data(), memory.get(), UINT64_MAX - 3, 8), EFAULT);
  EXPECT_EQ(ibv_memcpy_to_dm(memory.get(), 2, client.buffer.data(), 8), EINVAL);
  ibv_pd* const pd = server.pd.get();
  EXPECT_EQ(Refusal(ibv_reg_dm_mr(pd, memory.get(), 4, 64, IBV_ACCESS_ZERO_BASED)), EINVAL);
  EXPECT_EQ(Refusal(ibv_reg_dm_mr(pd, memory.get(), 0, 64, 0)), EINVAL);
  EXPECT_EQ(Refusal(AllocateOnDevice(0)), EINVAL);
}

TEST_F(Regions, DeviceMemoryIsSharedOutAmongProcesses) {
  ibv_device_attr_ex device{};
  ASSERT_EQ(ibv_query_device_ex(server.context.get(), nullptr, &device), 0);
  EXPECT_EQ(Refusal(AllocateOnDevice(device.max_dm_size + 1)), EINVAL);
  ChildProcess child([&](ChildProcess& parent) {
    Owned<ibv_dm> most = Own(AllocateOnDevice(device.max_dm_size - 64));
    parent.Meet();
    parent.Meet();
    most.reset();
    parent.Meet();
  });
  child.Meet();
  EXPECT_EQ(Refusal(AllocateOnDevice(65)), ENOMEM);
  child.Meet();
  child.Meet();
  EXPECT_NE(Owned<ibv_dm>(AllocateOnDevice(device.max_dm_size)), nullptr);
}

TEST_F(Regions, AnAtomicWriteStoresOneWordThroughEitherInterface) {
  EXPECT_EQ(Try(IBV_WR_ATOMIC_WRITE, 8), IBV_WC_SUCCESS);
  EXPECT_EQ(server.Word(0), client.Word(0));

  ibv_qp_init_attr_ex recipe = client.QpRecipe();
  recipe.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  recipe.send_ops_flags = IBV_QP_EX_WITH_ATOMIC_WRITE;
  recipe.cap.max_inline_data = 0;
  client.qp = Own(ibv_create_qp_ex(client.context.get(), &recipe));
  client.Connect(client.card());
  ibv_qp_ex* const qp = ibv_qp_to_qp_ex(client.qp.get());
  uint64_t word = 0x1122334455667788;
  ibv_wr_start(qp);
  qp->wr_flags = IBV_SEND_SIGNALED;
  ibv_wr_atomic_write(qp, client.mr->rkey, client.At(16, 0).addr, &word);
  word = 0;  // It has been copied.
  ASSERT_EQ(ibv_wr_complete(qp), 0);
  const ibv_wc done = client.NextSend();
  EXPECT_THAT(done, HasStatus(IBV_WC_SUCCESS));
  EXPECT_EQ(done.opcode, IBV_WC_ATOMIC_WRITE);
  EXPECT_EQ(client.Word(16), 0x1122334455667788);
}

TEST_F(Regions, AnAtomicWriteMustBeOneAlignedWord) {
  client.remote.address += 4;
  EXPECT_EQ(Try(IBV_WR_ATOMIC_WRITE, 8), IBV_WC_REM_INV_REQ_ERR);
  const ConnectedPair other;
  ASSERT_EQ(other.client.Post(IBV_WR_ATOMIC_WRITE, 4), 0);
  EXPECT_THAT(other.client.NextSend(), HasStatus(IBV_WC_LOC_LEN_ERR));
}

}  // namespace
}  // namespace fauxnic::test
