// Waits on the device in every way that a program can, and checks what it gets when the fabric
// ends. It prints "ready" first. With the argument "kill", it kills the fabric itself.

#include <csignal>
#include <future>
#include <iostream>
#include <string>
#include <thread>

#include "tests/support/verbs_peer.h"
#include "verbs_shim/channel/client.h"

namespace fauxnic::test {
namespace {

void KillFabric() {
  channel::Client client;
  Require(client.Open(std::getenv(channel::kSocketVariable), 0) == 0, "connecting");
  kill(client.fabric_pid(), SIGKILL);
}

void Run(bool kills) {
  // Each way of waiting has a context of its own, so that each must find out for itself.
  Peer polling(0);
  Peer sleeping(0);
  Peer watching(0);
  Peer posting(0);
  posting.Connect(posting.card());

  auto polled = std::async(std::launch::async, [&] {
    ibv_wc wc{};
    int count = 0;
    while (count == 0) count = ibv_poll_cq(polling.send_cq.get(), 1, &wc);
    return count;
  });
  auto slept = std::async(std::launch::async, [&] {
    ibv_cq* cq = nullptr;
    void* cq_context = nullptr;
    return ibv_get_cq_event(sleeping.channel.get(), &cq, &cq_context) == -1 ? errno : 0;
  });
  std::cout << "ready\n" << std::flush;
  if (kills) KillFabric();

  ibv_async_event event{};
  Require(ibv_get_async_event(watching.context.get(), &event) == 0 &&
              event.event_type == IBV_EVENT_DEVICE_FATAL,
          "getting the fatal event");
  Require(ibv_get_async_event(watching.context.get(), &event) == -1 && errno == EIO,
          "getting it once");
  Require(polled.get() == -EIO, "failing a poll");
  Require(slept.get() == EIO, "failing a wait for a completion");
  Require(polling.NextEvent().value().event_type == IBV_EVENT_DEVICE_FATAL,
          "polling for the event");
  std::this_thread::sleep_for(20ms);
  Require(posting.Post(IBV_WR_RDMA_WRITE, 8) == EIO && posting.PostReceive({}) == EIO,
          "failing a post");
  Require(ibv_alloc_pd(posting.context.get()) == nullptr && errno == EIO, "failing a creation");
  Require(ibv_destroy_qp(posting.qp.release()) == 0, "still freeing objects");
}

}  // namespace
}  // namespace fauxnic::test

int main(int argc, char** argv) try {
  fauxnic::test::Run(argc > 1 && std::string(argv[1]) == "kill");
  std::cout << "saw the fatal event and errors\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << "fabric_loser: " << error.what() << '\n';
  return 1;
}
