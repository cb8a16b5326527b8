#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "verbs_shim/rma/range.h"

namespace fauxnic::rma {

struct Syscall {
  uint64_t number;
  std::array<uint64_t, 6> arguments;
};

// It runs between two instructions of libc, so it may use only the general registers.
using SyscallHook = void (*)(const Syscall& call);

// Has `hook` run before each of these system calls that glibc or its loader makes, and before any
// that is made through syscall(). Call it once; it can't be undone. It patches their code, since
// glibc's free reaches munmap without the dynamic linker.
//
// Gives the range of libc's code. Gives nothing if some call would be missed, because the code
// can't be written or isn't as expected.
std::optional<Range> HookSyscalls(std::span<const uint8_t> numbers, SyscallHook hook);

}  // namespace fauxnic::rma
