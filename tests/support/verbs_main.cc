// Runs the tests under `fauxnic run`, unless they already are.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#include <gtest/gtest.h>

int main(int argc, char** argv) {
  if (std::getenv("FAUXNIC_SOCKET") == nullptr) {
    std::vector<const char*> command = {FAUXNIC_PROGRAM, "run", "--"};
    command.insert(command.end(), argv, argv + argc + 1);
    execv(command[0], const_cast<char**>(command.data()));
    std::perror(FAUXNIC_PROGRAM);
    return 1;
  }
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
