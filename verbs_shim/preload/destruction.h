#pragma once

#include <pthread.h>

#include <cerrno>
#include <cstdint>
#include <span>

#include "verbs_shim/preload/context.h"

namespace fauxnic::shim {

// Returns 0 or an errno value. The objects of a context that has failed can always be freed.
template <typename Command>
int Destroy(Context& context, channel::Handle handle) {
  typename Command::Reply ignored{};
  const int error = context.Call(Command{handle}, ignored);
  return context.error() != 0 ? 0 : error;
}

// For a verb that destroys an object without events.
template <typename Command, typename Object>
int DestroyAndFree(Object& object) {
  if (const int error = Destroy<Command>(Context::Of(object.verbs.context), object.verbs.handle)) {
    return errno = error;
  }
  delete &object;
  return 0;
}

// Undoes a creation that the fabric has carried out but this process can't finish.
template <typename Command>
std::nullptr_t Abandon(Context& context, channel::Handle handle, int error) {
  Destroy<Command>(context, handle);
  errno = error;
  return nullptr;
}

// The library's count of the events that the program has acknowledged for one object.
struct Acknowledgements {
  void WaitFor(HostId host, uint32_t async_handed_out, uint32_t completion_handed_out) const;

  abi::Verb destroyer;
  pthread_mutex_t& mutex;
  pthread_cond_t& changed;
  const uint32_t& async_events;
  const uint32_t* completion_events = nullptr;
};

// With the fabric gone, nobody else can remove events that point at an object about to be freed.
void DiscardUnreadEvents(std::span<const int> event_fds);

// As the man pages require, this waits until every event that was read has been acknowledged.
template <typename Command>
int DestroyWithEvents(Context& context, channel::Handle handle, std::span<const int> event_fds,
                      const Acknowledgements& acknowledged) {
  typename Command::Reply handed_out{};
  const int error = context.Call(Command{handle}, handed_out, event_fds);
  if (error == 0)
    acknowledged.WaitFor(context.host(), handed_out.async_events, handed_out.completion_events);
  if (error == EIO) DiscardUnreadEvents(event_fds);
  return context.error() != 0 ? 0 : error;
}

}  // namespace fauxnic::shim
