#include "nic_model/completion_queue.h"

#include <utility>

#include "nic_model/nic.h"

namespace fauxnic {

CompletionQueue::CompletionQueue(Nic& nic, CompletionRing& ring, std::function<void()> notify,
                                 AsyncEventHandler on_event)
    : simulation_(nic.simulation()),
      latency_(nic.profile().timing.completion),
      ring_(ring),
      notify_(std::move(notify)),
      on_event_(std::move(on_event)),
      pending_(simulation_.events, [this](const Pending& pending) { Write(pending); }) {}

void CompletionQueue::Post(const Completion& completion, CompletionSource& source) {
  pending_.Push(simulation_.now() + latency_, {.completion = completion, .source = &source});
}

void CompletionQueue::Expedite(uint32_t qp) {
  pending_.Expedite([qp](const Pending& pending) { return pending.completion.qp == qp; });
}

void CompletionQueue::Write(const Pending& pending) {
  if (!overrun_ && ring_.Write(simulation_.now(), pending.completion)) {
    pending.source->OnCompletionWritten(pending.completion);
    // An error counts as solicited.
    const Arrival& detail = pending.completion.detail;
    if (ring_.TakeNotification(detail.solicited || detail.status != WorkStatus::kSuccess))
      notify_();
    return;
  }
  if (!std::exchange(overrun_, true)) {
    ring_.MarkOverrun();
    on_event_(AsyncEvent::kCompletionQueueError);
  }
  pending.source->OnCompletionLost();
}

}  // namespace fauxnic
