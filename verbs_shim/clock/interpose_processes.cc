// Starting other programs, and ending.

#include <alloca.h>
#include <spawn.h>
#include <unistd.h>
#include <wordexp.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "verbs_shim/clock/kernel.h"
#include "verbs_shim/clock/page.h"
#include "verbs_shim/clock/thread_time.h"
#include "verbs_shim/clock/timers.h"
#include "verbs_shim/clock/traps.h"
#include "verbs_shim/hook/next_symbol.h"

namespace fauxnic::clock {
namespace {

auto Spawn(auto real, auto... arguments) {
  if (ThreadTime* const thread = ThreadTime::OfCaller()) thread->Settle();
  const UntrappedCounter untrapped;
  return real(arguments...);
}

int Exec(auto real, auto... arguments) {
  if (Page() == nullptr) return real(arguments...);
  MakeAlarmReal();
  const int result = Spawn(real, arguments...);
  const int error = errno;
  MakeAlarmVirtual();
  errno = error;
  return result;
}

// Gathers the words of an execl, which may not allocate.
int WithWords(const char* first, va_list rest, auto exec) {
  va_list counted;
  va_copy(counted, rest);
  size_t count = 1;
  for (const char* word = first; word != nullptr; word = va_arg(counted, const char*)) ++count;
  va_end(counted);
  auto** const words = static_cast<char**>(alloca(count * sizeof(char*)));
  words[0] = const_cast<char*>(first);
  for (size_t i = 1; i < count; ++i) words[i] = va_arg(rest, char*);
  return exec(words);
}

}  // namespace
}  // namespace fauxnic::clock

// The names and signatures below are libc's.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,cert-dcl50-cpp)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,google-build-using-namespace)
using namespace fauxnic::clock;
#pragma GCC visibility push(default)
extern "C" {

// Its child would share the thread's slot and the table of handlers.
pid_t vfork() noexcept { return fork(); }

// Whoever waits for the process mustn't find it in the future.
void _exit(int status) {
  if (ThreadTime* const thread = ThreadTime::IfJoined()) thread->Settle();
  Kernel(SYS_exit_group, status);
  __builtin_unreachable();
}

void _Exit(int status) noexcept { _exit(status); }

int execve(const char* path, char* const* words, char* const* environment) noexcept {
  return Exec(FAUXNIC_NEXT(execve), path, words, environment);
}

int execveat(int folder, const char* path, char* const* words, char* const* environment,
             int flags) noexcept {
  return Exec(FAUXNIC_NEXT(execveat), folder, path, words, environment, flags);
}

int fexecve(int fd, char* const* words, char* const* environment) noexcept {
  return Exec(FAUXNIC_NEXT(fexecve), fd, words, environment);
}

int execvpe(const char* name, char* const* words, char* const* environment) noexcept {
  return Exec(FAUXNIC_NEXT(execvpe), name, words, environment);
}

int execv(const char* path, char* const* words) noexcept { return execve(path, words, environ); }

int execvp(const char* name, char* const* words) noexcept { return execvpe(name, words, environ); }

#define FAUXNIC_EXEC_LIST(name, call)                                              \
  int name(const char* path, const char* first, ...) noexcept {                    \
    va_list rest;                                                                  \
    va_start(rest, first);                                                         \
    const int result = WithWords(first, rest, [&](char** words) { return call; }); \
    va_end(rest);                                                                  \
    return result;                                                                 \
  }
FAUXNIC_EXEC_LIST(execl, execv(path, words))
FAUXNIC_EXEC_LIST(execlp, execvp(path, words))
FAUXNIC_EXEC_LIST(execle, execve(path, words, va_arg(rest, char**)))

int posix_spawn(pid_t* pid, const char* path, const posix_spawn_file_actions_t* actions,
                const posix_spawnattr_t* attributes, char* const* words, char* const* environment) {
  return Spawn(FAUXNIC_NEXT(posix_spawn), pid, path, actions, attributes, words, environment);
}

int posix_spawnp(pid_t* pid, const char* name, const posix_spawn_file_actions_t* actions,
                 const posix_spawnattr_t* attributes, char* const* words,
                 char* const* environment) {
  return Spawn(FAUXNIC_NEXT(posix_spawnp), pid, name, actions, attributes, words, environment);
}

int system(const char* command) { return Spawn(FAUXNIC_NEXT(system), command); }

FILE* popen(const char* command, const char* mode) {
  return Spawn(FAUXNIC_NEXT(popen), command, mode);
}

int wordexp(const char* text, wordexp_t* words, int flags) {
  return Spawn(FAUXNIC_NEXT(wordexp), text, words, flags);
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name,google-build-using-namespace)
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,cert-dcl50-cpp)
