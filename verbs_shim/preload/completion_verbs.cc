// Completion queues, through both the classic and the extended calls.

#include <endian.h>

#include <array>
#include <cstring>
#include <ctime>
#include <memory>

#include "verbs_shim/preload/analysers.h"
#include "verbs_shim/preload/destruction.h"
#include "verbs_shim/preload/objects.h"
#include "verbs_shim/preload/provider.h"
#include "verbs_shim/preload/waiting.h"

namespace fauxnic::shim {
namespace {

namespace flag = abi::completion_flag;

abi::CompletionEntry& EntryAt(const abi::CompletionRing& ring, uint64_t position) {
  return *reinterpret_cast<abi::CompletionEntry*>(ring.slot(position));
}

void FreeSlots(const abi::CompletionEntry& entry, uint8_t status) {
  WorkQueue& queue = *reinterpret_cast<WorkQueue*>(entry.queue);
  if (queue.checker != nullptr)
    queue.checker->OnPolled(queue.ring.header(), entry.position, status);
  std::atomic<uint64_t>& freed = queue.freed;
  if ((entry.flags & flag::kReceive) != 0) {
    freed.fetch_add(1, std::memory_order_release);
  } else {
    freed.store(entry.position, std::memory_order_release);
  }
}

ibv_wc_opcode OpcodeOf(const abi::CompletionEntry& entry) {
  constexpr std::array kOfSends = {IBV_WC_SEND,      IBV_WC_RDMA_WRITE, IBV_WC_RDMA_READ,
                                   IBV_WC_COMP_SWAP, IBV_WC_FETCH_ADD,  IBV_WC_ATOMIC_WRITE,
                                   IBV_WC_BIND_MW,   IBV_WC_LOCAL_INV};
  if ((entry.flags & flag::kReceive) == 0) return kOfSends[static_cast<size_t>(entry.opcode)];
  return entry.opcode == abi::SendOpcode::kWrite ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV;
}

void Translate(const abi::CompletionEntry& entry, ibv_wc& wc) {
  wc = {};
  wc.wr_id = entry.id;
  wc.status = static_cast<ibv_wc_status>(entry.status);
  wc.opcode = OpcodeOf(entry);
  wc.byte_len = entry.length;
  wc.qp_num = entry.qp;
  wc.vendor_err = entry.vendor_error;
  if ((entry.flags & flag::kImmediate) != 0) {
    wc.wc_flags |= IBV_WC_WITH_IMM;
    wc.imm_data = htobe32(entry.immediate);
  }
  if ((entry.flags & flag::kInvalidated) != 0) {
    wc.wc_flags |= IBV_WC_WITH_INV;
    wc.invalidated_rkey = entry.immediate;
  }
  if ((entry.flags & flag::kDatagram) != 0) {
    wc.wc_flags |= IBV_WC_GRH;
    wc.src_qp = entry.source_qp;
    // On RoCE, hardware puts the packet's type here, and UCX relies on it.
    wc.sl = (entry.flags & flag::kOverIpv4) != 0 ? 2 : 1;
  }
}

// After an error only four fields are defined. A receive's opcode won't look like one, and a send's
// will.
void Poison(const abi::CompletionEntry& entry, ibv_wc& wc) {
  const ibv_wc defined = wc;
  std::memset(&wc, (entry.flags & flag::kReceive) != 0 ? 0x5a : 0xa5, sizeof(wc));
  wc.wr_id = defined.wr_id;
  wc.status = defined.status;
  wc.vendor_err = defined.vendor_err;
  wc.qp_num = defined.qp_num;
}

// With the queue locked. Returns how many it took.
int Take(CompletionQueue& cq, int capacity, ibv_wc* completions) {
  abi::CompletionRingHeader& header = cq.ring.header();
  const uint64_t produced = header.produced.load();
  uint64_t consumed = header.consumed.load(std::memory_order_relaxed);
  int count = 0;
  for (; count < capacity && consumed != produced; ++count) {
    const abi::CompletionEntry entry = EntryAt(cq.ring, consumed++);
    Translate(entry, completions[count]);
    if (entry.status != IBV_WC_SUCCESS &&
        cq.context->scrutiny().checks.Has(channel::Flaw::kUndefinedFields)) {
      Poison(entry, completions[count]);
    }
    cq.current_at_ps = entry.visible_at_ps;
    // In this order, or a post into the freed slot could overrun a queue that has room.
    header.consumed.store(consumed, std::memory_order_release);
    FreeSlots(entry, entry.status);
  }
  if (count == 0) return 0;
  analysers::NoteCompletions();
  Spend(&channel::HostCosts::poll_ps, count);
  return count;
}

// The same, but a fault may fail it and leave the completions where they are.
int TakeOrFail(CompletionQueue& cq, int capacity, ibv_wc* completions) {
  if (cq.context->Watches(abi::Verb::kPollCq)) {
    const abi::CompletionRingHeader& header = cq.ring.header();
    if (header.produced.load() == header.consumed.load()) return 0;
    if (const int error =
            cq.context->Consult(abi::Verb::kPollCq, EntryAt(cq.ring, header.consumed.load()).qp)) {
      return -error;
    }
  }
  return Take(cq, capacity, completions);
}

// Takes what there is, or else waits a little with the queue unlocked. A failure is a negative
// errno.
int TakeOrWait(CompletionQueue& cq, std::unique_lock<std::mutex>& lock, int capacity,
               ibv_wc* completions) {
  if (cq.context->inherited()) return -EACCES;
  lock.lock();
  const abi::CompletionRingHeader& header = cq.ring.header();
  const int error = header.overrun.load() != 0 ? EOVERFLOW : cq.context->error();
  if (const int count = TakeOrFail(cq, capacity, completions)) return count;
  if (error != 0)
    return -Result(error,
                   error == EOVERFLOW ? "the CQ has overrun, and takes nothing more" : nullptr);

  const uint64_t consumed = header.consumed.load(std::memory_order_relaxed);
  lock.unlock();
  Wait(*cq.context, header.produced, consumed);
  lock.lock();
  return TakeOrFail(cq, capacity, completions);
}

int FailPoll(const CompletionQueue& cq, int error) {
  cq.context->Explain(abi::Verb::kPollCq, error);
  return Result(error);
}

void ShowCurrent(CompletionQueue& cq) {
  cq.verbs.wr_id = cq.current.wr_id;
  cq.verbs.status = cq.current.status;
}

// On success the queue stays locked until EndPoll.
int StartPoll(ibv_cq_ex* verbs, ibv_poll_cq_attr* attributes) {
  if (attributes != nullptr && attributes->comp_mask != 0) return EINVAL;
  auto& cq = Own<CompletionQueue>(verbs);
  std::unique_lock lock(cq.mutex, std::defer_lock);
  const int count = TakeOrWait(cq, lock, 1, &cq.current);
  if (count <= 0) return count == 0 ? ENOENT : FailPoll(cq, -count);
  ShowCurrent(cq);
  lock.release();
  return 0;
}

int NextPoll(ibv_cq_ex* verbs) {
  auto& cq = Own<CompletionQueue>(verbs);
  if (Take(cq, 1, &cq.current) == 0) return ENOENT;
  ShowCurrent(cq);
  return 0;
}

void EndPoll(ibv_cq_ex* verbs) { Own<CompletionQueue>(verbs).mutex.unlock(); }

template <typename Result, auto Field>
Result Read(ibv_cq_ex* verbs) {
  return Own<CompletionQueue>(verbs).current.*Field;
}

uint64_t ReadTimestamp(ibv_cq_ex* verbs) {
  const auto& cq = Own<CompletionQueue>(verbs);
  return abi::TicksAt(cq.current_at_ps, cq.clock_khz);
}

// Model time may have fallen behind the wall's, so this counts back from now.
uint64_t ReadWallClock(ibv_cq_ex* verbs) {
  const auto& cq = Own<CompletionQueue>(verbs);
  const int64_t age_ns = (cq.context->ModelTime() - cq.current_at_ps) / 1000;
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return NanosecondsOf(now) - age_ns;
}

void SetPollFunctions(ibv_cq_ex& cq) {
  cq.start_poll = StartPoll;
  cq.next_poll = NextPoll;
  cq.end_poll = EndPoll;
  cq.read_opcode = Read<ibv_wc_opcode, &ibv_wc::opcode>;
  cq.read_vendor_err = Read<uint32_t, &ibv_wc::vendor_err>;
  cq.read_byte_len = Read<uint32_t, &ibv_wc::byte_len>;
  cq.read_imm_data = Read<uint32_t, &ibv_wc::imm_data>;
  cq.read_qp_num = Read<uint32_t, &ibv_wc::qp_num>;
  cq.read_src_qp = Read<uint32_t, &ibv_wc::src_qp>;
  cq.read_wc_flags = Read<unsigned, &ibv_wc::wc_flags>;
  cq.read_slid = Read<uint32_t, &ibv_wc::slid>;
  cq.read_sl = Read<uint8_t, &ibv_wc::sl>;
  cq.read_dlid_path_bits = Read<uint8_t, &ibv_wc::dlid_path_bits>;
  cq.read_completion_ts = ReadTimestamp;
  cq.read_completion_wallclock_ns = ReadWallClock;
}

bool MapRing(CompletionQueue& cq, uint64_t offset, int depth) {
  std::byte* const memory = cq.context->RingAt(offset);
  if (memory == nullptr) return false;
  cq.ring = {memory, static_cast<uint32_t>(depth), sizeof(abi::CompletionEntry)};
  cq.verbs.cqe = depth;
  return true;
}

// The entries that stay move towards the newest, since the NIC owns only what lies beyond that.
template <typename Predicate>
void PurgeIf(CompletionQueue& cq, Predicate doomed) {
  if (cq.context->inherited()) return;
  const std::lock_guard lock(cq.mutex);
  abi::CompletionRingHeader& header = cq.ring.header();
  const uint64_t oldest = header.consumed.load();
  uint64_t kept = header.produced.load();
  for (uint64_t position = kept; position != oldest;) {
    const abi::CompletionEntry entry = EntryAt(cq.ring, --position);
    if (doomed(entry)) {
      FreeSlots(entry, IBV_WC_WR_FLUSH_ERR);
    } else {
      EntryAt(cq.ring, --kept) = entry;
    }
  }
  header.consumed.store(kept);
}

CompletionQueue* NewCq(ibv_context* verbs, int depth, ibv_comp_channel* channel, int vector,
                       const ibv_pd* parent) {
  if (vector < 0 || vector >= verbs->num_comp_vectors ||
      (channel != nullptr && channel->context != verbs) ||
      (parent != nullptr && parent->context != verbs)) {
    return NoObject(EINVAL,
                    "comp_vector is out of range, or the channel or domain is another context's");
  }
  Context& context = Context::Of(verbs);
  auto cq = std::make_unique<CompletionQueue>();
  cq->context = &context;
  channel::CreateCq::Reply created{};
  const channel::CreateCq command = {
      .depth = static_cast<uint32_t>(depth),
      .channel = channel != nullptr ? context.ChannelHandle(channel->fd) : channel::kNoHandle,
      .element = Cookie(*cq),
      .parent_domain = parent != nullptr ? parent->handle : channel::kNoHandle};
  if (const int error = context.Call(command, created)) return NoObject(error);
  if (!MapRing(*cq, created.ring, depth))
    return Abandon<channel::DestroyCq>(context, created.handle, ENOMEM);
  cq->verbs.handle = created.handle;
  SetPollFunctions(cq->verbs);
  return cq.release();
}

}  // namespace

ibv_cq* CreateCq(ibv_context* verbs, int depth, ibv_comp_channel* channel, int vector) {
  return reinterpret_cast<ibv_cq*>(NewCq(verbs, depth, channel, vector, nullptr));
}

ibv_cq_ex* CreateCqEx(ibv_context* verbs, ibv_cq_init_attr_ex* attributes) {
  constexpr uint64_t kFields = uint64_t{IBV_WC_STANDARD_FLAGS} |
                               IBV_WC_EX_WITH_COMPLETION_TIMESTAMP |
                               IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK;
  const auto has = [&](uint32_t field) { return (attributes->comp_mask & field) != 0; };
  if (has(~(IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD)) ||
      (has(IBV_CQ_INIT_ATTR_MASK_FLAGS) &&
       (attributes->flags & ~IBV_CREATE_CQ_ATTR_SINGLE_THREADED) != 0) ||
      (attributes->wc_flags & ~kFields) != 0) {
    return NoObject(EOPNOTSUPP);
  }
  channel::QueryClock::Reply clock{};
  if ((attributes->wc_flags & IBV_WC_EX_WITH_COMPLETION_TIMESTAMP) != 0) {
    if (const int error = Context::Of(verbs).Call(channel::QueryClock{}, clock)) {
      return NoObject(error);
    }
  }
  CompletionQueue* const cq =
      NewCq(verbs, static_cast<int>(attributes->cqe), attributes->channel,
            static_cast<int>(attributes->comp_vector),
            has(IBV_CQ_INIT_ATTR_MASK_PD) ? attributes->parent_domain : nullptr);
  if (cq == nullptr) return nullptr;
  cq->clock_khz = clock.khz;
  return &cq->verbs;
}

int ResizeCq(ibv_cq* verbs, int depth) {
  auto& cq = Own<CompletionQueue>(verbs);
  if (const int error = cq.context->error()) return Result(error);
  const std::scoped_lock lock(cq.mutex, cq.arming_mutex);
  channel::ResizeCq::Reply resized{};
  if (const int error = cq.context->Call(
          channel::ResizeCq{.handle = verbs->handle, .depth = static_cast<uint32_t>(depth)},
          resized)) {
    return Result(error);
  }
  if (MapRing(cq, resized.ring, depth)) return 0;
  // The old ring is gone and the new one out of reach.
  cq.context->NoteFabricGone();
  return Result(ENOMEM);
}

int DestroyCq(ibv_cq* verbs) {
  auto& cq = Own<CompletionQueue>(verbs);
  const bool has_channel = verbs->channel != nullptr;
  const std::array fds = {verbs->context->async_fd, has_channel ? verbs->channel->fd : -1};
  if (const int error = DestroyWithEvents<channel::DestroyCq>(
          *cq.context, verbs->handle, std::span(fds).first(has_channel ? 2 : 1),
          {abi::Verb::kDestroyCq, verbs->mutex, verbs->cond, verbs->async_events_completed,
           &verbs->comp_events_completed})) {
    return Result(error);
  }
  delete &cq;
  return 0;
}

int PollCq(ibv_cq* verbs, int capacity, ibv_wc* completions) {
  auto& cq = Own<CompletionQueue>(verbs);
  std::unique_lock lock(cq.mutex, std::defer_lock);
  const int count = TakeOrWait(cq, lock, capacity, completions);
  return count < 0 ? -FailPoll(cq, -count) : count;
}

int ReqNotifyCq(ibv_cq* verbs, int solicited_only) {
  auto& cq = Own<CompletionQueue>(verbs);
  if (const int error = cq.context->error()) return Result(error);
  TakeTurn();
  const std::lock_guard lock(cq.arming_mutex);
  Arm(cq.ring.header(), solicited_only != 0 ? abi::Arming::kSolicited : abi::Arming::kAny);
  return 0;
}

void Arm(abi::CompletionRingHeader& header, abi::Arming wanted) {
  // An arming that is in force is only ever widened.
  uint64_t word = header.arm_word.load();
  while (abi::ArmingOf(word) < wanted && !header.arm_word.compare_exchange_weak(
                                             word, abi::ArmWord(wanted, header.produced.load()))) {
  }
  // The program is about to sleep on the channel, so its last empty poll is no sign of spinning.
  NoteProgress();
}

void OnCqEvent(ibv_cq* /*verbs*/) { TakeTurn(&channel::HostCosts::wakeup_ps); }

void CompletionQueue::Purge(uint32_t qp) {
  PurgeIf(*this, [qp](const abi::CompletionEntry& entry) { return entry.qp == qp; });
}

void CompletionQueue::Purge(const WorkQueue& queue) {
  PurgeIf(*this, [&](const abi::CompletionEntry& entry) { return entry.queue == Cookie(queue); });
}

}  // namespace fauxnic::shim
