#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "verbs_shim/channel/flaws.h"

namespace fauxnic::checker {

using Stack = channel::StackText;

// The process's call stacks, each held once and for good. It is for one thread at a time.
class CallStacks {
 public:
  // The caller's, without fauxnic's own frames.
  const Stack* Here();

 private:
  struct Frame {
    const uintptr_t* slot;  // Where its return address is.
    uintptr_t address;
  };
  struct Sighting {
    std::vector<Frame> frames;
    const Stack* stack;
  };
  struct Held {
    std::string text;
    Stack stack{};
  };

  static std::vector<Frame> Unwind();
  const Stack* Intern(const std::vector<Frame>& frames);

  std::map<std::vector<uintptr_t>, Held> held_;
  // By the stack pointer. Unwinding takes microseconds, and checking that each return address is
  // where it was only nanoseconds.
  std::unordered_map<const void*, std::vector<Sighting>> sightings_;
};

}  // namespace fauxnic::checker
