// Devices, contexts, and the making and deleting of objects.

#include <sys/mman.h>

#include <array>
#include <cstring>
#include <functional>

#include "tests/verbs_shim/urma/rig.h"

namespace fauxnic::test::urma {
namespace {

using UrmaDevice = UrmaTest;
using UrmaObjects = UrmaPairTest;

std::string TextOf(const urma_eid_t& eid) {
  std::array<char, URMA_EID_STR_LEN + 1> text{};
  (void)std::snprintf(text.data(), text.size(), EID_FMT, EID_ARGS(eid));
  return text.data();
}

urma_device_cap_t Capabilities() {
  urma_device_attr_t attr{};
  EXPECT_EQ(urma_query_device(TheDevice(), &attr), 0);
  return attr.dev_cap;
}

TEST_F(UrmaDevice, IsFoundByListNameAndEid) {
  EXPECT_EQ(urma_init(nullptr), URMA_EEXIST);
  host(1).Enter();
  int count = 0;
  urma_device_t** const list = urma_get_device_list(&count);
  ASSERT_EQ(count, 1);
  urma_device_t* const device = list[0];
  urma_free_device_list(list);
  EXPECT_EQ(device, TheDevice());
  EXPECT_EQ(device->type, URMA_TRANSPORT_UB);
  std::string other = "udma0";
  EXPECT_EQ(urma_get_device_by_name(other.data()), nullptr);
  EXPECT_EQ(errno, ENODEV);

  uint32_t eid_count = 0;
  urma_eid_info_t* const eids = urma_get_eid_list(device, &eid_count);
  ASSERT_EQ(eid_count, 1U);
  urma_eid_t eid = eids->eid;
  urma_free_eid_list(eids);
  EXPECT_EQ(TextOf(eid), "0000:0000:0000:0000:0000:ffff:7f00:0002");
  EXPECT_EQ(urma_get_device_by_eid(eid, URMA_TRANSPORT_UB), device);
  EXPECT_EQ(TextOf(Made(urma_create_context(device, 0))->eid), TextOf(eid));
  EXPECT_EQ(ErrorOf(urma_create_context(device, 1)), EINVAL);
  ++eid.raw[15];
  EXPECT_EQ(urma_get_device_by_eid(eid, URMA_TRANSPORT_UB), nullptr);
}

TEST_F(UrmaDevice, ShowsItsProfilesLimitsAndItsLink) {
  Restart(With({"--set=nic.max_qp_wr=300", "--set=nic.max_sge=5", "--set=nic.mtu=1024",
                "--set=network.link_rate=25Gbps"}));
  urma_device_attr_t attr{};
  ASSERT_EQ(urma_query_device(TheDevice(), &attr), 0);
  EXPECT_EQ(attr.dev_cap.max_jfs_depth, 300U);
  EXPECT_EQ(attr.dev_cap.max_jfr_sge, 5U);
  EXPECT_EQ(attr.dev_cap.trans_mode, URMA_TM_RM | URMA_TM_RC | URMA_TM_UM);
  EXPECT_EQ(attr.port_attr[0].active_mtu, URMA_MTU_1024);
  EXPECT_EQ(attr.port_attr[0].active_speed, URMA_SP_25G);
  EXPECT_EQ(attr.port_attr[0].state, URMA_PORT_ACTIVE);
  AddFault("link-down:host=0");
  AdvanceTime(1ms);
  ASSERT_EQ(urma_query_device(TheDevice(), &attr), 0);
  EXPECT_EQ(attr.port_attr[0].state, URMA_PORT_DOWN);
}

TEST_F(UrmaDevice, IsMissingUnderAnotherProfileWhichIsExplained) {
  Restart(With({"--set=nic.profile=generic"}));
  ::testing::internal::CaptureStderr();
  int count = 1;
  EXPECT_EQ(urma_get_device_list(&count), nullptr);
  EXPECT_EQ(errno, ENODEV);
  EXPECT_EQ(count, 0);
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("--set nic.profile=ub"));
}

TEST(UrmaEid, IsParsedFromAddressesAndNumbers) {
  urma_eid_t eid{};
  for (const char* text : {"10.0.0.1", "::ffff:10.0.0.1", "0x0a000001", "167772161"}) {
    eid = {};
    EXPECT_EQ(urma_str_to_eid(text, &eid), 0);
    EXPECT_EQ(TextOf(eid), "0000:0000:0000:0000:0000:ffff:0a00:0001") << text;
  }
  for (const char* text : {"1", "10.0.0", "-100", "0x100000000"})
    EXPECT_EQ(urma_str_to_eid(text, &eid), -EINVAL) << text;
}

TEST_F(UrmaObjects, NothingGoesBeforeWhatUsesIt) {
  EXPECT_EQ(urma_delete_context(client_.context.get()), URMA_EAGAIN);
  EXPECT_EQ(urma_delete_jfce(client_.jfce.get()), URMA_FAIL);
  EXPECT_EQ(urma_delete_jfc(client_.jfc.get()), URMA_FAIL);
  EXPECT_EQ(urma_delete_jfr(client_.jfr.get()), URMA_FAIL);
  EXPECT_EQ(urma_free_token_id(client_.segment->token_id), URMA_EINVAL);
  EXPECT_THAT(client_.Do(client_.Make(URMA_OPC_WRITE, 8)), Done(1));
}

TEST_F(UrmaObjects, ASendQueueBeyondTheRulesIsRefused) {
  const urma_device_cap_t cap = Capabilities();
  const std::vector<std::function<void(urma_jfs_cfg_t&)>> mistakes = {
      [](auto& cfg) { cfg.depth = 0; },
      [&](auto& cfg) { cfg.depth = cap.max_jfs_depth + 1; },
      [&](auto& cfg) { cfg.max_sge = cap.max_jfs_sge + 1; },
      [&](auto& cfg) { cfg.max_rsge = cap.max_jfs_rsge + 1; },
      [&](auto& cfg) { cfg.max_inline_data = cap.max_jfs_inline_len + 1; },
      [](auto& cfg) { cfg.jfc = nullptr; },
      [&](auto& cfg) { cfg.jfc = server_.jfc.get(); },
      [](auto& cfg) { cfg.rnr_retry = 8; },
      [](auto& cfg) { cfg.err_timeout = 32; },
      [](auto& cfg) { cfg.priority = 16; },
      [](auto& cfg) { cfg.flag.bs.order_type = URMA_OL; },
      [](auto& cfg) { cfg.trans_mode = URMA_TM_RC; }};
  for (size_t i = 0; i < mistakes.size(); ++i) {
    urma_jetty_cfg_t cfg = client_.JettyConfig();
    mistakes[i](cfg.jfs_cfg);
    EXPECT_EQ(ErrorOf(urma_create_jetty(client_.context.get(), &cfg)), EINVAL) << i;
    EXPECT_EQ(ErrorOf(urma_create_jfs(client_.context.get(), &cfg.jfs_cfg)), EINVAL) << i;
  }
  urma_jetty_cfg_t unshared = client_.JettyConfig();
  unshared.flag.bs.share_jfr = URMA_NO_SHARE_JFR;
  EXPECT_EQ(ErrorOf(urma_create_jetty(client_.context.get(), &unshared)), EINVAL);
}

TEST_F(UrmaObjects, AJfrOrJfcBeyondTheRulesIsRefused) {
  const urma_device_cap_t cap = Capabilities();
  const std::vector<std::function<void(urma_jfr_cfg_t&)>> mistakes = {
      [](auto& cfg) { cfg.depth = 0; },
      [&](auto& cfg) { cfg.depth = cap.max_jfr_depth + 1; },
      [&](auto& cfg) { cfg.max_sge = cap.max_jfr_sge + 1; },
      [](auto& cfg) { cfg.jfc = nullptr; },
      [](auto& cfg) { cfg.min_rnr_timer = 32; },
      [](auto& cfg) { cfg.flag.bs.token_policy = URMA_TOKEN_SIGNED; },
      [](auto& cfg) { cfg.flag.bs.tag_matching = URMA_WITH_TAG_MATCHING; }};
  for (size_t i = 0; i < mistakes.size(); ++i) {
    urma_jfr_cfg_t cfg = client_.JfrConfig();
    mistakes[i](cfg);
    EXPECT_EQ(ErrorOf(urma_create_jfr(client_.context.get(), &cfg)), EINVAL) << i;
  }
  urma_jfc_cfg_t cfg{};
  for (const uint32_t depth : {0U, cap.max_jfc_depth + 1}) {
    cfg.depth = depth;
    EXPECT_EQ(ErrorOf(urma_create_jfc(client_.context.get(), &cfg)), EINVAL);
  }
  cfg.depth = cap.max_jfc_depth;
  EXPECT_EQ(ErrorOf(urma_create_jfc(client_.context.get(), &cfg)), 0);
  EXPECT_EQ(ErrorOf(urma_create_jfc(client_.context.get(), nullptr)), EINVAL);
  EXPECT_EQ(ErrorOf(urma_create_jfc(nullptr, &cfg)), EINVAL);
}

TEST_F(UrmaObjects, AChosenIdIsGivenOnceAndTheDefaultOrderIsWrittenBack) {
  urma_jetty_cfg_t cfg = client_.JettyConfig();
  cfg.id = 777;
  cfg.user_ctx = 5;
  const auto jetty = Made(urma_create_jetty(client_.context.get(), &cfg));
  EXPECT_EQ(jetty->jetty_id.id, 777U);
  EXPECT_EQ(cfg.jfs_cfg.flag.bs.order_type, URMA_OI);
  EXPECT_EQ(ErrorOf(urma_create_jetty(client_.context.get(), &cfg)), EEXIST);

  urma_jetty_cfg_t kept{};
  urma_jetty_attr_t attr{};
  ASSERT_EQ(urma_query_jetty(jetty.get(), &kept, &attr), 0);
  EXPECT_EQ(kept.user_ctx, 5U);
  EXPECT_EQ(kept.jfs_cfg.depth, cfg.jfs_cfg.depth);
  EXPECT_EQ(attr.state, URMA_JETTY_STATE_READY);
}

TEST_F(UrmaObjects, ASegmentBeyondTheRulesIsRefused) {
  urma_context_t* const context = client_.context.get();
  for (const uint32_t access : {URMA_ACCESS_LOCAL_ONLY | URMA_ACCESS_READ, URMA_ACCESS_WRITE,
                                URMA_ACCESS_READ | URMA_ACCESS_ATOMIC}) {
    urma_seg_cfg_t cfg = client_.SegmentConfig(access);
    EXPECT_EQ(ErrorOf(urma_register_seg(context, &cfg)), EINVAL) << access;
  }
  urma_seg_cfg_t cfg = client_.SegmentConfig();
  cfg.flag.bs.token_id_valid = URMA_TOKEN_ID_VALID;
  EXPECT_EQ(ErrorOf(urma_register_seg(context, &cfg)), EINVAL);
  cfg = client_.SegmentConfig();
  cfg.va = 0;
  EXPECT_EQ(ErrorOf(urma_register_seg(context, &cfg)), EINVAL);
  void* const forbidden = mmap(nullptr, cfg.len, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  cfg.va = reinterpret_cast<uint64_t>(forbidden);
  EXPECT_EQ(ErrorOf(urma_register_seg(context, &cfg)), EFAULT);
  munmap(forbidden, cfg.len);

  EXPECT_EQ(ErrorOf(urma_import_seg(context, &server_.segment->seg, nullptr, 0, {})), EINVAL);
}

TEST_F(UrmaObjects, ASegmentTakesTheTokenIdThatItIsGiven) {
  urma_seg_cfg_t cfg = server_.SegmentConfig();
  cfg.flag.bs.token_id_valid = URMA_TOKEN_ID_VALID;
  cfg.token_id = urma_alloc_token_id(server_.context.get());
  auto segment = Made(urma_register_seg(server_.context.get(), &cfg));
  EXPECT_EQ(ErrorOf(urma_register_seg(server_.context.get(), &cfg)), EINVAL);

  urma_seg_t* description = nullptr;
  uint32_t size = 0;
  ASSERT_EQ(urma_get_seg_ctx(segment.get(), &description, &size), 0);
  EXPECT_EQ(size, sizeof(urma_seg_t));
  EXPECT_EQ(description->token_id, cfg.token_id->token_id);
  client_.peer_segment = client_.Import(*description);
  urma_put_seg_ctx(description);
  EXPECT_THAT(client_.Do(client_.Make(URMA_OPC_WRITE, 8)), Done(1));
  segment.reset();
  EXPECT_EQ(urma_free_token_id(cfg.token_id), 0);
}

TEST_F(UrmaObjects, OnlyRcBindsAndOnlyRmTakesAdvice) {
  EXPECT_EQ(urma_bind_jetty(client_.jetty.get(), client_.peer.get()), URMA_ENOPERM);
  EXPECT_EQ(urma_advise_jetty(client_.jetty.get(), client_.peer.get()), 0);
  EXPECT_EQ(urma_unadvise_jetty(client_.jetty.get(), client_.peer.get()), 0);

  auto [client, server] = Pair({.mode = URMA_TM_RC});
  EXPECT_EQ(urma_advise_jetty(client.jetty.get(), client.peer.get()), URMA_EINVAL);
  EXPECT_EQ(client.jetty->remote_jetty, client.peer.get());
  const auto another = client.Import(server.jetty.get());
  EXPECT_EQ(urma_bind_jetty(client.jetty.get(), another.get()), URMA_EEXIST);
  EXPECT_EQ(urma_delete_jetty(client.jetty.get()), URMA_ENOPERM);
  EXPECT_EQ(urma_unimport_jetty(client.peer.get()), URMA_FAIL);

  ASSERT_EQ(urma_unbind_jetty(client.jetty.get()), 0);
  EXPECT_EQ(client.TryPost(client.Make(URMA_OPC_WRITE, 8)), URMA_EINVAL);
  another->flag.bs.order_type = URMA_OT;
  EXPECT_EQ(urma_bind_jetty(client.jetty.get(), another.get()), URMA_ENOPERM);
}

TEST_F(UrmaObjects, ABatchIsDeletedUpToItsFirstFailure) {
  urma_jfr_cfg_t cfg = client_.JfrConfig();
  std::array queues = {urma_create_jfr(client_.context.get(), &cfg), client_.jfr.get()};
  urma_jfr_t* bad = nullptr;
  EXPECT_EQ(urma_delete_jfr_batch(queues.data(), 2, &bad), URMA_FAIL);
  EXPECT_EQ(bad, client_.jfr.get());
}

TEST_F(UrmaObjects, WhatTheDeviceLacksFailsAndIsLogged) {
  static std::string log;
  ASSERT_EQ(urma_register_log_func([](int /*level*/, char* message) { log += message; }), 0);
  EXPECT_EQ(urma_create_notifier(client_.context.get()), nullptr);
  EXPECT_EQ(errno, EINVAL);
  EXPECT_EQ(urma_get_tpn(client_.jetty.get()), -URMA_EINVAL);
  urma_log_set_level(URMA_VLOG_LEVEL_CRIT);
  EXPECT_EQ(urma_active_jetty(client_.jetty.get()), URMA_EINVAL);
  urma_log_set_level(URMA_VLOG_LEVEL_INFO);
  urma_unregister_log_func();
  EXPECT_THAT(log,
              HasSubstr("urma_create_notifier failed: fauxnic's device doesn't have this call"));
  EXPECT_THAT(log, Not(HasSubstr("urma_active_jetty")));
}

TEST_F(UrmaObjects, AFaultFailsACallUnderItsOwnName) {
  AddFault("fail-call:verb=create_qp,nth=1,errno=ENOSPC");
  AddFault("fail-call:verb=post_send,nth=1");
  AddFault("fail-poll:nth=1");
  ::testing::internal::CaptureStderr();
  urma_jfs_cfg_t cfg = client_.JfsConfig();
  EXPECT_EQ(ErrorOf(urma_create_jfs(client_.context.get(), &cfg)), ENOSPC);
  EXPECT_EQ(client_.TryPost(client_.Make(URMA_OPC_WRITE, 8)), URMA_ENOMEM);
  EXPECT_THROW(client_.Do(client_.Make(URMA_OPC_WRITE, 8)), std::system_error);
  EXPECT_THAT(::testing::internal::GetCapturedStderr(),
              HasSubstr("urma_create_jfs failed with ENOSPC\n  an injected fault"));
  EXPECT_THAT(client_.Next(), Done(2));
}

}  // namespace
}  // namespace fauxnic::test::urma
