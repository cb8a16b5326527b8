// URMA's calls, in the terms of verbs. liburma hands over its table, and any argument may be null.

#include <array>
#include <bit>
#include <span>
#include <utility>

#include "traces/vocabulary.h"
#include "verbs_shim/recorder/journal.h"
#include "verbs_shim/recorder/provider.h"
#include "verbs_shim/recorder/urma_requests.h"
#include "verbs_shim/urma/recorder_hook.h"

namespace fauxnic::recorder {
namespace {

constinit urma::Calls next{};

// A context is also a domain. It is known by an address within it.
Address DomainOf(const urma_context_t* context) { return AddressOf(context) + 1; }

urma_context_t* CreateContext(urma_device_t* device, uint32_t eid_index) {
  CheckConnection();
  urma_context_t* const context = next.create_context(device, eid_index);
  if (context == nullptr) return nullptr;
  const auto gid = std::bit_cast<ibv_gid>(context->eid);
  NoteOpening(context, device->name, {&gid, 1}, 0);
  Note(entry::AllocPd{DomainOf(context), AddressOf(context), 0});
  return context;
}

urma_jfc_t* CreateJfc(urma_context_t* context, urma_jfc_cfg_t* cfg) {
  urma_jfc_t* const jfc = next.create_jfc(context, cfg);
  if (context == nullptr || cfg == nullptr) return jfc;
  return NoteMaking(jfc, entry::CreateCq{AddressOf(jfc), AddressOf(context), cfg->depth});
}

// Queues.

entry::ModifyQp MoveOf(const void* queue, uint32_t state) {
  constexpr std::array kStates = {IBV_QPS_RESET, IBV_QPS_RTS, IBV_QPS_SQD, IBV_QPS_ERR};
  entry::ModifyQp move{};
  move.qp = AddressOf(queue);
  move.mask = IBV_QP_STATE;
  move.attributes.qp_state = state < kStates.size() ? kStates[state] : IBV_QPS_UNKNOWN;
  return move;
}

// A trace's queue forgets its attributes at a reset, so each start gives them again.
entry::ModifyQp MoveOf(const void* queue, const urma_jfs_cfg_t& cfg, uint32_t state) {
  entry::ModifyQp move = MoveOf(queue, state);
  if (state != URMA_JETTY_STATE_READY) return move;
  move.mask |= IBV_QP_TIMEOUT | IBV_QP_RNR_RETRY;
  move.attributes.timeout = cfg.err_timeout;
  move.attributes.rnr_retry = cfg.rnr_retry;
  return move;
}

entry::ModifyQp MoveOf(const urma_jfr_t* jfr, uint32_t state) {
  const urma_jfr_cfg_t& cfg = jfr->jfr_cfg;
  entry::ModifyQp move =
      MoveOf(static_cast<const void*>(jfr), state + (state >= URMA_JFR_STATE_ERROR ? 1 : 0));
  if (state != URMA_JFR_STATE_READY) return move;
  move.mask |= IBV_QP_MIN_RNR_TIMER;
  if (cfg.flag.bs.token_policy != URMA_TOKEN_NONE) move.mask |= IBV_QP_QKEY;
  move.attributes.min_rnr_timer = cfg.min_rnr_timer;
  move.attributes.qkey = cfg.token_value.token;
  return move;
}

entry::CreateQp QueueOf(const void* queue, uint32_t type, const urma_context_t* context,
                        urma_transport_mode_t mode) {
  entry::CreateQp made{};
  made.qp = AddressOf(queue);
  made.type = type;
  made.pd = DomainOf(context);
  made.jetty.traits = mode == URMA_TM_UM ? trace::kUnreliable : 0;
  return made;
}

// The call has replaced a default order type by the mode's own.
entry::CreateQp SenderOf(const void* queue, uint32_t type, const urma_context_t* context,
                         const urma_jfs_cfg_t& cfg) {
  entry::CreateQp made = QueueOf(queue, type, context, cfg.trans_mode);
  made.send_cq = AddressOf(cfg.jfc);
  made.capacities.max_send_wr = cfg.depth;
  made.capacities.max_send_sge = cfg.max_sge;
  made.capacities.max_inline_data = cfg.max_inline_data;
  made.jetty.priority = cfg.priority / 2;
  const uint32_t order = cfg.flag.bs.order_type;
  if (order == URMA_OL || order == URMA_OT) made.jetty.traits |= trace::kInOrder;
  if (cfg.flag.bs.outorder_comp == 0) made.jetty.traits |= trace::kAllCompleteInOrder;
  return made;
}

urma_jfs_t* CreateJfs(urma_context_t* context, urma_jfs_cfg_t* cfg) {
  urma_jfs_t* const jfs = next.create_jfs(context, cfg);
  if (context == nullptr || cfg == nullptr) return jfs;
  entry::CreateQp made = SenderOf(jfs, trace::kJfs, context, *cfg);
  if (jfs != nullptr) made.qpn = jfs->jfs_id.id;
  if (NoteMaking(jfs, made) != nullptr) Note(MoveOf(jfs, *cfg, URMA_JETTY_STATE_READY));
  return jfs;
}

urma_jetty_t* CreateJetty(urma_context_t* context, urma_jetty_cfg_t* cfg) {
  urma_jetty_t* const jetty = next.create_jetty(context, cfg);
  if (context == nullptr || cfg == nullptr) return jetty;
  entry::CreateQp made = SenderOf(jetty, trace::kJetty, context, cfg->jfs_cfg);
  if (jetty != nullptr) {
    const auto& [jfr, jfc] = cfg->shared;
    made.qpn = jetty->jetty_id.id;
    made.srq = ReceivesOf(jfr);
    made.recv_cq = AddressOf(jfc != nullptr ? jfc : jfr->jfr_cfg.jfc);
  }
  if (NoteMaking(jetty, made) != nullptr) Note(MoveOf(jetty, cfg->jfs_cfg, URMA_JETTY_STATE_READY));
  return jetty;
}

// It is an SRQ, and a queue pair that gives that an address.
urma_jfr_t* CreateJfr(urma_context_t* context, urma_jfr_cfg_t* cfg) {
  urma_jfr_t* const jfr = next.create_jfr(context, cfg);
  if (context == nullptr || cfg == nullptr) return jfr;
  entry::CreateSrq receives{};
  receives.srq = ReceivesOf(jfr);
  receives.pd = DomainOf(context);
  receives.max_wr = cfg->depth;
  receives.max_sge = cfg->max_sge;
  if (NoteMaking(jfr, receives) == nullptr) return nullptr;
  entry::CreateQp made = QueueOf(jfr, trace::kJfr, context, cfg->trans_mode);
  made.qpn = jfr->jfr_id.id;
  made.srq = receives.srq;
  made.recv_cq = AddressOf(cfg->jfc);
  Note(made);
  Note(MoveOf(jfr, URMA_JFR_STATE_READY));
  return jfr;
}

urma_status_t DeleteJfr(urma_jfr_t* jfr) {
  RingWriter* const ring = ThreadRing();
  if (ring == nullptr) return next.delete_jfr(jfr);
  Intent intent(*ring);
  intent.Add(entry::Destroy{AddressOf(jfr)});
  intent.Add(entry::Destroy{ReceivesOf(jfr)});
  return intent.CarryOut([&] { return next.delete_jfr(jfr); });
}

urma_status_t ModifyJfs(urma_jfs_t* jfs, urma_jfs_attr_t* change) {
  const auto modify = [&] { return next.modify_jfs(jfs, change); };
  if (jfs == nullptr || change == nullptr || (change->mask & JFS_STATE) == 0) return modify();
  return Attempt(MoveOf(jfs, jfs->jfs_cfg, change->state), modify);
}

urma_status_t ModifyJetty(urma_jetty_t* jetty, urma_jetty_attr_t* change) {
  const auto modify = [&] { return next.modify_jetty(jetty, change); };
  if (jetty == nullptr || change == nullptr || (change->mask & JETTY_STATE) == 0) return modify();
  return Attempt(MoveOf(jetty, jetty->jetty_cfg.jfs_cfg, change->state), modify);
}

urma_status_t ModifyJfr(urma_jfr_t* jfr, urma_jfr_attr_t* change) {
  const auto modify = [&] { return next.modify_jfr(jfr, change); };
  if (jfr == nullptr || change == nullptr || (change->mask & JFR_STATE) == 0) return modify();
  return Attempt(MoveOf(jfr, change->state), modify);
}

// Segments and targets.

urma_target_seg_t* RegisterSeg(urma_context_t* context, urma_seg_cfg_t* cfg) {
  urma_target_seg_t* const segment = next.register_seg(context, cfg);
  if (context == nullptr || cfg == nullptr) return segment;
  const auto& flag = cfg->flag.bs;
  const auto as = [&](uint32_t asked, uint32_t right) {
    return (flag.access & asked) != 0 ? right : 0;
  };
  const uint32_t key = segment != nullptr ? segment->seg.token_id : 0;
  if (segment != nullptr) TokenOf(segment) = cfg->token_value.token;
  return NoteMaking(
      segment,
      entry::RegMr{.mr = AddressOf(segment),
                   .pd = DomainOf(context),
                   .address = cfg->va,
                   .length = cfg->len,
                   .iova = cfg->va,
                   .access = IBV_ACCESS_LOCAL_WRITE | as(URMA_ACCESS_READ, IBV_ACCESS_REMOTE_READ) |
                             as(URMA_ACCESS_WRITE, IBV_ACCESS_REMOTE_WRITE) |
                             as(URMA_ACCESS_ATOMIC, IBV_ACCESS_REMOTE_ATOMIC) |
                             (flag.non_pin != 0 ? IBV_ACCESS_ON_DEMAND : 0),
                   .lkey = key,
                   .rkey = key,
                   .on_device = 0,
                   .has_token = flag.token_policy != URMA_TOKEN_NONE,
                   .token = cfg->token_value.token});
}

template <typename Imported>
Imported* Keep(const urma_token_t* token, Imported* imported) {
  if (imported != nullptr) TokenOf(imported) = token != nullptr ? token->token : 0;
  return imported;
}

urma_target_seg_t* ImportSeg(urma_context_t* context, urma_seg_t* remote, urma_token_t* token,
                             uint64_t address, urma_import_seg_flag_t flag) {
  return Keep(token, next.import_seg(context, remote, token, address, flag));
}

const urma_eid_t& EidOf(const urma_rjfr_t& remote) { return remote.jfr_id.eid; }
const urma_eid_t& EidOf(const urma_rjetty_t& remote) { return remote.jetty_id.eid; }

template <auto Call, typename Remote>
urma_target_jetty_t* Import(urma_context_t* context, Remote* remote, urma_token_t* token) {
  urma_target_jetty_t* const target = Keep(token, (next.*Call)(context, remote, token));
  if (context == nullptr || remote == nullptr) return target;
  entry::CreateAh made = {.ah = AddressOf(target), .pd = DomainOf(context), .attributes = {}};
  made.attributes.is_global = 1;
  made.attributes.grh.dgid = std::bit_cast<ibv_gid>(EidOf(*remote));
  return NoteMaking(target, made);
}

template <auto Call, typename Object>
urma_status_t Delete(Object* object) {
  return AttemptDestruction(object, next.*Call);
}

// Requests and their records.

urma_status_t PostJfsWr(urma_jfs_t* jfs, urma_jfs_wr_t* chain, urma_jfs_wr_t** bad) {
  if (jfs == nullptr || bad == nullptr) return next.post_jfs_wr(jfs, chain, bad);
  return PostChain(next.post_jfs_wr, jfs, jfs, chain, bad,
                   [jfs](Intent& intent, const urma_jfs_wr_t& request) {
                     AddUrmaSend(intent, jfs, jfs->jfs_cfg, request, request.tjetty);
                   });
}

urma_status_t PostJettySendWr(urma_jetty_t* jetty, urma_jfs_wr_t* chain, urma_jfs_wr_t** bad) {
  if (jetty == nullptr || bad == nullptr) return next.post_jetty_send_wr(jetty, chain, bad);
  const bool binds = jetty->jetty_cfg.jfs_cfg.trans_mode == URMA_TM_RC;
  return PostChain(next.post_jetty_send_wr, jetty, jetty, chain, bad,
                   [=](Intent& intent, const urma_jfs_wr_t& request) {
                     AddUrmaSend(intent, jetty, jetty->jetty_cfg.jfs_cfg, request,
                                 binds ? jetty->remote_jetty : request.tjetty);
                   });
}

const urma_jfr_t* JfrOf(const urma_jfr_t* jfr) { return jfr; }
const urma_jfr_t* JfrOf(const urma_jetty_t* jetty) { return jetty->jetty_cfg.shared.jfr; }

template <auto Call, typename Queue>
urma_status_t PostReceives(Queue* queue, urma_jfr_wr_t* chain, urma_jfr_wr_t** bad) {
  if (queue == nullptr || bad == nullptr) return (next.*Call)(queue, chain, bad);
  const urma_jfr_t* const jfr = JfrOf(queue);
  return PostChain(next.*Call, queue, jfr, chain, bad,
                   [jfr](Intent& intent, const urma_jfr_wr_t& request) {
                     AddUrmaReceive(intent, jfr, request);
                   });
}

const urma_jfc_t* JfcOf(const urma_jfc_t* jfc) { return jfc; }
const urma_jfc_t* JfcOf(const urma_jfs_t* jfs) { return jfs->jfs_cfg.jfc; }
const urma_jfc_t* JfcOf(const urma_jetty_t* jetty) { return jetty->jetty_cfg.jfs_cfg.jfc; }

// A poll, or a flush, which hands back requests as if their JFC had.
template <auto Call, typename Queue>
int TakeRecords(Queue* queue, int capacity, urma_cr_t* records) {
  RingWriter* const ring = ThreadRing();
  if (ring == nullptr || queue == nullptr) return (next.*Call)(queue, capacity, records);
  BeginWait();
  const Turn turn(JfcOf(queue));
  const int count = (next.*Call)(queue, capacity, records);
  if (count > 0) NoteRecords(*ring, JfcOf(queue), std::span(records, count));
  return count;
}

urma_status_t RearmJfc(urma_jfc_t* jfc, bool solicited_only) {
  if (jfc == nullptr) return next.rearm_jfc(jfc, solicited_only);
  return Attempt(entry::ArmCq{AddressOf(jfc), solicited_only},
                 [&] { return next.rearm_jfc(jfc, solicited_only); });
}

int WaitJfc(urma_jfce_t* jfce, uint32_t capacity, int timeout_ms, urma_jfc_t** jfcs) {
  const int count = next.wait_jfc(jfce, capacity, timeout_ms, jfcs);
  for (int i = 0; i < count; ++i) Note(entry::CqEvent{AddressOf(jfcs[i])});
  return count;
}

void StandInFrontOf(urma::Calls& calls) {
  using urma::Calls;
  next = std::exchange(calls, {.create_context = CreateContext,
                               .delete_context = Delete<&Calls::delete_context>,
                               .create_jfc = CreateJfc,
                               .delete_jfc = Delete<&Calls::delete_jfc>,
                               .create_jfs = CreateJfs,
                               .modify_jfs = ModifyJfs,
                               .delete_jfs = Delete<&Calls::delete_jfs>,
                               .flush_jfs = TakeRecords<&Calls::flush_jfs>,
                               .create_jfr = CreateJfr,
                               .modify_jfr = ModifyJfr,
                               .delete_jfr = DeleteJfr,
                               .create_jetty = CreateJetty,
                               .modify_jetty = ModifyJetty,
                               .delete_jetty = Delete<&Calls::delete_jetty>,
                               .flush_jetty = TakeRecords<&Calls::flush_jetty>,
                               .register_seg = RegisterSeg,
                               .unregister_seg = Delete<&Calls::unregister_seg>,
                               .import_seg = ImportSeg,
                               .import_jfr = Import<&Calls::import_jfr>,
                               .unimport_jfr = Delete<&Calls::unimport_jfr>,
                               .import_jetty = Import<&Calls::import_jetty>,
                               .unimport_jetty = Delete<&Calls::unimport_jetty>,
                               .post_jfs_wr = PostJfsWr,
                               .post_jfr_wr = PostReceives<&Calls::post_jfr_wr>,
                               .post_jetty_send_wr = PostJettySendWr,
                               .post_jetty_recv_wr = PostReceives<&Calls::post_jetty_recv_wr>,
                               .poll_jfc = TakeRecords<&Calls::poll_jfc>,
                               .rearm_jfc = RearmJfc,
                               .wait_jfc = WaitJfc});
}

}  // namespace
}  // namespace fauxnic::recorder

// It comes once, and a test's harness may start a recording only later.
// NOLINTNEXTLINE(readability-identifier-naming)
void fauxnic_record_urma(fauxnic::urma::Calls* calls) { fauxnic::recorder::StandInFrontOf(*calls); }
