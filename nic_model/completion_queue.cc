#include "nic_model/completion_queue.h"

#include <algorithm>
#include <utility>

#include "nic_model/nic.h"

namespace fauxnic {

CompletionQueue::CompletionQueue(Nic& nic, CompletionRing& ring, std::function<void()> notify,
                                 AsyncEventHandler on_event)
    : nic_(nic),
      ring_(ring),
      notify_(std::move(notify)),
      on_event_(std::move(on_event)),
      pending_(nic.simulation().events, [this](const Pending& pending) { Write(pending); }),
      interrupt_(nic.simulation().events, [this] { Interrupt(); }) {}

Time CompletionQueue::Post(const Completion& completion, CompletionSource& source) {
  constexpr uint64_t kEntrySize = 64;
  const Time written_at = nic_.simulation().now() +
                          (nic_.profile().completions.latency_cycles * nic_.cycle()) +
                          nic_.pcie().Write(kEntrySize) + nic_.pcie().write_latency();
  const Time lag = nic_.simulation().LagOf(Latitude::Lag::kCompletion,
                                           (uint64_t{nic_.host()} << 32) | completion.qp);
  // However the delays vary, entries keep their order.
  const Time visible_at = newest_at_ = std::max(newest_at_, written_at + lag);
  pending_.Push(visible_at, {.completion = completion, .source = &source});
  return visible_at;
}

void CompletionQueue::Expedite(uint32_t qp) {
  pending_.Expedite([qp](const Pending& pending) { return pending.completion.qp == qp; });
}

void CompletionQueue::Write(const Pending& pending) {
  if (!overrun_ && ring_.Write(nic_.simulation().now(), pending.completion)) {
    pending.source->OnCompletionWritten(pending.completion);
    // An error counts as solicited.
    const Arrival& detail = pending.completion.detail;
    Moderate(ring_.TakeNotification(detail.solicited || detail.status != WorkStatus::kSuccess));
    return;
  }
  if (!std::exchange(overrun_, true)) {
    const Completion& lost = pending.completion;
    nic_.simulation().Emit(event::CqOverrun{.host = nic_.host(),
                                            .qp = lost.qp,
                                            .id = lost.id,
                                            .tag = lost.tag,
                                            .receive = lost.receive});
    ring_.MarkOverrun();
    on_event_(AsyncEvent::kCompletionQueueError);
  }
  pending.source->OnCompletionLost();
}

void CompletionQueue::Moderate(bool wanted) {
  const Profile::Completions& settings = nic_.profile().completions;
  // Each arming gets an event of its own.
  if (wanted && interrupt_.running()) Interrupt();
  if (!wanted && !interrupt_.running()) return;
  if (++held_back_ >= settings.moderation_count || settings.moderation_period == Time::zero()) {
    Interrupt();
  } else if (wanted) {
    interrupt_.Set(nic_.simulation().now() + settings.moderation_period);
  }
}

void CompletionQueue::Interrupt() {
  interrupt_.Cancel();
  held_back_ = 0;
  notify_();
}

}  // namespace fauxnic
