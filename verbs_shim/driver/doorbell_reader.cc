#include "verbs_shim/driver/doorbell_reader.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include <climits>

#include "nic_model/queue_pair.h"
#include "verbs_shim/driver/dialect.h"

namespace fauxnic::driver {

std::optional<Time> DoorbellReader::See() {
  const uint64_t rung = page_.doorbells_rung.load(std::memory_order_acquire);
  if (rung == seen_) return std::nullopt;
  if (rung - taken_ > abi::ContextPage::kDoorbells || rung < seen_) {
    corrupt_ = true;
    return std::nullopt;
  }
  seen_ = rung;
  return Time(page_.doorbells[(rung - 1) % abi::ContextPage::kDoorbells].time_ps);
}

Time DoorbellReader::Ring(Time now, Time until) {
  if (taken_ == seen_) return kNever;
  Time next = kNever;
  for (; taken_ < seen_; ++taken_) {
    const abi::Doorbell doorbell = page_.doorbells[taken_ % abi::ContextPage::kDoorbells];
    std::atomic_signal_fence(std::memory_order_seq_cst);
    const Time time(doorbell.time_ps);
    if (time > until) {
      next = time;
      break;
    }
    last_rung_at_ = now;
    const Time begun_at =
        std::max(std::clamp(time, Time::zero(), now) - Time(doorbell.work_ps), Time::zero());
    if (Dialect* const dialect = context_.dialect()) {
      dialect->Ring(doorbell, begun_at);
      continue;
    }
    QueuePair* const qp = context_.FindQueuePair(doorbell.qp);
    if (qp == nullptr) continue;
    if (doorbell.kind == abi::DoorbellKind::kSend) {
      qp->RingSendDoorbell(doorbell.produced, begun_at);
    } else {
      qp->RingReceiveDoorbell();
    }
  }
  page_.doorbells_taken.store(taken_, std::memory_order_release);
  return next;
}

bool DoorbellReader::RingsFromElsewhere() const {
  return seen_ > 0 && page_.ringing_cpu.load(std::memory_order_relaxed) != sched_getcpu();
}

void DoorbellReader::WakeParkedThreads() {
  if (!context_.TakeCompletionNews() || page_.parked_threads.load() == 0) return;
  page_.parked_threads.store(0);
  syscall(SYS_futex, &page_.parked_threads, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

}  // namespace fauxnic::driver
