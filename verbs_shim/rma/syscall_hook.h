#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace fauxnic::rma {

struct Syscall {
  uint64_t number;
  std::array<uint64_t, 6> arguments;
};

// It runs between two instructions of libc, so it may use only the general registers.
using SyscallHook = void (*)(const Syscall& call);

// Has `hook` run before each of these system calls that glibc or its loader makes, and before any
// that is made through syscall(). Call it once; it can't be undone. False if some call would be
// missed, because the code can't be written or isn't as expected.
//
// It patches the code, since glibc's free reaches munmap without the dynamic linker. UCX and
// libfabric do too, but replace whole functions. Their versions use syscall(), so the hook still
// runs.
bool HookSyscalls(std::span<const uint8_t> numbers, SyscallHook hook);

}  // namespace fauxnic::rma
