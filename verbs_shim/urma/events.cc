// Completion events and asynchronous ones.

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>

#include "verbs_shim/urma/failures.h"
#include "verbs_shim/urma/objects.h"
#include "verbs_shim/urma/provider.h"

namespace fauxnic::urma {
namespace {

// The kernel's ERESTARTSYS, which UMDK lets through.
constexpr int kInterrupted = 512;

// Returns how many it took, or a negative errno value.
int TakeCompletionEvents(urma_jfce_t* jfce, uint32_t capacity, urma_jfc_t** jfcs) {
  uint32_t count = 0;
  for (Jfc* jfc = nullptr; count < capacity; jfcs[count++] = jfc) {
    const ssize_t length = recv(jfce->fd, static_cast<void*>(&jfc), sizeof(uint64_t), MSG_DONTWAIT);
    if (length == 0) LinkOf(jfce).NoteFabricGone();
    if (length <= 0) break;
    ++jfc->events.unacknowledged;
  }
  if (count == 0) return LinkOf(jfce).error() != 0 ? -EIO : errno == EAGAIN ? 0 : -errno;
  shim::TakeTurn(&channel::HostCosts::wakeup_ps);
  return static_cast<int>(count);
}

// The fabric numbers its events as verbs do.
void Translate(const ib_uverbs_async_event_desc& raised, urma_async_event_t& event) {
  switch (raised.event_type) {
    case IBV_EVENT_DEVICE_FATAL: event.event_type = URMA_EVENT_DEV_FATAL; return;
    case IBV_EVENT_PORT_ACTIVE: event.event_type = URMA_EVENT_PORT_ACTIVE; return;
    case IBV_EVENT_PORT_ERR: event.event_type = URMA_EVENT_PORT_DOWN; return;
    default: break;
  }
  auto& source = *reinterpret_cast<Events*>(raised.element);
  ++source.unacknowledged;
  event.event_type =
      raised.event_type == IBV_EVENT_SRQ_LIMIT_REACHED ? URMA_EVENT_JFR_LIMIT : source.error_event;
  event.element.jfc = static_cast<urma_jfc_t*>(source.object);  // The pointers share their place.
  event.priv = &source;
}

void Acknowledge(Events& source, uint32_t& count, uint32_t events) {
  pthread_mutex_lock(&source.mutex);
  count += events;
  source.unacknowledged -= events;
  pthread_cond_broadcast(&source.changed);
  pthread_mutex_unlock(&source.mutex);
}

}  // namespace

urma_jfce_t* CreateJfce(urma_context_t* context) {
  channel::Created created{};
  channel::Descriptors fds;
  if (const int error = LinkOf(context).Call(channel::CreateChannel{}, created, {}, &fds))
    return shim::NoObject(error);
  if (!fds[0]) return shim::NoObject(EMFILE);
  auto* const jfce = new Jfce();
  jfce->fd = fds[0].Release();
  jfce->ref.atomic_cnt = 1;
  jfce->channel = created.handle;
  return Adopt(context, jfce);
}

urma_status_t DeleteJfce(urma_jfce_t* jfce) {
  if (jfce->ref.atomic_cnt > 1) return shim::Result(EBUSY, "a JFC still uses it");
  close(jfce->fd);
  return Free(Own(jfce));
}

int WaitJfc(urma_jfce_t* jfce, uint32_t capacity, int timeout_ms, urma_jfc_t** jfcs) {
  if (capacity == 0) return -shim::Result(EINVAL, "it has no room for a JFC");
  if (LinkOf(jfce).inherited()) return -EACCES;
  while (true) {
    pollfd readable = {.fd = jfce->fd, .events = POLLIN, .revents = 0};
    const int ready = poll(&readable, 1, timeout_ms);
    if (ready < 0 && errno != EINTR) return -errno;
    if (ready < 0) errno = kInterrupted;
    if (ready <= 0) return 0;
    // Another thread may have been quicker.
    if (const int count = TakeCompletionEvents(jfce, capacity, jfcs)) return count;
  }
}

// With C linkage, these are the functions of urma_api.h.
extern "C" {

void urma_ack_jfc(urma_jfc_t* jfcs[], uint32_t events[], uint32_t count) {
  for (uint32_t i = 0; jfcs != nullptr && events != nullptr && i < count; ++i) {
    if (jfcs[i] != nullptr) Acknowledge(Own(jfcs[i]).events, jfcs[i]->comp_events_acked, events[i]);
  }
}

urma_status_t urma_get_async_event(urma_context_t* context, urma_async_event_t* event) {
  if (context == nullptr || event == nullptr) return URMA_EINVAL;
  shim::Context& link = LinkOf(context);
  if (link.inherited()) return shim::Result(EACCES);
  ib_uverbs_async_event_desc raised{};
  const ssize_t length = recv(context->async_fd, &raised, sizeof(raised), 0);
  if (length < 0) return URMA_FAIL;
  if (length == 0) {
    link.NoteFabricGone();
    raised.event_type = IBV_EVENT_DEVICE_FATAL;
  }
  if (raised.event_type == IBV_EVENT_DEVICE_FATAL && !link.TakeFatalEvent()) {
    errno = EIO;
    return URMA_FAIL;
  }
  *event = {};
  event->urma_ctx = context;
  Translate(raised, *event);
  return URMA_SUCCESS;
}

void urma_ack_async_event(urma_async_event_t* event) {
  if (event == nullptr || event->priv == nullptr) return;
  auto& source = *static_cast<Events*>(event->priv);
  Acknowledge(source, source.async_acknowledged, 1);
}

}  // extern "C"
}  // namespace fauxnic::urma
