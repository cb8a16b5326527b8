#include "sim/record/collector.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <queue>
#include <utility>

#include <absl/strings/str_cat.h>

#include "verbs_shim/channel/monotonic_clock.h"
#include "verbs_shim/channel/socket.h"

namespace fauxnic {
namespace {

// A thread whose ring fills sooner says so.
constexpr int kLookIntervalMs = 10;
constexpr int64_t kFlushIntervalNs = 100'000'000;
// The sockets are looked at between rounds, and that is when a process's end gets its time.
constexpr size_t kEntriesInARound = 2048;
// Everything waits for a call that is under way, but it may be waiting for a thread whose ring is
// full, or for a debugger. After this long it is taken to have succeeded.
constexpr int64_t kLongestCallNs = 1'000'000'000;
constexpr size_t kMaxWarnings = 10;

}  // namespace

Collector::Collector(UniqueFd listener, pid_t fabric, const channel::ClockPage* clock,
                     TraceOutput& output)
    : listener_(std::move(listener)),
      fabric_(fabric),
      clock_(clock),
      output_(output),
      transcriber_(output),
      start_ns_(clock != nullptr ? channel::StampAt(0) : MonotonicNanoseconds()),
      latest_ns_(start_ns_) {}

std::vector<std::string> Collector::Run(int stop) {
  int64_t flushed_at_ns = 0;
  for (int patience_ms = 0; AwaitInput(stop, patience_ms);) {
    const int64_t now_ns = MonotonicNanoseconds();
    const int64_t settled_ns = EarliestStamp();
    Look();
    const Progress progress = Merge(settled_ns);
    Prune();
    patience_ms = progress == Progress::kCaughtUp ? kLookIntervalMs : 0;
    if (progress == Progress::kHeldUp) patience_ms = 1;
    if (now_ns - flushed_at_ns < kFlushIntervalNs) continue;
    flushed_at_ns = now_ns;
    output_.Flush(TraceTimeAt(progress == Progress::kCaughtUp ? settled_ns : latest_ns_));
  }
  stopping_ = true;
  Look();
  const int64_t end_ns = LatestStamp();
  while (Merge(end_ns) == Progress::kBehind) {
  }
  Prune();
  return Conclude();
}

// Returns false when it is time to stop.
bool Collector::AwaitInput(int stop, int patience_ms) {
  std::vector<pollfd> watched = {{stop, POLLIN, 0}, {listener_.get(), POLLIN, 0}};
  for (const Process& process : processes_) watched.push_back({process.socket.get(), POLLIN, 0});
  poll(watched.data(), watched.size(), patience_ms);
  return watched.front().revents == 0;
}

void Collector::Accept() {
  while (true) {
    UniqueFd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket) break;
    ucred peer{};
    socklen_t size = sizeof(peer);
    if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
        peer.uid == geteuid()) {
      processes_.push_back({.pid = peer.pid,
                            .socket = std::move(socket),
                            .name = {.is_fabric = peer.pid == fabric_ && fabric_ != 0}});
    }
  }
  if (errno == EMFILE) Warn("there were too many open files, so some processes had to wait");
}

void Collector::Receive(Process& process) {
  while (process.socket) {
    recorder::Message message;
    channel::Descriptors files;
    const ssize_t length = channel::ReceiveMessage(
        process.socket.get(), std::as_writable_bytes(std::span(&message, 1)), files);
    if (length < 0 && errno == EAGAIN) return;
    if (length <= 0) process.socket.Reset();
    if (length <= 0 || message.kind == recorder::Message::kRingIsFull) continue;
    std::unique_ptr<RingReader> ring = RingReader::Map(files[0].get());
    if (ring && length == sizeof(message) && message.version == recorder::kProtocolVersion) {
      process.threads.push_back({.ring = std::move(ring), .name = {.process = process.name}});
    } else {
      Warn(absl::StrCat("pid ", process.pid, " is left out, since its ring can't be read"));
      process.socket.Reset();
    }
  }
}

void Collector::Look() {
  Accept();
  for (Process& process : processes_) {
    if (!process.socket) continue;
    Receive(process);
    for (Thread& thread : process.threads) thread.ring->Look();
    process.seen_at_ns = LatestStamp();
  }
}

Collector::Progress Collector::Merge(int64_t until_ns) {
  // At one time, a process's end comes last.
  const auto later = [](const Next& a, const Next& b) {
    return std::pair(a.time_ns, a.thread == nullptr) > std::pair(b.time_ns, b.thread == nullptr);
  };
  std::priority_queue<Next, std::vector<Next>, decltype(later)> queue;
  for (Process& process : processes_) {
    if (const auto end = NextOf(process, nullptr, until_ns)) queue.push(*end);
    for (Thread& thread : process.threads) {
      if (const auto next = NextOf(process, &thread, until_ns)) queue.push(*next);
    }
  }
  for (size_t taken = 0; !queue.empty();) {
    std::optional<Next> next = queue.top();
    queue.pop();
    // A call's entries have one time, and stay together.
    for (; next && (queue.empty() || !later(*next, queue.top())); ++taken) {
      if (taken == kEntriesInARound) return Progress::kBehind;
      if (MustWaitFor(*next)) return Progress::kHeldUp;
      Take(*next);
      next = NextOf(*next->process, next->thread, until_ns);
    }
    if (next) queue.push(*next);
  }
  return Progress::kCaughtUp;
}

std::optional<Collector::Next> Collector::NextOf(Process& process, Thread* thread,
                                                 int64_t until_ns) {
  if (process.gone || (thread == nullptr && process.socket)) return std::nullopt;
  std::optional<int64_t> time_ns =
      thread != nullptr ? thread->ring->NextTime() : process.seen_at_ns;
  // Only a clock that isn't ours could say that.
  if (time_ns > process.seen_at_ns) time_ns = std::min(until_ns, process.seen_at_ns);
  if (!time_ns || *time_ns > until_ns) return std::nullopt;
  return Next{*time_ns, &process, thread};
}

// A call in which its process died may well have had its effect.
bool Collector::MustWaitFor(const Next& next) const {
  if (stopping_ || !next.process->socket || !next.thread->ring->NextIsPending()) return false;
  Thread& thread = *next.thread;
  const int64_t now_ns = MonotonicNanoseconds();
  if (std::exchange(thread.pending_at, thread.ring->position()) != thread.ring->position()) {
    thread.pending_since_ns = now_ns;
  }
  if (now_ns - thread.pending_since_ns < kLongestCallNs) return true;
  thread.ring->StopWaitingForCalls();
  return false;
}

void Collector::Take(const Next& next) {
  const Time time = TraceTimeAt(next.time_ns);
  if (next.thread == nullptr) {
    transcriber_.End(next.process->name, time);
    next.process->gone = true;
    return;
  }
  RingReader& ring = *next.thread->ring;
  const recorder::Head head = ring.Take(body_);
  if (!transcriber_.Transcribe(next.thread->name, time, head, body_)) ring.NoteDamage();
}

// A thread whose ring is let go stops recording.
void Collector::Prune() {
  for (Process& process : processes_) {
    process.threads.remove_if([&](const Thread& thread) {
      if (thread.ring->damaged()) {
        Warn(absl::StrCat("pid ", process.pid,
                          " wrote over the recorder's memory, so a thread's lines end early"));
      }
      return thread.ring->exhausted() || output_.ended();
    });
  }
  processes_.remove_if([](const Process& process) { return process.gone; });
}

int64_t Collector::EarliestStamp() const {
  return clock_ != nullptr ? channel::StampAt(clock_->now_ps) - 1 : MonotonicNanoseconds();
}

// The model's events are rounded up.
int64_t Collector::LatestStamp() const {
  if (clock_ == nullptr) return MonotonicNanoseconds();
  return std::max(channel::StampAt(clock_->now_ps) + 1, clock_->latest_stamp_ns.load());
}

// It never goes back.
Time Collector::TraceTimeAt(int64_t time_ns) {
  latest_ns_ = std::max(latest_ns_, time_ns);
  const std::chrono::nanoseconds elapsed(latest_ns_ - start_ns_);
  if (elapsed <= std::chrono::floor<std::chrono::nanoseconds>(trace::kLongestTrace)) return elapsed;
  if (!output_.ended()) Warn("it ends after 50 days, which is the most that a trace can span");
  output_.Finish().IgnoreError();
  return trace::kLongestTrace;
}

void Collector::Warn(const std::string& warning) {
  if (warnings_.size() < kMaxWarnings && std::ranges::count(warnings_, warning) == 0) {
    warnings_.push_back(warning);
  }
}

std::vector<std::string> Collector::Conclude() {
  if (output_.ended()) return warnings_;
  if (const uint64_t count = transcriber_.left_out(); count > 0) {
    Warn(absl::StrCat("it lacks ", count, count == 1 ? " call" : " calls",
                      " on objects whose making wasn't recorded, as with mlx5dv or before a fork ",
                      "(the first is a ", transcriber_.first_left_out(), ")"));
  }
  for (const Process& process : processes_) {
    if (process.name.handles.empty()) continue;
    Warn(absl::StrCat("it ends while pid ", process.pid, " still has a device open"));
    break;
  }
  return warnings_;
}

}  // namespace fauxnic
