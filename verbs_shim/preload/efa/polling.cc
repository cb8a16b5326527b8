// Waits for libefa's empty polls, and tells the fabric what the others have taken.

#include <utility>

#include "verbs_shim/preload/analysers.h"
#include "verbs_shim/preload/efa/objects.h"
#include "verbs_shim/preload/efa/provider.h"
#include "verbs_shim/preload/provider.h"

namespace fauxnic::shim::efa {
namespace {

using abi::efa::CompletionEntry;

// An entry is there a moment before the fabric counts it, so libefa may be ahead.
bool HasEntry(const Cq& cq) { return cq.page.header.produced.load() > cq.consumed; }

const CompletionEntry& NextEntry(const Cq& cq) {
  return *reinterpret_cast<const CompletionEntry*>(reinterpret_cast<const std::byte*>(&cq.page) +
                                                   channel::efa::kPageSize +
                                                   (cq.consumed % cq.depth * cq.entry_size));
}

// It must come before libefa frees the request's number for another.
void ShowNextToChecker(const Cq& cq) {
  channel::Checker* const checker = cq.context.checker();
  if (checker == nullptr) return;
  const CompletionEntry& entry = NextEntry(cq);
  const std::lock_guard lock(cq.objects.mutex);
  const auto found = cq.objects.qps_by_number.find(entry.qp);
  if (found == cq.objects.qps_by_number.end()) return;
  const Qp& qp = *found->second;
  const bool sent = (entry.flags & CompletionEntry::kOfSend) != 0;
  const std::vector<uint64_t>& positions = (sent ? qp.sends : qp.receives).positions;
  const ibv_wc_status status = entry.status == abi::efa::Status::kOk        ? IBV_WC_SUCCESS
                               : entry.status == abi::efa::Status::kFlushed ? IBV_WC_WR_FLUSH_ERR
                                                                            : IBV_WC_GENERAL_ERR;
  checker->OnPolledAlone(sent ? qp.memory.page().sends : qp.memory.page().receives,
                         positions[entry.request % positions.size()] + 1, status);
}

void CountEntry(Cq& cq) {
  ++cq.consumed;
  analysers::NoteCompletions();
  Spend(&channel::HostCosts::poll_ps);
}

// libefa's own doorbell won't do, since it skips that for some of the entries that it takes.
void FreeEntries(const Cq& cq) {
  cq.page.header.consumed.store(cq.consumed, std::memory_order_release);
}

// libefa has taken an entry and found no queue pair for it.
int Stale(int error) { return Result(error, "it met a completion of a QP that is destroyed"); }

// Calls `take` with the queue locked if it has an entry, having waited a little if need be. Both
// give 0, ENOENT or another errno value.
int TakeOrWait(Cq& cq, std::unique_lock<std::mutex>& lock, auto take) {
  if (cq.context.inherited()) return Result(EACCES, nullptr);
  const auto attempt = [&] {
    lock.lock();
    const bool overrun = cq.page.header.overrun.load() != 0;
    if (!HasEntry(cq)) {
      if (overrun) return Result(EOVERFLOW, "the CQ has overrun, and takes nothing more");
      return cq.context.error() != 0 ? Result(cq.context.error(), nullptr) : ENOENT;
    }
    const int fault = cq.context.Watches(abi::Verb::kPollCq)
                          ? cq.context.Consult(abi::Verb::kPollCq, NextEntry(cq).qp)
                          : 0;
    return fault != 0 ? fault : take();
  };
  const uint64_t seen = cq.page.header.produced.load();
  if (const int result = attempt(); result != ENOENT) return result;
  lock.unlock();
  Wait(cq.context, cq.page.header.produced, seen);
  return attempt();
}

int Explained(const Cq& cq, int result) {
  if (result == 0 || result == ENOENT) return result;
  cq.context.Explain(abi::Verb::kPollCq, result);
  return Result(result);
}

// After libefa's start_poll or next_poll. It frees a request's number only at the next call.
int NoteStep(Cq& cq, int result) {
  cq.has_current = result != ENOENT;
  FreeEntries(cq);
  if (result == ENOENT) return result;
  if (result == 0) ShowNextToChecker(cq);
  CountEntry(cq);
  return result == 0 ? 0 : Stale(result);
}

// On success the queue stays locked until EndPoll.
int StartPoll(ibv_cq_ex* verbs, ibv_poll_cq_attr* attributes) {
  if (attributes->comp_mask != 0) return EINVAL;
  Cq& cq = Cq::Of(verbs);
  std::unique_lock lock(cq.mutex, std::defer_lock);
  const int result =
      TakeOrWait(cq, lock, [&] { return NoteStep(cq, cq.stock.start_poll(verbs, attributes)); });
  if (result == 0) lock.release();
  return Explained(cq, result);
}

int NextPoll(ibv_cq_ex* verbs) {
  Cq& cq = Cq::Of(verbs);
  return Explained(cq, NoteStep(cq, cq.stock.next_poll(verbs)));
}

void EndPoll(ibv_cq_ex* verbs) {
  Cq& cq = Cq::Of(verbs);
  cq.stock.end_poll(verbs);
  cq.has_current = false;
  FreeEntries(cq);
  cq.mutex.unlock();
}

// libfabric asks for these after a poll has failed. libefa's own failures always leave it an entry
// to read, but the shim's don't.
template <auto Function>
auto ReadCurrent(ibv_cq_ex* verbs) {
  const Cq& cq = Cq::Of(verbs);
  using Value = decltype((cq.stock.*Function)(verbs));
  return cq.has_current ? (cq.stock.*Function)(verbs) : Value();
}

}  // namespace

// One at a time, since libefa doesn't say how many stale entries it has dropped from a batch.
int PollCq(ibv_cq* verbs, int capacity, ibv_wc* completions) {
  Cq& cq = Cq::Of(verbs);
  std::unique_lock lock(cq.mutex, std::defer_lock);
  int count = 0;
  const int result = TakeOrWait(cq, lock, [&] {
    for (; count < capacity && HasEntry(cq); ++count) {
      ShowNextToChecker(cq);
      const int taken = stock_operations.poll_cq(verbs, 1, &completions[count]);
      if (taken == 0) break;
      CountEntry(cq);
      FreeEntries(cq);
      if (taken < 0) return count > 0 ? 0 : Stale(-taken);
    }
    return count > 0 ? 0 : ENOENT;
  });
  return result == 0 || result == ENOENT ? count : -Explained(cq, result);
}

int ReqNotifyCq(ibv_cq* verbs, int solicited_only) {
  const Cq& cq = Cq::Of(verbs);
  if (const int error = cq.context.error()) return Result(error);
  if (const int error = stock_operations.req_notify_cq(verbs, solicited_only)) {
    return Result(error, "EFA has no solicited events");
  }
  TakeTurn();
  Arm(cq.page.header, abi::Arming::kAny);
  return 0;
}

ibv_cq_ex* WrapFunctionsOf(ibv_cq_ex* verbs) {
  if (verbs == nullptr || Cq::Of(verbs).wrapped.exchange(true)) return verbs;
  ibv_cq_ex& stock = Cq::Of(verbs).stock;
  stock.start_poll = std::exchange(verbs->start_poll, StartPoll);
  stock.next_poll = std::exchange(verbs->next_poll, NextPoll);
  stock.end_poll = std::exchange(verbs->end_poll, EndPoll);
  stock.read_opcode = std::exchange(verbs->read_opcode, ReadCurrent<&ibv_cq_ex::read_opcode>);
  stock.read_vendor_err =
      std::exchange(verbs->read_vendor_err, ReadCurrent<&ibv_cq_ex::read_vendor_err>);
  return verbs;
}

}  // namespace fauxnic::shim::efa
