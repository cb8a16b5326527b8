#include "verbs_shim/recorder/journal.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <optional>
#include <utility>

#include "verbs_shim/channel/no_cancellation.h"
#include "verbs_shim/hook/registry.h"

namespace fauxnic::recorder {
namespace {

struct Settings {
  char* address = nullptr;
  bool keeps_payloads = false;
};

struct Process {
  std::atomic<uint32_t> incarnation = 1;
  std::mutex mutex;
  std::optional<Connection> connection;
  pthread_key_t thread_end = 0;
};

struct Thread {
  RingWriter* ring = nullptr;
  uint32_t incarnation = 0;  // That it last asked for a ring in.
  int64_t waiting_since_ns = 0;
};

constinit Process process;
constinit thread_local Thread thread;
constinit Registry<Turn::Tickets> tickets_by_queue;

// A program may clear its environment, and another library's constructor may run before ours.
__attribute__((constructor)) Settings& CurrentSettings() {
  static Settings settings = [] {
    const char* const address = std::getenv(kSocketVariable);
    return Settings{.address = address != nullptr ? strdup(address) : nullptr,
                    .keeps_payloads = std::getenv(kPayloadsVariable) != nullptr};
  }();
  return settings;
}

void EndThread(void* /*ring*/) { delete std::exchange(thread, {}).ring; }

// The child has no rings mapped, and none of the threads that held locks.
void BecomeChild() {
  const int error_before = errno;
  new (&process.mutex) std::mutex;
  if (process.connection) close(process.connection->fd());
  process.connection.reset();
  ++process.incarnation;
  thread = {};
  tickets_by_queue.ForEach([](Turn::Tickets& tickets) { tickets.served = tickets.drawn.load(); });
  errno = error_before;
}

void Prepare() {
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    pthread_key_create(&process.thread_end, EndThread);
    pthread_atfork(nullptr, nullptr, BecomeChild);
  });
}

const char* Explain(int error) {
  if (error == EACCES) return "it runs as another user";
  if (error == EFBIG) return "its limit on the size of files is too low for shared memory";
  if (error != ECONNREFUSED && error != EPIPE) return std::strerror(error);
  return "the recording has ended, or is in another network namespace";
}

[[gnu::noinline]] void OpenThreadRing() {
  const channel::NoCancellation uninterrupted;
  const int error_before = errno;
  Prepare();
  const std::lock_guard lock(process.mutex);
  EndThread(nullptr);
  thread.incarnation = process.incarnation;
  if (!IsWanted()) return;
  if (!process.connection) process.connection = Connection::Open(CurrentSettings().address);
  if (process.connection) {
    const size_t capacity = KeepsPayloads() ? kLargeRing : kSmallRing;
    thread.ring = RingWriter::Open(*process.connection, capacity).release();
  }
  if (thread.ring == nullptr) ExplainNotRecorded(Explain(errno));
  pthread_setspecific(process.thread_end, thread.ring);
  errno = error_before;
}

}  // namespace

bool IsWanted() { return CurrentSettings().address != nullptr; }

bool KeepsPayloads() { return CurrentSettings().keeps_payloads; }

void RecordTo(const char* address) {
  const std::lock_guard lock(process.mutex);
  if (process.connection) close(process.connection->fd());
  process.connection.reset();
  ++process.incarnation;
  char* const copy = address != nullptr ? strdup(address) : nullptr;
  std::free(std::exchange(CurrentSettings().address, copy));
}

void ExplainNotRecorded(const char* reason) {
  static constinit std::atomic<bool> said = false;
  if (said.exchange(true)) return;
  dprintf(STDERR_FILENO, "fauxnic: %s (pid %d) is not being recorded: %s\n",
          program_invocation_short_name, getpid(), reason);
}

uint32_t Incarnation() { return process.incarnation.load(std::memory_order_relaxed); }

void CheckConnection() {
  const int error_before = errno;
  Prepare();
  const std::lock_guard lock(process.mutex);
  if (process.connection && process.connection->fd() < 0) {
    process.connection.reset();
    ++process.incarnation;
  }
  errno = error_before;
}

RingWriter* ThreadRing() {
  if (thread.incarnation != Incarnation()) OpenThreadRing();
  return thread.ring != nullptr && !thread.ring->abandoned() ? thread.ring : nullptr;
}

void BeginWait() {
  if (thread.waiting_since_ns == 0) thread.waiting_since_ns = MonotonicNanoseconds();
}

int64_t EndWait(int64_t now_ns) {
  const int64_t since_ns = std::exchange(thread.waiting_since_ns, 0);
  return since_ns != 0 ? now_ns - since_ns : 0;
}

Turn::Turn(const void* queue) : tickets_(tickets_by_queue[queue]) {
  const uint32_t ticket = tickets_.drawn.fetch_add(1, std::memory_order_relaxed);
  while (tickets_.served.load(std::memory_order_acquire) != ticket) sched_yield();
}

}  // namespace fauxnic::recorder
