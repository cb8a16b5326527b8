#include "verbs_shim/preload/destruction.h"

#include <sys/socket.h>

namespace fauxnic::shim {

void Acknowledgements::WaitFor(uint32_t async_handed_out, uint32_t completion_handed_out) const {
  pthread_mutex_lock(&mutex);
  while (async_events < async_handed_out ||
         (completion_events != nullptr && *completion_events < completion_handed_out)) {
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
