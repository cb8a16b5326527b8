#pragma once

#include <cstdint>

namespace fauxnic {

// Whether this process can read all of a range without crashing, until it next changes its
// mappings. It costs a system call, and leaves errno alone.
bool IsReadable(uint64_t address, uint64_t length);

}  // namespace fauxnic
