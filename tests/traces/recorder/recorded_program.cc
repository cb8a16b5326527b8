// Does what its first argument names, between two hosts, for recording.sh to find in the trace.

#include <endian.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <fstream>
#include <iostream>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/verbs_peer.h"

namespace fauxnic::test {
namespace {

void Write(const Peer& client, int count) {
  constexpr int kBurst = 50;
  for (int done = 0; done < count; done += kBurst) {
    const int burst = std::min(kBurst, count - done);
    for (int i = 0; i < burst; ++i) {
      Require(client.Post(IBV_WR_RDMA_WRITE, 8, done + i) == 0, "posting");
    }
    for (int i = 0; i < burst; ++i) Require(client.NextSend().status == IBV_WC_SUCCESS, "writing");
  }
}

void MakeDomains(const Peer& peer) {
  ibv_context* const context = peer.context.get();
  ibv_parent_domain_init_attr parent{};
  parent.pd = peer.pd.get();
  Own(ibv_alloc_parent_domain(context, &parent));

  ibv_xrcd_init_attr domain = {.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
                               .fd = open("domain", O_CREAT | O_RDONLY, 0600),
                               .oflags = O_CREAT};
  const auto xrcd = Own(ibv_open_xrcd(context, &domain));
  ibv_srq_init_attr_ex shared{};
  shared.attr = {.max_wr = 8, .max_sge = 2, .srq_limit = 0};
  shared.comp_mask =
      IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
  shared.srq_type = IBV_SRQT_XRC;
  shared.pd = peer.pd.get();
  shared.xrcd = xrcd.get();
  shared.cq = peer.receive_cq.get();
  const auto srq = Own(ibv_create_srq_ex(context, &shared));
  ibv_srq_attr limit = {.max_wr = 0, .max_sge = 0, .srq_limit = 3};
  Require(ibv_modify_srq(srq.get(), &limit, IBV_SRQ_LIMIT) == 0, "setting a limit");

  ibv_qp_init_attr_ex recipe{};
  recipe.qp_type = IBV_QPT_XRC_RECV;
  recipe.comp_mask = IBV_QP_INIT_ATTR_XRCD;
  recipe.xrcd = xrcd.get();
  const auto qp = Own(ibv_create_qp_ex(context, &recipe));
  ibv_qp_open_attr again = {
      .comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
      .qp_num = qp->qp_num,
      .xrcd = xrcd.get(),
      .qp_context = nullptr,
      .qp_type = IBV_QPT_XRC_RECV};
  Own(ibv_open_qp(context, &again));
}

void ChangeObjects() {
  ConnectedPair pair({.type = IBV_QPT_UD});
  Peer& peer = pair.client;
  MakeDomains(peer);
  const auto mr =
      Own(ibv_reg_mr_iova(peer.pd.get(), peer.buffer.data(), 100, peer.At(0, 0).addr % 4096, 0));
  Require(ibv_rereg_mr(mr.get(), IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0,
                       IBV_ACCESS_LOCAL_WRITE) == 0,
          "registering again");
  Require(ibv_resize_cq(peer.send_cq.get(), 300) == 0, "resizing");
  const ibv_gid group = {.raw = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 239, 1, 2, 3}};
  Require(ibv_attach_mcast(peer.qp.get(), &group, 0) == 0, "attaching");
  Require(ibv_detach_mcast(peer.qp.get(), &group, 0) == 0, "detaching");
  ibv_qp_rate_limit_attr rate = {1'000'000, 8192, 0, 0};
  Require(ibv_modify_qp_rate_limit(peer.qp.get(), &rate) == 0, "limiting");

  Require(ibv_dealloc_pd(peer.pd.get()) == EBUSY, "failing to free a domain");
  Require(ibv_reg_mr(peer.pd.get(), nullptr, 77, 0) == nullptr && errno == EFAULT, "a bad range");
  Require(ibv_reg_dmabuf_mr(peer.pd.get(), 0, 78, 0, -1, 0) == nullptr, "a bad dma-buf");
  Require(peer.SetState(IBV_QPS_INIT) == EINVAL, "failing to go back");

  Require(pair.server.PostReceive({pair.server.At(0, 100)}) == 0, "posting a receive");
  Require(peer.Post(IBV_WR_SEND, 10) == 0, "posting a datagram");
  pair.server.NextReceive();
}

// Each request's id says what it is.
void PostClassically() {
  const ConnectedPair pair;
  const auto& [client, server] = pair;
  std::memcpy(const_cast<uint8_t*>(client.buffer.data()), "abcdefgh", 8);
  Require(server.PostReceive({server.At(0, 64), server.At(100, 64)}, 1) == 0, "receiving");

  std::array segments = {client.At(0, 3), client.At(4, 2), client.At(64, 8)};
  std::array chain = {client.Request(IBV_WR_SEND_WITH_IMM, 2),
                      client.Request(IBV_WR_ATOMIC_CMP_AND_SWP, 3), client.Request(IBV_WR_TSO, 4),
                      client.Request(IBV_WR_RDMA_READ, 5)};
  for (size_t i = 0; i < chain.size(); ++i) {
    chain[i].next = i + 1 < chain.size() ? &chain[i + 1] : nullptr;
    chain[i].sg_list = &segments[i == 0 ? 0 : 2];
    chain[i].num_sge = i == 0 ? 2 : 1;
  }
  chain[0].send_flags |= IBV_SEND_INLINE;
  chain[0].imm_data = htobe32(77);
  chain[1].wr.atomic.compare_add = 5;
  chain[1].wr.atomic.swap = 6;
  ibv_send_wr* bad = nullptr;
  Require(ibv_post_send(client.qp.get(), chain.data(), &bad) != 0 && bad == &chain[2], "a chain");
  client.NextSend();
  client.NextSend();
  server.NextReceive();

  const auto mr = Own(ibv_reg_mr(client.pd.get(), client.mr->addr, 4096, int{IBV_ACCESS_MW_BIND}));
  const auto mw = Own(ibv_alloc_mw(client.pd.get(), IBV_MW_TYPE_1));
  ibv_mw_bind bind = {
      6, IBV_SEND_SIGNALED, {mr.get(), client.At(0, 0).addr, 32, IBV_ACCESS_REMOTE_READ}};
  Require(ibv_bind_mw(client.qp.get(), mw.get(), &bind) == 0, "binding");
  std::cout << mw->rkey << '\n';
  client.NextSend();

  Require(client.Post(IBV_WR_RDMA_WRITE, 4, 7) == 0, "writing");
  client.NextSend();
  Require(client.Post(client.Request(IBV_WR_RDMA_WRITE, 8), {{8, 8, client.mr->lkey}}) == 0,
          "posting");
  Require(client.NextSend().status == IBV_WC_LOC_PROT_ERR, "failing on a bad address");
}

// Its completion queue is asked for no fields at all.
void PostWithExtendedCalls() {
  Peer client(0);
  Peer server(1);
  ibv_cq_init_attr_ex wanted{};
  wanted.cqe = 16;
  ibv_cq_ex* const cq = ibv_create_cq_ex(server.context.get(), &wanted);
  server.qp.reset();
  server.receive_cq = Own(ibv_cq_ex_to_cq(cq));
  server.qp = server.NewQp();
  ibv_qp_init_attr_ex recipe = client.QpRecipe();
  recipe.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  recipe.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
  client.qp = Own(ibv_create_qp_ex(client.context.get(), &recipe));
  client.Connect(server.card());
  server.Connect(client.card());
  for (int id = 1; id <= 2; ++id)
    Require(server.PostReceive({server.At(0, 64)}, id) == 0, "receiving");

  ibv_qp_ex* const qp = ibv_qp_to_qp_ex(client.qp.get());
  const auto start_send = [qp](uint64_t id) {
    ibv_wr_start(qp);
    qp->wr_id = id;
    qp->wr_flags = 0;
    ibv_wr_send(qp);
  };
  start_send(3);
  ibv_wr_abort(qp);
  start_send(4);
  ibv_wr_set_inline_data(qp, client.buffer.data(), 5000);
  Require(ibv_wr_complete(qp) != 0, "failing with too much inline");

  std::string text = "abc";
  start_send(5);
  ibv_wr_set_inline_data(qp, text.data(), text.size());
  text = "xyz";
  qp->wr_id = 6;
  qp->wr_flags = IBV_SEND_SIGNALED;
  ibv_wr_rdma_write_imm(qp, client.remote.key, client.remote.address, htobe32(99));
  ibv_wr_set_sge(qp, client.mr->lkey, client.At(0, 0).addr, 20);
  Require(ibv_wr_complete(qp) == 0, "posting");
  client.NextSend();

  ibv_poll_cq_attr none{};
  while (ibv_start_poll(cq, &none) != 0) {
  }
  while (ibv_next_poll(cq) != 0) {
  }
  ibv_end_poll(cq);
}

// It thinks for 50 ms, and then polls for 50 ms before there is anything.
void ThinkAndWait() {
  const ConnectedPair pair;
  Require(pair.server.PostReceive({pair.server.At(0, 8)}) == 0, "receiving");
  std::this_thread::sleep_for(50ms);
  ibv_wc wc{};
  Require(ibv_poll_cq(pair.server.receive_cq.get(), 1, &wc) == 0, "finding nothing");
  const std::jthread sender([&] {
    std::this_thread::sleep_for(50ms);
    pair.client.Post(IBV_WR_SEND, 8);
  });
  pair.server.NextReceive();
}

void ShareAQueue(int count) {
  const ConnectedPair pair;
  std::atomic<int> next = 0;
  std::array<std::jthread, 4> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int id = next++; id < count; id = next++) {
        Require(pair.client.Post(IBV_WR_RDMA_WRITE, 8, id) == 0, "posting");
        pair.client.NextSend();
      }
    });
  }
}

// The parent, its child, and the program that the child becomes each write `count` times.
void ForkAndExec(int count) {
  const ConnectedPair pair;
  const pid_t child = fork();
  if (child == 0) {
    pair.client.Post(IBV_WR_RDMA_WRITE, 8);
    const ConnectedPair own;
    Write(own.client, count);
    execlp("recorded_program", "recorded_program", "write", std::to_string(count).c_str(), nullptr);
    _exit(1);
  }
  int status = 1;
  Require(waitpid(child, &status, 0) == child && status == 0, "the child");
  Write(pair.client, count);
}

// As a daemon does. Other files then take their numbers.
void CloseEveryFile(int count) {
  Write(ConnectedPair().client, count);
  closefrom(STDERR_FILENO + 1);
  for (int i = 0; i < 20; ++i) open("own_file", O_CREAT | O_WRONLY, 0600);
  Write(ConnectedPair().client, count);
}

// The position that its ring's first word holds goes far beyond the ring.
void WriteOverTheRing(int count) {
  const ConnectedPair pair;
  std::thread([&] { Write(pair.client, count); }).join();
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find("memfd:fauxnic-recorder") == std::string::npos) continue;
    auto* const start = reinterpret_cast<uint64_t*>(std::stoull(line, nullptr, 16));
    start[0] = UINT64_MAX / 2;
    _exit(0);
  }
  Require(false, "finding the ring");
}

// After a write with a bad key, it goes on until its input ends.
void FailAndGoOn(int count) {
  const ConnectedPair pair;
  Write(pair.client, count);
  ibv_send_wr request = pair.client.Request(IBV_WR_RDMA_WRITE, 0xbad);
  request.wr.rdma.rkey ^= 0x100;
  Require(pair.client.Post(request, {pair.client.At(0, 8)}) == 0, "posting");
  pair.client.NextSend();
  Require(pair.server.NextEvent().has_value(), "getting an event");
  std::cin.ignore(1 << 20);
  Write(ConnectedPair().client, count);
}

// The server has a receive for each of `count` sends, but two more come.
void RunOutOfReceives(int count) {
  const ConnectedPair pair({.rnr_retry = 2});
  for (int id = 0; id < count; ++id) {
    Require(pair.server.PostReceive({pair.server.At(0, 1024)}, id) == 0, "receiving");
  }
  for (int id = 0; id < count + 2; ++id) {
    Require(pair.client.Post(IBV_WR_SEND, 1024, id) == 0, "posting");
  }
  for (int id = 0; id < count; ++id) pair.server.NextReceive();
  for (int id = 0; id < count + 2; ++id) {
    std::cout << id << ": " << ibv_wc_status_str(pair.client.NextSend().status) << '\n';
  }
}

void Do(const std::string& name, int count) {
  const std::map<std::string, void (*)(int)> deeds = {
      {"objects", [](int) { ChangeObjects(); }},
      {"classic", [](int) { PostClassically(); }},
      {"extended", [](int) { PostWithExtendedCalls(); }},
      {"wait", [](int) { ThinkAndWait(); }},
      {"write", [](int times) { Write(ConnectedPair().client, times); }},
      {"die",
       [](int times) {
         const ConnectedPair pair;
         Write(pair.client, times);
         (void)raise(SIGKILL);
       }},
      {"threads", ShareAQueue},
      {"fork", ForkAndExec},
      {"daemon", CloseEveryFile},
      {"overwrite", WriteOverTheRing},
      {"rnr", RunOutOfReceives},
      {"fail", FailAndGoOn}};
  deeds.at(name)(count);
}

}  // namespace
}  // namespace fauxnic::test

int main(int argc, char** argv) try {
  fauxnic::test::Require(argc > 1, "naming what to do");
  fauxnic::test::Do(argv[1], argc > 2 ? std::stoi(argv[2]) : 0);
} catch (const std::exception& error) {
  std::cerr << "recorded_program: " << error.what() << '\n';
  return 1;
}
