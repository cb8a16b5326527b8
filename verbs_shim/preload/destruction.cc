#include "verbs_shim/preload/destruction.h"

#include <sys/socket.h>

#include <string>

#include "verbs_shim/preload/vigil.h"

namespace fauxnic::shim {

// As in libibverbs, too many are no better than too few.
void Acknowledgements::WaitFor(HostId host, uint32_t async_handed_out,
                               uint32_t completion_handed_out) const {
  const auto completions_differ = [&] {
    return completion_events != nullptr && *completion_events != completion_handed_out;
  };
  pthread_mutex_lock(&mutex);
  if (async_events != async_handed_out || completions_differ()) {
    const bool of_completions = completions_differ();
    const Vigil vigil(
        host,
        std::string(NameOfCall(destroyer)) + " waits for its " +
            (of_completions ? "completion" : "asynchronous") + " events to be acknowledged: " +
            std::to_string(of_completions ? completion_handed_out : async_handed_out) + " read, " +
            std::to_string(of_completions ? *completion_events : async_events) + " acknowledged");
    while (async_events != async_handed_out || completions_differ())
      pthread_cond_wait(&changed, &mutex);
  }
  pthread_mutex_unlock(&mutex);
}

void DiscardUnreadEvents(std::span<const int> event_fds) {
  for (const int fd : event_fds) {
    char byte = 0;
    while (recv(fd, &byte, 1, MSG_DONTWAIT) > 0) {
    }
  }
}

}  // namespace fauxnic::shim
