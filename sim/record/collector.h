#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sim/record/ring_reader.h"
#include "sim/record/trace_output.h"
#include "sim/record/transcriber.h"
#include "verbs_shim/channel/clock_page.h"
#include "verbs_shim/channel/unique_fd.h"

namespace fauxnic {

// Takes the rings of the processes that connect to it, and merges them into one trace.
//
// It reads the clock, then looks at every ring, and writes what is no later than that reading. An
// entry's causes were published before it got its time, so none of them can have been missed. An
// entry that is seen late was still unpublished then, and is rightly given a later time.
class Collector {
 public:
  // `fabric` is the process that may send the model's events. `clock` is null for real time.
  Collector(UniqueFd listener, pid_t fabric, const channel::ClockPage* clock, TraceOutput& output);

  // Until `stop` is readable. Returns what the user should be told.
  std::vector<std::string> Run(int stop);

 private:
  struct Thread {
    std::unique_ptr<RingReader> ring;
    Transcriber::Thread name;
    uint64_t pending_at = UINT64_MAX;  // Where a call was last found to be under way,
    int64_t pending_since_ns = 0;      // and since when.
  };

  struct Process {
    pid_t pid = 0;
    UniqueFd socket;  // Until it ends.
    Transcriber::Process name;
    std::list<Thread> threads = {};
    int64_t seen_at_ns = 0;  // When its rings were last looked at.
    bool gone = false;       // Its end is in the trace.
  };

  // A thread's next entry, or without a thread the end of the process.
  struct Next {
    int64_t time_ns;
    Process* process;
    Thread* thread;
  };

  enum class Progress : uint8_t { kCaughtUp, kBehind, kHeldUp };

  bool AwaitInput(int stop, int patience_ms);
  void Accept();
  void Receive(Process& process);
  void Look();

  Progress Merge(int64_t until_ns);
  static std::optional<Next> NextOf(Process& process, Thread* thread, int64_t until_ns);
  bool MustWaitFor(const Next& next) const;
  void Take(const Next& next);
  void Prune();

  // No entry is stamped earlier than the first from now on, or has been stamped later than the
  // second.
  int64_t EarliestStamp() const;
  int64_t LatestStamp() const;
  Time TraceTimeAt(int64_t time_ns);
  void Warn(const std::string& warning);
  std::vector<std::string> Conclude();

  UniqueFd listener_;
  pid_t fabric_;
  const channel::ClockPage* clock_;
  TraceOutput& output_;
  Transcriber transcriber_;
  std::list<Process> processes_;
  std::vector<std::byte> body_;
  int64_t start_ns_;
  int64_t latest_ns_;
  bool stopping_ = false;
  std::vector<std::string> warnings_;
};

}  // namespace fauxnic
