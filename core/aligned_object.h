#pragma once

#include <cstddef>
#include <cstdint>
#include <new>

namespace fauxnic {

// A base for classes with `alignas` whose objects come and go. Debian 12's glibc takes an aligned
// block only from a larger hole than a freed one leaves, so the heap would fill with holes. This
// asks for a plain block of that larger size, which the next object can have again.
struct AlignedObject {
  static void* operator new(size_t size, std::align_val_t alignment) {
    const auto step = static_cast<uintptr_t>(alignment);
    void* const block = ::operator new(size + step);
    auto* const object =
        reinterpret_cast<void*>((reinterpret_cast<uintptr_t>(block) + step) & -step);
    static_cast<void**>(object)[-1] = block;
    return object;
  }

  static void operator delete(void* object, std::align_val_t /*alignment*/) {
    ::operator delete(static_cast<void**>(object)[-1]);
  }
};

}  // namespace fauxnic
