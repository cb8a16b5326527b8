// Prints the nanoseconds that each kind of post and poll takes, as the median over many bursts. It
// needs two hosts.

#include <algorithm>
#include <chrono>
#include <iostream>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/verbs_peer.h"

namespace fauxnic::test {
namespace {

constexpr int kBurst = 200;
constexpr int kRounds = 300;

class Timings {
 public:
  // The first call isn't counted, since it may have to wake the fabric.
  void Time(const std::string& name, auto call) {
    bool succeeded = call();
    const auto start = std::chrono::steady_clock::now();
    for (int i = 1; i < kBurst; ++i) succeeded &= call();
    const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
    // A poll may have come before its completion.
    if (succeeded) bursts_[name].push_back(taken.count() / (kBurst - 1));
  }

  void Print() {
    for (auto& [name, bursts] : bursts_) {
      Require(bursts.size() > kRounds / 2, "timing " + name);
      std::ranges::sort(bursts);
      std::cout << name << ' ' << bursts[bursts.size() / 2] << '\n';
    }
  }

 private:
  std::map<std::string, std::vector<double>> bursts_;
};

// Gives the client an extended queue pair and completion queue.
ibv_cq_ex* Extend(Peer& client) {
  ibv_cq_init_attr_ex wanted{};
  wanted.cqe = 4 * kBurst;
  ibv_cq_ex* const cq = ibv_create_cq_ex(client.context.get(), &wanted);
  client.qp.reset();
  client.send_cq = Own(ibv_cq_ex_to_cq(cq));
  ibv_qp_init_attr_ex recipe = client.QpRecipe();
  recipe.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  recipe.send_ops_flags = IBV_QP_EX_WITH_SEND;
  client.qp = Own(ibv_create_qp_ex(client.context.get(), &recipe));
  return cq;
}

void TimeCalls() {
  const PeerOptions options = {.capacities = {4 * kBurst, 4 * kBurst, 1, 1, 0},
                               .cq_depth = 4 * kBurst};
  Peer client(0, options);
  Peer server(1, options);
  ibv_cq_ex* const cq = Extend(client);
  ibv_qp_ex* const qp = ibv_qp_to_qp_ex(client.qp.get());
  client.Connect(server.card());
  server.Connect(client.card());

  ibv_sge from = client.At(0, 8);
  ibv_sge to = server.At(0, 8);
  ibv_send_wr send = client.Request(IBV_WR_SEND);
  send.sg_list = &from;
  send.num_sge = 1;
  ibv_recv_wr receive = {.wr_id = 0, .next = nullptr, .sg_list = &to, .num_sge = 1};
  ibv_send_wr* bad_send = nullptr;
  ibv_recv_wr* bad_receive = nullptr;
  ibv_wc wc{};
  ibv_poll_cq_attr no_attributes{};

  Timings timings;
  for (int round = 0; round < kRounds; ++round) {
    for (int half = 0; half < 2; ++half) {
      timings.Time("ibv_post_recv",
                   [&] { return ibv_post_recv(server.qp.get(), &receive, &bad_receive) == 0; });
    }
    timings.Time("ibv_post_send",
                 [&] { return ibv_post_send(client.qp.get(), &send, &bad_send) == 0; });
    timings.Time("ibv_wr_complete", [&] {
      ibv_wr_start(qp);
      qp->wr_flags = IBV_SEND_SIGNALED;
      ibv_wr_send(qp);
      ibv_wr_set_sge(qp, from.lkey, from.addr, from.length);
      return ibv_wr_complete(qp) == 0;
    });
    for (int i = 0; i < 2 * kBurst; ++i) server.NextReceive();
    std::this_thread::sleep_for(1ms);

    int left = 2 * kBurst;
    timings.Time("ibv_poll_cq", [&] {
      const int count = ibv_poll_cq(client.send_cq.get(), 1, &wc);
      left -= count;
      return count == 1;
    });
    timings.Time("ibv_start_poll", [&] {
      if (ibv_start_poll(cq, &no_attributes) != 0) return false;
      ibv_end_poll(cq);
      --left;
      return true;
    });
    for (; left > 0; --left) client.NextSend();
  }
  timings.Print();
}

}  // namespace
}  // namespace fauxnic::test

int main() try { fauxnic::test::TimeCalls(); } catch (const std::exception& error) {
  std::cerr << "call_timer: " << error.what() << '\n';
  return 1;
}
