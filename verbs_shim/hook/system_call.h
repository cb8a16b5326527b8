#pragma once

#include <sys/syscall.h>

#include <cerrno>

namespace fauxnic {

// A system call that passes no interposer and leaves errno alone. A failure is a negative errno.
template <typename A = long, typename B = long, typename C = long, typename D = long,
          typename E = long, typename F = long>
long Kernel(long number, A a = {}, B b = {}, C c = {}, D d = {}, E e = {}, F f = {}) {
  // NOLINTBEGIN(google-readability-casting): each may be a pointer or a number.
  register long r10 asm("r10") = (long)d;
  register long r8 asm("r8") = (long)e;
  register long r9 asm("r9") = (long)f;
  asm volatile("syscall"
               : "+a"(number)
               : "D"((long)a), "S"((long)b), "d"((long)c), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  // NOLINTEND(google-readability-casting)
  return number;
}

// What libc would make of the kernel's answer.
inline long WithErrno(long answer) {
  constexpr long kLargestErrno = 4095;
  if (answer >= 0 || answer < -kLargestErrno) return answer;
  errno = static_cast<int>(-answer);
  return -1;
}

}  // namespace fauxnic
