// Making, changing, flushing and deleting JFSs and jetties.

#include <cstring>
#include <memory>

#include "verbs_shim/urma/objects.h"
#include "verbs_shim/urma/provider.h"
#include "verbs_shim/urma/rules.h"

namespace fauxnic::urma {
namespace {

namespace commands = channel::urma;
using shim::NoObject;
using shim::Result;

int CheckSending(urma_context_t* context, urma_jfs_cfg_t& cfg) {
  if (cfg.max_rsge > 1) return Result(EINVAL, "max_rsge must be at most 1");
  if (const int error = CheckJfc(context, cfg.jfc)) return error;
  return SettleOrder(cfg.trans_mode, cfg.flag);
}

int CheckReceiving(urma_context_t* context, const urma_jetty_cfg_t& cfg) {
  const urma_jfr_t* const jfr = cfg.shared.jfr;
  if (cfg.flag.bs.share_jfr != URMA_SHARE_JFR || jfr == nullptr || jfr->urma_ctx != context) {
    return Result(EINVAL, "on a UB device a jetty must share a JFR of its context");
  }
  if (jfr->jfr_cfg.trans_mode != cfg.jfs_cfg.trans_mode ||
      jfr->jfr_cfg.flag.bs.order_type != cfg.jfs_cfg.flag.bs.order_type) {
    return Result(EINVAL, "its JFR has another mode or order type");
  }
  if (cfg.jetty_grp != nullptr) return Result(EINVAL, "the device has no jetty groups");
  return cfg.shared.jfc != nullptr ? CheckJfc(context, cfg.shared.jfc) : 0;
}

commands::CreateJfs CommandFor(urma_context_t* context, SendQueue& sends) {
  const urma_jfs_cfg_t& cfg = sends.cfg;
  return {.domain = Own(context).domain,
          .jfc = HandleOf(cfg.jfc),
          .depth = cfg.depth,
          .max_segments = std::max<uint32_t>(cfg.max_sge, 1),
          .max_inline = cfg.max_inline_data,
          .mode = cfg.trans_mode,
          .order_type = cfg.flag.bs.order_type,
          .priority = cfg.priority,
          .rnr_retry = cfg.rnr_retry,
          .err_timeout = cfg.err_timeout,
          .error_suspend = cfg.flag.bs.error_suspend,
          .outorder_comp = cfg.flag.bs.outorder_comp,
          .element = shim::Cookie(sends.events),
          .cookie = shim::Cookie(sends)};
}

int Create(shim::Context& link, const commands::CreateJfs& command, SendQueue& sends) {
  commands::QueueCreated created{};
  if (const int error = link.Call(command, created)) return error;
  const size_t stride = abi::SendStride(command.max_segments, command.max_inline);
  if (!sends.Map(link, created.ring, command.depth, command.max_segments, stride)) {
    shim::Destroy<commands::DestroyJfs>(link, created.handle);
    return ENOMEM;
  }
  sends.extensions = {link.RingAt(created.ring), command.depth, stride};
  if (command.outorder_comp != 0) sends.polled_early.resize(command.depth);
  sends.link = &link;
  sends.handle = created.handle;
  sends.number = created.number;
  return 0;
}

// Its records would point at requests that are gone.
void Empty(SendQueue& sends) {
  Own(sends.cfg.jfc).Purge(sends.number, &sends);
  sends.Forget(*sends.link);
}

// Those before `end` that were taken back will never be carried out.
void DropUnhandled(SendQueue& sends, uint64_t end) {
  if (sends.unhandled_from == end) return;
  const std::lock_guard lock(Own(sends.cfg.jfc).mutex);
  const bool oldest = sends.freed >= sends.unhandled_from;
  while (sends.unhandled_from < end) {
    ++sends.unhandled_from;
    if (sends.checker != nullptr)
      sends.checker->OnPolledAlone(sends.ring.header(), sends.unhandled_from, IBV_WC_WR_FLUSH_ERR);
  }
  if (oldest) sends.FreeBefore(end);
}

int MoveTo(SendQueue& sends, urma_jetty_state_t state) {
  if (const int error = sends.link->error()) return error;
  const std::lock_guard lock(sends.mutex);
  commands::ModifyJfs::Reply now{};
  if (const int error = sends.link->Call(commands::ModifyJfs{sends.handle, 1, state}, now))
    return error;
  if (state > URMA_JETTY_STATE_READY) return 0;
  if (state == URMA_JETTY_STATE_RESET) {
    Empty(sends);
    sends.unhandled_from = sends.freed;
    sends.unhandled_until = sends.produced;
  }
  DropUnhandled(sends, sends.unhandled_until);
  sends.marker_polled = false;
  return 0;
}

int StateOf(const SendQueue& sends, urma_jetty_state_t& state) {
  commands::ModifyJfs::Reply now{};
  const int error = sends.link->Call(commands::ModifyJfs{sends.handle}, now);
  state = static_cast<urma_jetty_state_t>(now.state);
  return error;
}

int Flush(SendQueue& sends, int capacity, urma_cr_t* records) {
  if (capacity <= 0 || std::cmp_greater(capacity, sends.cfg.depth)) {
    return -Result(EINVAL, "its count must be from 1 to the queue's depth");
  }
  if (const int error = sends.link->error()) return -error;
  if (!sends.marker_polled) return 0;
  const std::lock_guard lock(sends.mutex);
  commands::FlushJfs::Reply taken{};
  if (const int error = sends.link->Call(commands::FlushJfs{sends.handle}, taken)) return -error;
  if (taken.count > 0) {
    if (sends.unhandled_from == sends.unhandled_until)
      sends.unhandled_from = sends.produced - taken.count;
    sends.unhandled_until = sends.produced;
  }
  const uint64_t count = std::min<uint64_t>(capacity, sends.unhandled_until - sends.unhandled_from);
  for (uint64_t i = 0; i < count; ++i) {
    urma_cr_t& cr = records[i];
    std::memset(&cr, 0, sizeof(cr));
    cr.status = URMA_CR_WR_UNHANDLED;
    cr.user_ctx = sends.EntryAt(sends.unhandled_from + i).id;
    sends.Sign(cr);
  }
  DropUnhandled(sends, sends.unhandled_from + count);
  return static_cast<int>(count);
}

int Delete(auto* object, bool non_blocking) {
  SendQueue& sends = Own(object).sends;
  const int error =
      sends.events.Destroy<commands::DestroyJfs>(object, abi::Verb::kDestroyQp, non_blocking);
  if (error == 0) Empty(sends);
  return error;
}

}  // namespace

urma_jfs_t* CreateJfs(urma_context_t* context, urma_jfs_cfg_t* cfg) {
  if (const int error = CheckSending(context, *cfg)) return NoObject(error);
  if (cfg->trans_mode == URMA_TM_RC)
    return NoObject(EINVAL, "only a jetty can be bound, so a JFS can't be RC");
  auto jfs = std::make_unique<Jfs>();
  jfs->jfs_cfg = *cfg;
  if (const int error = Create(LinkOf(context), CommandFor(context, jfs->sends), jfs->sends))
    return NoObject(error);
  jfs->jfs_id = IdOf(*context, jfs->sends.number);
  jfs->handle = jfs->sends.handle;
  jfs->urma_jfs_opt.is_actived = true;
  return Adopt(context, jfs.release());
}

urma_status_t ModifyJfs(urma_jfs_t* jfs, urma_jfs_attr_t* attr) {
  if (attr->mask != JFS_STATE) return Result(EINVAL, "its mask must be JFS_STATE");
  return MoveTo(Own(jfs).sends, attr->state);
}

urma_status_t QueryJfs(urma_jfs_t* jfs, urma_jfs_cfg_t* cfg, urma_jfs_attr_t* attr) {
  *cfg = jfs->jfs_cfg;
  attr->mask = JFS_STATE;
  return StateOf(Own(jfs).sends, attr->state);
}

int FlushJfs(urma_jfs_t* jfs, int capacity, urma_cr_t* records) {
  return Flush(Own(jfs).sends, capacity, records);
}

urma_status_t DeleteJfs(urma_jfs_t* jfs) {
  if (const int error = Delete(jfs, jfs->jfs_cfg.flag.bs.non_blocking)) return error;
  return Free(Own(jfs));
}

urma_jetty_t* CreateJetty(urma_context_t* context, urma_jetty_cfg_t* cfg) {
  if (CheckSending(context, cfg->jfs_cfg) != 0 || CheckReceiving(context, *cfg) != 0)
    return NoObject(EINVAL);
  auto jetty = std::make_unique<Jetty>();
  jetty->jetty_cfg = *cfg;
  Jfr& jfr = Own(cfg->shared.jfr);
  commands::CreateJfs command = CommandFor(context, jetty->sends);
  command.jfr = HandleOf(&jfr);
  command.receive_jfc = HandleOf(&jetty->receive_jfc());
  command.number = cfg->id;
  if (const int error = LinkOf(context).error()) return NoObject(error);
  // A peer that knows its id may send at once, and another thread may poll the record.
  const std::lock_guard lock(jfr.jetties_mutex);
  if (const int error = Create(LinkOf(context), command, jetty->sends)) return NoObject(error);
  jetty->jetty_id = IdOf(*context, jetty->sends.number);
  jetty->handle = jetty->sends.handle;
  jetty->urma_jetty_opt.is_actived = true;
  jfr.jetties[jetty->sends.number] = jetty.get();
  return Adopt(context, jetty.release());
}

urma_status_t ModifyJetty(urma_jetty_t* jetty, urma_jetty_attr_t* attr) {
  if (attr->mask != JETTY_STATE)
    return Result(EINVAL, "its mask must be JETTY_STATE; a threshold is set on its JFR");
  return MoveTo(Own(jetty).sends, attr->state);
}

urma_status_t QueryJetty(urma_jetty_t* jetty, urma_jetty_cfg_t* cfg, urma_jetty_attr_t* attr) {
  *cfg = jetty->jetty_cfg;
  cfg->id = jetty->jetty_id.id;
  *attr = {.mask = JETTY_STATE, .rx_threshold = 0, .state = {}};
  return StateOf(Own(jetty).sends, attr->state);
}

int FlushJetty(urma_jetty_t* jetty, int capacity, urma_cr_t* records) {
  return Flush(Own(jetty).sends, capacity, records);
}

urma_status_t DeleteJetty(urma_jetty_t* jetty) {
  if (jetty->remote_jetty != nullptr) return Result(EPERM, "the jetty is bound; unbind it first");
  if (const int error = Delete(jetty, jetty->jetty_cfg.flag.bs.non_blocking)) return error;
  if (!LinkOf(jetty).inherited()) {
    Jfr& jfr = Own(jetty->jetty_cfg.shared.jfr);
    Own(jetty).receive_jfc().Purge(jetty->jetty_id.id, &jfr);
    const std::lock_guard lock(jfr.jetties_mutex);
    jfr.jetties.erase(jetty->jetty_id.id);
  }
  return Free(Own(jetty));
}

}  // namespace fauxnic::urma
