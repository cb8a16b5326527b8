#pragma once

#include <array>

// How `fauxnic run` serves a process that it didn't start, which is the test harness's. Given the
// flag in place of a command, it sends a Loan on its standard input, which is a socket. The run
// ends when a byte comes back, or when the other end is closed.
namespace fauxnic::channel {

inline constexpr const char* kLendFlag = "--lend";

// What the command's environment would hold. Each may be empty.
struct Loan {
  using Address = std::array<char, 128>;

  Address fabric;
  Address clock;
  Address collector;
};

}  // namespace fauxnic::channel
