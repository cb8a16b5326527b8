#pragma once

#include <cstdint>
#include <optional>

namespace fauxnic {

// Whether this process can read all of a range without crashing, until it next changes its
// mappings. Each costs a system call, and leaves errno alone.

// Before Linux 5.14, or under an emulator, this may overlook a page's protection.
bool IsReadable(uint64_t address, uint64_t length);
// This never does, but says no to a range that leaves its page, and to all under valgrind.
bool IsSurelyReadable(uint64_t address, uint64_t length);

// Brings the pages in, as reading or writing them would. Linux before 5.14 gives no answer.
std::optional<bool> Populate(uint64_t address, uint64_t length, bool writable);

}  // namespace fauxnic
