// Parent domains and thread domains.

#include "tests/support/verbs_fixture.h"

namespace fauxnic::test {
namespace {

class Domains : public VerbsTest {
 protected:
  ibv_pd* NewParent(ibv_pd* pd, ibv_td* td = nullptr) const {
    ibv_parent_domain_init_attr attributes{};
    attributes.pd = pd;
    attributes.td = td;
    return ibv_alloc_parent_domain(peer.context.get(), &attributes);
  }

  ibv_cq* NewCq(ibv_pd* parent) const {
    ibv_cq_init_attr_ex attributes{};
    attributes.cqe = 1;
    attributes.comp_mask = IBV_CQ_INIT_ATTR_MASK_PD;
    attributes.parent_domain = parent;
    return ibv_cq_ex_to_cq(ibv_create_cq_ex(peer.context.get(), &attributes));
  }

  Peer peer{0, {.type = IBV_QPT_UD}};
};

TEST_F(Domains, AParentsQueuePairUsesTheKeysAndAddressesOfItsProtectionDomain) {
  const Owned<ibv_pd> parent = Own(NewParent(peer.pd.get()));
  peer.qp = peer.NewQp(parent.get());
  peer.Connect(peer.card());
  ASSERT_EQ(peer.PostReceive({peer.At(1000, 100)}), 0);
  ASSERT_EQ(peer.Post(IBV_WR_SEND, 60), 0);
  EXPECT_THAT(peer.NextReceive(), HasStatus(IBV_WC_SUCCESS));
  EXPECT_EQ(peer.Bytes(1000 + kGrhSize, 60), peer.Bytes(0, 60));
  EXPECT_EQ(ibv_dealloc_pd(parent.get()), EBUSY);
  peer.qp.reset();
}

TEST_F(Domains, EachIsBusyWhileSomethingIsMadeFromIt) {
  ibv_td_init_attr attributes{};
  Owned<ibv_td> thread = Own(ibv_alloc_td(peer.context.get(), &attributes));
  Owned<ibv_pd> pd = Own(ibv_alloc_pd(peer.context.get()));
  Owned<ibv_pd> parent = Own(NewParent(pd.get(), thread.get()));
  Owned<ibv_cq> cq = Own(NewCq(parent.get()));
  EXPECT_EQ(ibv_dealloc_pd(parent.get()), EBUSY);
  cq.reset();
  EXPECT_EQ(ibv_dealloc_td(thread.get()), EBUSY);
  EXPECT_EQ(ibv_dealloc_pd(pd.get()), EBUSY);
  EXPECT_EQ(ibv_dealloc_pd(parent.release()), 0);
  EXPECT_EQ(ibv_dealloc_td(thread.release()), 0);
  EXPECT_EQ(ibv_dealloc_pd(pd.release()), 0);
}

TEST_F(Domains, TheWrongKindOfDomainIsRefused) {
  const Owned<ibv_pd> parent = Own(NewParent(peer.pd.get()));
  EXPECT_EQ(Refusal(NewParent(nullptr)), EINVAL);
  EXPECT_EQ(Refusal(NewParent(parent.get())), EINVAL);
  EXPECT_EQ(Refusal(NewParent(Peer(1).pd.get())), EINVAL);
  EXPECT_EQ(Refusal(NewCq(peer.pd.get())), EINVAL);
}

}  // namespace
}  // namespace fauxnic::test
