#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <functional>

#include <gtest/gtest.h>

#include "tests/support/systemc_rig.h"
#include "transport/work.h"

namespace fauxnic::test {

class SystemcTest : public testing::Test, public TlmRig {};

// Memory that the driver doesn't use.
inline constexpr uint64_t kSpareRing = 0x4000;

inline WorkStatus StatusOf(const device::CompletionEntry& entry) {
  return static_cast<WorkStatus>(entry.status);
}

// Runs `body` in a process with a kernel of its own, and returns whether it passed.
inline bool PassesInChild(const std::function<void()>& body) {
  std::fflush(nullptr);
  if (fork() == 0) {
    body();
    std::fflush(nullptr);
    _exit(testing::UnitTest::GetInstance()->Failed() ? 1 : 0);
  }
  int status = 0;
  return wait(&status) > 0 && status == 0;
}

}  // namespace fauxnic::test
