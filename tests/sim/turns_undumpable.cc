// Stops being dumpable with queue pairs in use, and checks that they and new ones still work.

#include <sys/prctl.h>

#include <iostream>

#include "tests/support/verbs_peer.h"

namespace fauxnic::test {
namespace {

void CheckWrite(const ConnectedPair& pair, uint32_t length) {
  Require(pair.client.Post(IBV_WR_RDMA_WRITE, length) == 0 &&
              pair.client.NextSend().status == IBV_WC_SUCCESS,
          "writing");
  Require(pair.server.Bytes(0, length) == pair.client.Bytes(0, length), "comparing");
}

void Run() {
  const ConnectedPair before;
  CheckWrite(before, 100);
  prctl(PR_SET_DUMPABLE, 0);
  CheckWrite(before, 20'000);
  CheckWrite(ConnectedPair(), 20'000);
  Require(prctl(PR_GET_DUMPABLE) == 0, "staying undumpable");
}

}  // namespace
}  // namespace fauxnic::test

int main() try {
  fauxnic::test::Run();
  return 0;
} catch (const std::exception& error) {
  std::cerr << "turns_undumpable: " << error.what() << '\n';
  return 1;
}
