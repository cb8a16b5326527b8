#pragma once

#include <cstdint>
#include <ctime>

#include "verbs_shim/channel/clock_page.h"

// The process's view of the clock's page.
namespace fauxnic::clock {

// Null in a process that has never been on a virtual clock, where the library does nothing.
channel::ClockPage* Page();

// Null also once the clock has ended.
inline channel::ClockPage* RunningPage() {
  channel::ClockPage* const page = Page();
  return page != nullptr && page->ended_at_ns.load() == 0 ? page : nullptr;
}

// Moves to a page that nobody else has used. No clock goes back for it. Returns an errno value.
int Follow(const char* path);

// Whether the clock is one of those that follow model time. There must be a page for the rest.
bool IsVirtual(clockid_t id);

// What a clock shows at a model time. If the page has ended, `time_ps` doesn't count.
int64_t ShownAt(clockid_t id, int64_t time_ps);
// The reverse, for a page that runs.
int64_t ModelTimeOf(clockid_t id, int64_t shown_ns);

// Writes a line on stderr.
void Complain(const char* what);

}  // namespace fauxnic::clock
