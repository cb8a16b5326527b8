#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "sim/live/clock_file.h"
#include "sim/live/task_tree.h"

namespace fauxnic {

// Finds the moments at which no thread of the programs can go on until model time does. Times here
// are real ones.
class QuietDetector {
 public:
  // After this much of a processor's time without a call, a thread no longer holds the clock still.
  static constexpr int64_t kLongestWorkNs = 500'000'000;

  // Only a process that `has_device` is asked whether it spins on memory.
  QuietDetector(const ClockFile& clock, std::function<bool(pid_t)> has_device);

  bool IsQuiet(int64_t now_ns);

  // The thread has just been let go, and will probably soon wait again.
  void NoteTurn(const channel::ThreadSlot& slot);

  // Whether the last answer passed over a thread that has worked for too long.
  bool someone_works() const { return someone_works_; }

 private:
  // The time for which a thread has been running without a call.
  struct Stretch {
    uint32_t calls = 0;
    int64_t begun_ns = 0;
    int64_t next_check_ns = 0;
    int64_t processor_time_ns = -1;  // At the first check that asked.
    bool too_long = false;
    bool ever_too_long = false;
  };

  bool Survey();
  bool FreeSlotsOfTheDead();
  void Check(const TaskTree::Awake& thread, int64_t now_ns);
  channel::ThreadSlot* SlotOf(pid_t tid) const;

  channel::ClockPage& page_;
  std::function<bool(pid_t)> has_device_;
  TaskTree tasks_;
  std::vector<pid_t> parked_;
  std::map<std::pair<pid_t, pid_t>, Stretch> stretches_;  // By process and thread.
  bool someone_works_ = false;
  const channel::ThreadSlot* on_its_turn_ = nullptr;
  bool turn_is_new_ = false;
  int64_t turn_ends_ns_ = 0;
};

}  // namespace fauxnic
