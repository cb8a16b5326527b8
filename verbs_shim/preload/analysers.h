#pragma once

// ThreadSanitizer and valgrind can't see what the NIC does, and would blame the program for it.
// These tell them, and do nothing in a program that has neither.

#include <cstddef>
#include <cstdint>

#include "verbs_shim/hook/valgrind.h"

// Null unless the program has ThreadSanitizer.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" __attribute__((weak, visibility("default"))) void __tsan_acquire(void* address);
extern "C" __attribute__((weak, visibility("default"))) void __tsan_release(void* address);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace fauxnic::shim::analysers {

// One for all queues, since a post on one can cause a completion on any other.
inline constinit char the_nic = 0;

// What a thread has done so far happens before the completions that anyone takes from now on. It
// must be called before the NIC can see the request.
inline void NotePosting() {
  if (__tsan_release != nullptr) __tsan_release(&the_nic);
}

inline void NoteCompletions() {
  if (__tsan_acquire != nullptr) __tsan_acquire(&the_nic);
}

// The NIC may fill this memory at any time, so valgrind mustn't take it for uninitialised.
inline void NoteWritable(const void* start, size_t length) {
  valgrind::Request(valgrind::kMakeDefinedIfAddressable, reinterpret_cast<uint64_t>(start), length);
}

}  // namespace fauxnic::shim::analysers
