#include "tests/verbs_shim/urma/rig.h"

#include <poll.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

void PrintTo(const urma_cr_t& record, std::ostream* out) {
  *out << "{request " << record.user_ctx << ", status " << record.status << ", "
       << record.completion_len << " bytes}";
}

namespace fauxnic::test::urma {
namespace {

void Check(urma_status_t status, const char* what) {
  if (status != URMA_SUCCESS) throw std::system_error(status, std::generic_category(), what);
}

}  // namespace

void Deleter::operator()(urma_context_t* context) const {
  EXPECT_EQ(urma_delete_context(context), 0);
}
void Deleter::operator()(urma_jfce_t* jfce) const { EXPECT_EQ(urma_delete_jfce(jfce), 0); }
void Deleter::operator()(urma_jfc_t* jfc) const { EXPECT_EQ(urma_delete_jfc(jfc), 0); }
void Deleter::operator()(urma_jfs_t* jfs) const { EXPECT_EQ(urma_delete_jfs(jfs), 0); }
void Deleter::operator()(urma_jfr_t* jfr) const { EXPECT_EQ(urma_delete_jfr(jfr), 0); }

void Deleter::operator()(urma_jetty_t* jetty) const {
  if (jetty->remote_jetty != nullptr) urma_unbind_jetty(jetty);
  EXPECT_EQ(urma_delete_jetty(jetty), 0);
}

void Deleter::operator()(urma_target_jetty_t* target) const {
  EXPECT_EQ((target->type == URMA_JFR ? urma_unimport_jfr : urma_unimport_jetty)(target), 0);
}

void Deleter::operator()(urma_target_seg_t* segment) const {
  EXPECT_EQ((segment->token_id != nullptr ? urma_unregister_seg : urma_unimport_seg)(segment), 0);
}

Request& Request::Silent() {
  flag.bs.complete_enable = 0;
  return *this;
}

Request& Request::Placed(urma_place_order_t order) {
  flag.bs.place_order = order;
  return *this;
}

urma_device_t* TheDevice() {
  std::string name = "faux0";
  return urma_get_device_by_name(name.data());
}

Side::Side(const testing::Host& host, const SideOptions& chosen) : options(chosen) {
  host.Enter();
  context = Made(urma_create_context(TheDevice(), 0));
  jfce = Made(urma_create_jfce(context.get()));
  urma_jfc_cfg_t completions{};
  completions.depth = 4 * options.depth;
  completions.jfce = jfce.get();
  jfc = Made(urma_create_jfc(context.get(), &completions));
  urma_seg_cfg_t range = SegmentConfig();
  segment = Made(urma_register_seg(context.get(), &range));
  urma_jfr_cfg_t receives = JfrConfig();
  jfr = Made(urma_create_jfr(context.get(), &receives));
  urma_jetty_cfg_t both = JettyConfig();
  jetty = Made(urma_create_jetty(context.get(), &both));
}

void Side::Meet(const Side& other) {
  peer = Import(other.jetty.get());
  peer_segment = Import(other.segment->seg);
  if (options.mode == URMA_TM_RC) Check(urma_bind_jetty(jetty.get(), peer.get()), "binding");
}

Owned<urma_target_jetty_t> Side::Import(urma_jetty_t* remote, uint32_t token) const {
  urma_rjetty_t* description = nullptr;
  uint32_t size = 0;
  Check(urma_get_rjetty(remote, &description, &size), "describing a jetty");
  urma_rjetty_t copy = *description;
  urma_put_rjetty(description);
  if (copy.trans_mode == URMA_TM_UM) copy.tp_type = URMA_UTP;
  urma_token_t secret = {token};
  return Made(urma_import_jetty(context.get(), &copy, &secret));
}

Owned<urma_target_jetty_t> Side::Import(urma_jfr_t* remote) const {
  urma_rjfr_t description{};
  description.jfr_id = remote->jfr_id;
  description.trans_mode = remote->jfr_cfg.trans_mode;
  urma_token_t secret = {kToken};
  return Made(urma_import_jfr(context.get(), &description, &secret));
}

Owned<urma_target_seg_t> Side::Import(urma_seg_t remote, uint32_t token) const {
  urma_token_t secret = {token};
  return Made(urma_import_seg(context.get(), &remote, &secret, 0, {}));
}

urma_jfs_cfg_t Side::JfsConfig() const {
  urma_jfs_cfg_t cfg{};
  cfg.depth = options.depth;
  cfg.flag.bs.order_type = options.order_type;
  cfg.flag.bs.error_suspend = options.error_suspend;
  cfg.flag.bs.outorder_comp = options.outorder_comp;
  cfg.trans_mode = options.mode;
  cfg.max_sge = 3;
  cfg.max_inline_data = 64;
  cfg.rnr_retry = options.rnr_retry;
  cfg.err_timeout = options.err_timeout;
  cfg.jfc = jfc.get();
  return cfg;
}

urma_jfr_cfg_t Side::JfrConfig() const {
  urma_jfr_cfg_t cfg{};
  cfg.depth = options.depth;
  cfg.flag.bs.order_type = options.order_type;
  cfg.flag.bs.token_policy = URMA_TOKEN_PLAIN_TEXT;
  cfg.trans_mode = options.mode;
  cfg.max_sge = 3;
  cfg.min_rnr_timer = URMA_TYPICAL_MIN_RNR_TIMER;
  cfg.jfc = jfc.get();
  cfg.token_value = {kToken};
  return cfg;
}

urma_jetty_cfg_t Side::JettyConfig() const {
  urma_jetty_cfg_t cfg{};
  cfg.flag.bs.share_jfr = URMA_SHARE_JFR;
  cfg.jfs_cfg = JfsConfig();
  cfg.shared.jfr = jfr.get();
  return cfg;
}

urma_seg_cfg_t Side::SegmentConfig(uint32_t access) const {
  urma_seg_cfg_t cfg{};
  cfg.va = reinterpret_cast<uint64_t>(memory.data());
  cfg.len = memory.size();
  cfg.token_value = {kToken};
  cfg.flag.bs.token_policy = URMA_TOKEN_PLAIN_TEXT;
  cfg.flag.bs.access = access;
  return cfg;
}

urma_sge_t Side::At(uint64_t offset, uint32_t length) const {
  return {reinterpret_cast<uint64_t>(memory.data()) + offset, length, segment.get(), nullptr};
}

void Side::Fill(const Bytes& bytes, size_t offset) { std::ranges::copy(bytes, &memory[offset]); }

Request& Side::Make(urma_opcode_t opcode, uint32_t length, uint64_t offset) {
  Request& request = requests_.emplace_back();
  request.opcode = opcode;
  request.flag.bs.complete_enable = 1;
  request.tjetty = peer.get();
  request.user_ctx = requests_.size();
  request.local = At(offset, length);
  request.remote = {peer_segment->seg.ubva.va + offset, length, peer_segment.get(), nullptr};
  const urma_sg_t local = {&request.local, length > 0 ? 1U : 0U};
  const urma_sg_t remote = {&request.remote, 1};
  if (opcode >= URMA_OPC_SEND) {
    request.send.src = local;
  } else if (opcode >= URMA_OPC_CAS) {
    request.cas.src = &request.local;
    request.cas.dst = &request.remote;
  } else {
    request.rw.src = opcode == URMA_OPC_READ ? remote : local;
    request.rw.dst = opcode == URMA_OPC_READ ? local : remote;
  }
  return request;
}

urma_status_t Side::TryPost(urma_jfs_wr_t& chain) const {
  urma_jfs_wr_t* bad = nullptr;
  return urma_post_jetty_send_wr(jetty.get(), &chain, &bad);
}

void Side::Post(const std::vector<urma_jfs_wr_t*>& chain) const {
  for (size_t i = 1; i < chain.size(); ++i) chain[i - 1]->next = chain[i];
  Check(TryPost(*chain.front()), "posting");
}

urma_cr_t Side::Do(urma_jfs_wr_t& request) const {
  Post({&request});
  return Next();
}

void Side::Receive(uint32_t length, uint64_t offset, uint64_t id) const {
  urma_sge_t buffer = At(offset, length);
  urma_jfr_wr_t request = {{&buffer, 1}, id, nullptr};
  urma_jfr_wr_t* bad = nullptr;
  Check(urma_post_jetty_recv_wr(jetty.get(), &request, &bad), "posting a receive");
}

std::optional<urma_cr_t> Side::Poll() const {
  urma_cr_t record;
  const int count = urma_poll_jfc(jfc.get(), 1, &record);
  if (count < 0) Check(errno, "polling");
  return count == 1 ? std::optional(record) : std::nullopt;
}

urma_cr_t Side::Next() const {
  std::optional<urma_cr_t> record;
  if (!testing::Testbed::RunUntil([&] { return (record = Poll()).has_value(); }))
    Check(ETIMEDOUT, "waiting for a record");
  return *record;
}

std::vector<urma_cr_t> Side::Next(size_t count) const {
  std::vector<urma_cr_t> records(count);
  std::ranges::generate(records, [&] { return Next(); });
  return records;
}

urma_status_t Side::MoveTo(urma_jetty_state_t next) const {
  urma_jetty_attr_t attr = {.mask = JETTY_STATE, .rx_threshold = 0, .state = next};
  return urma_modify_jetty(jetty.get(), &attr);
}

urma_jetty_state_t Side::state() const {
  urma_jetty_cfg_t cfg{};
  urma_jetty_attr_t attr{};
  Check(urma_query_jetty(jetty.get(), &cfg, &attr), "querying");
  return attr.state;
}

urma_async_event_t Side::NextEvent() const {
  if (!testing::Testbed::RunUntil([&] { return IsReadable(context->async_fd); }))
    Check(ETIMEDOUT, "waiting for an event");
  urma_async_event_t event;
  Check(urma_get_async_event(context.get(), &event), "reading an event");
  urma_ack_async_event(&event);
  return event;
}

bool IsReadable(int fd) {
  pollfd watched = {.fd = fd, .events = POLLIN, .revents = 0};
  return poll(&watched, 1, 0) == 1;
}

testing::FabricOptions UrmaTest::With(std::vector<std::string> arguments) {
  const char* const clock = std::getenv("TEST_CLOCK");
  arguments.insert(arguments.begin(), "--set=nic.profile=ub");
  return {.hosts = 3,
          .arguments = arguments,
          .virtual_time = clock == nullptr || std::string_view(clock) != "real"};
}

UrmaTest::UrmaTest(const testing::FabricOptions& options) : FabricTest(options) {
  Check(urma_init(nullptr), "starting");
}

std::pair<Side, Side> UrmaTest::Pair(const SideOptions& options) {
  std::pair sides(Side(host(0), options), Side(host(1), options));
  sides.first.Meet(sides.second);
  sides.second.Meet(sides.first);
  return sides;
}

}  // namespace fauxnic::test::urma
