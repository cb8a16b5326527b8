#pragma once

#include <ucontext.h>

#include <csignal>
#include <cstdint>

namespace fauxnic {

// For a handler of SIGSEGV, under PR_TSC_SIGSEGV. If the cause is `rdtsc` or `rdtscp`, it carries
// that out with the count that `read` gives for the instruction's address.
bool EmulateCounter(const siginfo_t& cause, ucontext_t& context, auto read) {
  if (cause.si_code != SI_KERNEL) return false;
  greg_t* const registers = context.uc_mcontext.gregs;
  const auto* const code = reinterpret_cast<const uint8_t*>(registers[REG_RIP]);
  const bool with_processor = code[0] == 0x0f && code[1] == 0x01 && code[2] == 0xf9;
  if (!with_processor && (code[0] != 0x0f || code[1] != 0x31)) return false;
  const uint64_t count = read(registers[REG_RIP]);
  registers[REG_RAX] = static_cast<uint32_t>(count);
  registers[REG_RDX] = static_cast<uint32_t>(count >> 32);
  if (with_processor) registers[REG_RCX] = 0;
  registers[REG_RIP] += with_processor ? 3 : 2;
  return true;
}

}  // namespace fauxnic
