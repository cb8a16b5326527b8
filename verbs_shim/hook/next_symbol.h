#pragma once

#include <dlfcn.h>

#include <atomic>

// The definition that ours hides. It takes no lock once found, so signal handlers may use it.
#define FAUXNIC_NEXT(name)                                                             \
  ([] {                                                                                \
    static constinit std::atomic<void*> found = nullptr;                               \
    if (found.load(std::memory_order_relaxed) == nullptr) {                            \
      found.store(dlsym(RTLD_NEXT, #name), std::memory_order_relaxed);                 \
    }                                                                                  \
    return reinterpret_cast<decltype(&::name)>(found.load(std::memory_order_relaxed)); \
  }())

// On x86-64 a function's "64" form is the same function.
#define FAUXNIC_ALIAS(name, target) __asm__(".globl " #name "\n.set " #name ", " #target)
