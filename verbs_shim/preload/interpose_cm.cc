// librdmacm keeps to itself how many of an ID's events are yet to be acknowledged, so these count.

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include <rdma/rdma_cma.h>

#include "verbs_shim/hook/loaded_function.h"
#include "verbs_shim/preload/environment.h"
#include "verbs_shim/preload/vigil.h"

namespace fauxnic::shim {
namespace {

// It is never destroyed, since other threads may outlive `exit`.
class UnacknowledgedEvents {
 public:
  static UnacknowledgedEvents& Get() {
    static auto* const events = new UnacknowledgedEvents;
    return *events;
  }

  void Add(const rdma_cm_event* event) {
    const std::lock_guard lock(mutex_);
    const rdma_cm_id* const id =
        event->event == RDMA_CM_EVENT_CONNECT_REQUEST ? event->listen_id : event->id;
    ids_[event] = id;
    events_[id].insert(event);
  }

  void Remove(const rdma_cm_event* event) {
    const std::lock_guard lock(mutex_);
    const auto entry = ids_.extract(event);
    if (!entry) return;
    events_[entry.mapped()].erase(event);
    if (events_[entry.mapped()].empty()) events_.erase(entry.mapped());
  }

  // A synchronous ID holds an event of its own, which the library acknowledges.
  std::string Describe(const rdma_cm_id* id) {
    const std::lock_guard lock(mutex_);
    const auto found = events_.find(id);
    if (found == events_.end()) return "";
    if (id->event != nullptr && ids_.erase(id->event) > 0) found->second.erase(id->event);
    if (found->second.empty()) {
      events_.erase(found);
      return "";
    }
    auto* const name_of = LoadedFunction<decltype(rdma_event_str)>(kCmLibrary, "rdma_event_str");
    return "rdma_destroy_id waits for its events to be acknowledged: " +
           std::to_string(found->second.size()) + " left, such as " +
           name_of((*found->second.begin())->event);
  }

 private:
  UnacknowledgedEvents() {
    const auto unlock = [] { Get().mutex_.unlock(); };
    pthread_atfork([] { Get().mutex_.lock(); }, unlock, unlock);
  }

  std::mutex mutex_;
  std::unordered_map<const rdma_cm_event*, const rdma_cm_id*> ids_;
  std::unordered_map<const rdma_cm_id*, std::unordered_set<const rdma_cm_event*>> events_;
};

}  // namespace
}  // namespace fauxnic::shim

// NOLINTBEGIN(readability-identifier-naming): the library's names.
extern "C" {

int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
  const int result = FAUXNIC_NEXT_OF_CM(rdma_get_cm_event)(channel, event);
  if (result == 0) fauxnic::shim::UnacknowledgedEvents::Get().Add(*event);
  return result;
}

int rdma_ack_cm_event(rdma_cm_event* event) {
  fauxnic::shim::UnacknowledgedEvents::Get().Remove(event);
  return FAUXNIC_NEXT_OF_CM(rdma_ack_cm_event)(event);
}

int rdma_destroy_id(rdma_cm_id* id) {
  namespace shim = fauxnic::shim;
  std::optional<shim::Vigil> vigil;
  if (const std::string wait = shim::UnacknowledgedEvents::Get().Describe(id); !wait.empty()) {
    vigil.emplace(shim::CurrentHost().value_or(0), wait);
  }
  return FAUXNIC_NEXT_OF_CM(rdma_destroy_id)(id);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
