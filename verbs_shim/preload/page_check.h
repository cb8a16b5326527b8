#pragma once

#include <cstddef>

namespace fauxnic::shim {

// Whether the kernel could pin this range: all of it is mapped and readable, and writable if asked.
// Like pinning, it brings the pages in. It also tells valgrind of those that the NIC may write.
bool CanPin(const void* start, size_t length, bool writable);

// The same from the kernel's list of mappings, for kernels before 5.14.
bool MapsAllow(const void* start, size_t length, bool writable);

}  // namespace fauxnic::shim
