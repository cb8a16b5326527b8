// Runs the tests under `fauxnic run`, unless they already are.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#include <gtest/gtest.h>

int main(int argc, char** argv) {
  if (std::getenv("FAUXNIC_SOCKET") == nullptr) {
    // The limits are small enough to reach quickly.
    std::vector<const char*> command = {FAUXNIC_PROGRAM,
                                        "run",
                                        "--hosts=3",
                                        "--set=nic.max_qp=1000",
                                        "--set=nic.max_cq=900",
                                        "--set=nic.max_mr=800",
                                        "--set=nic.max_pd=700",
                                        "--set=nic.max_ah=600",
                                        "--set=nic.max_srq=500",
                                        "--"};
    command.insert(command.end(), argv, argv + argc + 1);
    execv(command[0], const_cast<char**>(command.data()));
    std::perror(FAUXNIC_PROGRAM);
    return 1;
  }
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
