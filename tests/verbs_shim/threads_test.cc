#include <atomic>
#include <functional>
#include <future>
#include <set>

#include "tests/support/verbs_fixture.h"

namespace fauxnic::test {
namespace {

// Runs each on a thread of its own, and passes on what any of them throws.
void Together(const std::vector<std::function<void()>>& jobs) {
  std::vector<std::future<void>> running;
  running.reserve(jobs.size());
  for (const auto& job : jobs) running.push_back(std::async(std::launch::async, job));
  for (auto& job : running) job.get();
}

using Threads = PairTest;

TEST_F(Threads, ShareAQueuePairAndItsQueuesWhileOthersResizeCreateAndDestroy) {
  constexpr uint64_t kEach = 3000;
  constexpr uint64_t kTotal = 3 * kEach;
  server.Word(0) = 0;
  std::atomic<uint64_t> next_id = 0;
  std::atomic<uint64_t> completed = 0;
  std::vector<std::atomic<int>> times_seen(kTotal);

  const auto post_and_poll = [&] {
    const uint64_t first_id = next_id.fetch_add(kEach);
    for (uint64_t posted = 0; completed < kTotal;) {
      if (posted < kEach && client.Post(IBV_WR_ATOMIC_FETCH_AND_ADD, 8, first_id + posted) == 0)
        ++posted;
      ibv_wc wc{};
      if (ibv_poll_cq(client.send_cq.get(), 1, &wc) != 1) continue;
      ++times_seen.at(wc.wr_id);
      ++completed;
    }
  };
  const auto resize = [&] {
    for (int round = 0; completed < kTotal; ++round) {
      Require(ibv_resize_cq(client.send_cq.get(), 64 + (round % 200)) == 0, "resizing");
      Require(ibv_req_notify_cq(client.send_cq.get(), 1) == 0, "arming");
    }
  };
  const auto churn = [&] {
    while (completed < kTotal) {
      client.NewQp();
      Own(ibv_reg_mr(client.pd.get(), client.buffer.data(), 4096, kAllAccess));
      Own(ibv_create_comp_channel(client.context.get()));
      client.card();
    }
  };
  Together({post_and_poll, post_and_poll, post_and_poll, resize, churn, churn});

  EXPECT_EQ(server.Word(0), kTotal);
  EXPECT_EQ(std::set<int>(times_seen.begin(), times_seen.end()), std::set{1});
}

TEST_F(Threads, OpenAndCloseTheDeviceAtOnce) {
  std::atomic<int> opened = 0;
  const auto reopen = [&] {
    for (int i = 0; i < 50; ++i) {
      const auto context = Own(ibv_open_device(client.context->device));
      if (Own(ibv_alloc_pd(context.get()))->context == context.get()) ++opened;
    }
  };
  Together({reopen, reopen, reopen, reopen});
  EXPECT_EQ(opened, 200);
}

TEST_F(Threads, OneSleepsOnTheChannelWhileAnotherSends) {
  constexpr uint64_t kMessages = 2000;
  uint64_t received = 0;
  const auto receive = [&] {
    for (uint64_t id = 0; id < 64; ++id) Require(server.PostReceive({}, id) == 0, "posting");
    while (true) {
      Require(ibv_req_notify_cq(server.receive_cq.get(), 0) == 0, "arming");
      for (ibv_wc wc{}; ibv_poll_cq(server.receive_cq.get(), 1, &wc) == 1; ++received) {
        Require(wc.wr_id == received && server.PostReceive({}, received + 64) == 0, "receiving");
      }
      if (received == kMessages) return;
      ibv_cq* cq = nullptr;
      void* cq_context = nullptr;
      Require(ibv_get_cq_event(server.channel.get(), &cq, &cq_context) == 0, "waiting");
      ibv_ack_cq_events(cq, 1);
    }
  };
  const auto send = [&] {
    for (uint64_t i = 0; i < kMessages; ++i) {
      Require(client.Post(IBV_WR_SEND, 0) == 0 && client.NextSend().status == IBV_WC_SUCCESS,
              "sending");
    }
  };
  Together({receive, send});
  EXPECT_EQ(received, kMessages);
}

}  // namespace
}  // namespace fauxnic::test
