#pragma once

#include <cstddef>
#include <span>

#include "verbs_shim/recorder/journal.h"

// The entries of work requests, whichever interface posts them.
namespace fauxnic::recorder {

using Segments = std::span<const ibv_sge>;

// What is kept of a request's payload. Gather fills `to`, or returns false.
size_t PayloadSizeOf(Segments segments);
bool Gather(Segments segments, std::span<std::byte> to);

// `copy` is the payload, if the provider has taken it already.
void AddSend(Intent& intent, const entry::PostSend& request, Segments segments, bool more,
             std::span<const std::byte> copy = {});
void AddReceive(Intent& intent, Address queue, bool shared, uint64_t id, Segments segments);

// The requests before a bad one are posted. `turn` names the queue.
template <typename Target, typename Wr>
int PostChain(int (*post)(Target*, Wr*, Wr**), Target* target, const void* turn, Wr* first,
              Wr** bad_request, auto add) {
  RingWriter* const ring = ThreadRing();
  if (ring == nullptr) return post(target, first, bad_request);
  const Turn ours(turn);
  Intent intent(*ring);
  for (const Wr* wr = first; wr != nullptr; wr = wr->next) add(intent, *wr);
  Wr* bad = first;
  const int result =
      intent.CarryOut([&] { return post(target, first, &bad); },
                      [&] {
                        size_t accepted = 0;
                        for (const Wr* wr = first; wr != nullptr && wr != bad; wr = wr->next)
                          ++accepted;
                        return accepted;
                      });
  if (result != 0 && bad_request != nullptr) *bad_request = bad;
  return result;
}

}  // namespace fauxnic::recorder
