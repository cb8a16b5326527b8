// JFCs and their records.

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "verbs_shim/preload/analysers.h"
#include "verbs_shim/preload/destruction.h"
#include "verbs_shim/urma/eids.h"
#include "verbs_shim/urma/failures.h"
#include "verbs_shim/urma/objects.h"
#include "verbs_shim/urma/provider.h"

namespace fauxnic::urma {
namespace {

using abi::urma::Record;
using shim::NoObject;
using shim::Result;
namespace record_flag = abi::urma::record_flag;

Record& RecordAt(const Jfc& jfc, uint64_t position) {
  return *reinterpret_cast<Record*>(jfc.ring.slot(position));
}

bool Has(const Record& record, uint8_t flag) { return (record.flags & flag) != 0; }

// All that the checker tells apart.
uint8_t AsInVerbs(uint8_t status) {
  if (status == URMA_CR_SUCCESS) return IBV_WC_SUCCESS;
  return status == URMA_CR_WR_FLUSH_ERR ? IBV_WC_WR_FLUSH_ERR : IBV_WC_GENERAL_ERR;
}

void FreeReceiveSlot(Jfr& jfr, const Record& record, uint8_t status) {
  shim::WorkQueue& queue = jfr.receives;
  if (queue.checker != nullptr)
    queue.checker->OnPolled(queue.ring.header(), record.position, AsInVerbs(status));
  queue.freed.fetch_add(1, std::memory_order_release);
}

void TakeReceive(const Record& record, urma_cr_t& cr) {
  Jfr& jfr = *reinterpret_cast<Jfr*>(record.queue);
  cr.flag.bs.s_r = 1;
  cr.opcode = static_cast<urma_cr_opcode_t>(record.opcode);
  cr.imm_data = record.immediate;
  cr.remote_id = {.eid = EidOf(record.source_host), .uasid = 0, .id = record.source};
  cr.user_data = reinterpret_cast<uintptr_t>(static_cast<urma_jfr_t*>(&jfr));
  if (record.local != jfr.jfr_id.id) {
    const std::lock_guard lock(jfr.jetties_mutex);
    cr.flag.bs.jetty = 1;
    cr.user_data = reinterpret_cast<uintptr_t>(jfr.jetties[record.local]);
  }
  FreeReceiveSlot(jfr, record, record.status);
}

void TakeSend(const Record& record, urma_cr_t& cr) {
  SendQueue& sends = *reinterpret_cast<SendQueue*>(record.queue);
  sends.Sign(cr);
  if (Has(record, record_flag::kMarker)) {
    cr.flag.bs.suspend_done = record.status == URMA_CR_WR_SUSPEND_DONE ? 1 : 0;
    cr.flag.bs.flush_err_done = record.status == URMA_CR_WR_FLUSH_ERR_DONE ? 1 : 0;
    sends.FreeBefore(record.position);
    sends.marker_polled = true;
    return;
  }
  if (sends.checker != nullptr)
    sends.checker->OnPolledAlone(sends.ring.header(), record.position, AsInVerbs(record.status));
  const uint64_t own = record.position - 1;
  if (sends.polled_early.empty() || sends.extensions[own].completes_in_order != 0 ||
      own == sends.freed) {
    sends.FreeBefore(record.position);
  } else {
    sends.polled_early[own % sends.polled_early.size()] = true;
  }
}

// With the queue locked. A fault may fail it, and leave the records where they are.
int Take(Jfc& jfc, int capacity, urma_cr_t* records) {
  abi::CompletionRingHeader& header = jfc.ring.header();
  const uint64_t produced = header.produced.load();
  uint64_t consumed = header.consumed.load(std::memory_order_relaxed);
  if (produced != consumed && jfc.link->Watches(abi::Verb::kPollCq)) {
    if (const int error = jfc.link->Consult(abi::Verb::kPollCq, RecordAt(jfc, consumed).local))
      return -error;
  }
  int count = 0;
  for (; count < capacity && consumed != produced; ++count) {
    const Record record = RecordAt(jfc, consumed++);
    // First, or a post into the freed slot could overrun a queue that has room.
    header.consumed.store(consumed, std::memory_order_release);
    urma_cr_t& cr = records[count];
    std::memset(&cr, 0, sizeof(cr));
    cr.status = static_cast<urma_cr_status_t>(record.status);
    cr.user_ctx = record.id;
    cr.completion_len = record.length;
    cr.local_id = record.local;
    (Has(record, record_flag::kReceive) ? TakeReceive : TakeSend)(record, cr);
  }
  if (count == 0) return 0;
  shim::analysers::NoteCompletions();
  shim::Spend(&channel::HostCosts::poll_ps, count);
  return count;
}

int TakeOrWait(Jfc& jfc, int capacity, urma_cr_t* records) {
  if (jfc.link->inherited()) return -Result(EACCES, nullptr);
  const abi::CompletionRingHeader& header = jfc.ring.header();
  std::unique_lock lock(jfc.mutex);
  const bool overrun = header.overrun.load() != 0;
  const int error = jfc.link->error();
  if (const int count = Take(jfc, capacity, records)) return count;
  if (overrun) return -Result(EOVERFLOW, "the JFC has overrun, and takes nothing more");
  if (error != 0) return -Result(error, nullptr);

  const uint64_t seen = header.consumed.load(std::memory_order_relaxed);
  lock.unlock();
  shim::Wait(*jfc.link, header.produced, seen);
  lock.lock();
  return Take(jfc, capacity, records);
}

// Returns whether a record that it wants is there already.
bool Arm(Jfc& jfc, bool solicited_only) {
  const std::lock_guard lock(jfc.mutex);
  abi::CompletionRingHeader& header = jfc.ring.header();
  const uint64_t consumed = header.consumed.load();
  // An arming that is in force is never narrowed.
  const bool any = !solicited_only || abi::ArmingOf(header.arm_word.load()) == abi::Arming::kAny;
  header.arm_word.store(abi::ArmWord(any ? abi::Arming::kAny : abi::Arming::kSolicited, consumed));
  for (uint64_t position = consumed; position != header.produced.load(); ++position) {
    if (any || Has(RecordAt(jfc, position), record_flag::kSolicited)) return true;
  }
  return false;
}

}  // namespace

void SendQueue::FreeBefore(uint64_t position) {
  uint64_t next = freed.load(std::memory_order_relaxed);
  if (position <= next) return;
  for (const size_t slots = polled_early.size();
       slots > 0 && (next < position || polled_early[next % slots]); ++next) {
    polled_early[next % slots] = false;
  }
  // Those that had no record of their own have succeeded.
  if (checker != nullptr) checker->OnPolled(ring.header(), position, IBV_WC_SUCCESS);
  freed.store(std::max(next, position), std::memory_order_release);
}

// Those that stay move towards the newest, since the NIC owns only what lies beyond that.
void Jfc::Purge(uint32_t number, const void* queue) {
  if (link->inherited()) return;
  const std::lock_guard lock(mutex);
  abi::CompletionRingHeader& header = ring.header();
  uint64_t oldest_kept = header.produced.load();
  for (uint64_t position = oldest_kept; position-- != header.consumed.load();) {
    const Record record = RecordAt(*this, position);
    if (record.local != number || record.queue != reinterpret_cast<uint64_t>(queue)) {
      RecordAt(*this, --oldest_kept) = record;
    } else if (Has(record, record_flag::kReceive)) {
      FreeReceiveSlot(*reinterpret_cast<Jfr*>(record.queue), record, URMA_CR_WR_FLUSH_ERR);
    }
  }
  header.consumed.store(oldest_kept);
}

urma_jfc_t* CreateJfc(urma_context_t* context, urma_jfc_cfg_t* cfg) {
  if (cfg->ceqn >= channel::kCompletionVectors ||
      (cfg->jfce != nullptr && cfg->jfce->urma_ctx != context)) {
    return NoObject(EINVAL, "ceqn is out of range, or the JFCE is another context's");
  }
  shim::Context& link = LinkOf(context);
  auto jfc = std::make_unique<Jfc>();
  const channel::urma::CreateJfc command = {
      .depth = cfg->depth,
      .channel = cfg->jfce != nullptr ? Own(cfg->jfce).channel : channel::kNoHandle,
      .element = shim::Cookie(*jfc),
      .async_element = shim::Cookie(jfc->events)};
  channel::urma::QueueCreated created{};
  if (const int error = link.Call(command, created)) return NoObject(error);
  std::byte* const ring = link.RingAt(created.ring);
  if (ring == nullptr)
    return shim::Abandon<channel::urma::DestroyJfc>(link, created.handle, ENOMEM);
  jfc->link = &link;
  jfc->ring = {ring, cfg->depth, sizeof(Record)};
  jfc->jfc_id = IdOf(*context, created.number);
  jfc->jfc_cfg = *cfg;
  jfc->handle = created.handle;
  jfc->urma_jfc_opt.is_actived = true;
  if (cfg->jfce != nullptr) ++cfg->jfce->ref.atomic_cnt;
  return Adopt(context, jfc.release());
}

urma_status_t DeleteJfc(urma_jfc_t* jfc) {
  Jfc& own = Own(jfc);
  urma_jfce_t* const jfce = jfc->jfc_cfg.jfce;
  if (jfc->jfc_cfg.flag.bs.non_blocking != 0) {
    if (const int error = own.events.CheckAcknowledged()) return error;
  }
  const std::array fds = {jfc->urma_ctx->async_fd, jfce != nullptr ? jfce->fd : -1};
  if (const int error = shim::DestroyWithEvents<channel::urma::DestroyJfc>(
          *own.link, jfc->handle, std::span(fds).first(jfce != nullptr ? 2 : 1),
          {abi::Verb::kDestroyCq, jfc->event_mutex, jfc->event_cond, jfc->async_events_acked,
           &jfc->comp_events_acked})) {
    return error;
  }
  if (jfce != nullptr) --jfce->ref.atomic_cnt;
  return Free(own);
}

urma_status_t RearmJfc(urma_jfc_t* jfc, bool solicited_only) {
  shim::Context& link = LinkOf(jfc);
  if (const int error = link.error()) return error;
  shim::TakeTurn();
  const bool due = Arm(Own(jfc), solicited_only);
  // The program is about to sleep, so its last empty poll is no sign of spinning.
  shim::NoteProgress();
  channel::Nothing nothing;
  return due ? link.Call(channel::urma::WakeJfc{HandleOf(jfc)}, nothing) : 0;
}

int PollJfc(urma_jfc_t* jfc, int capacity, urma_cr_t* records) {
  constexpr const char* kCall = "urma_poll_jfc";
  if (jfc == nullptr || records == nullptr) return -FailForNull(kCall, abi::Verb::kPollCq);
  const int count = capacity >= 0 ? TakeOrWait(Own(jfc), capacity, records)
                                  : -Result(EINVAL, "its count is negative");
  return count >= 0 ? count : -Fail(kCall, abi::Verb::kPollCq, -count, Own(jfc).link);
}

}  // namespace fauxnic::urma
