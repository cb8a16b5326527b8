// Processes that die, stop, fork and exec.

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <deque>
#include <filesystem>
#include <thread>

#include "core/random.h"
#include "tests/support/child_process.h"
#include "tests/support/verbs_fixture.h"

namespace fauxnic::test {
namespace {

using ::testing::Each;

// The fabric hears of a death in its own time.
template <typename Condition>
bool Eventually(Condition holds) {
  for (int attempt = 0; attempt < 1000 && !holds(); ++attempt) std::this_thread::sleep_for(10ms);
  return holds();
}

size_t CountFreeDomains(ibv_context* context) {
  std::vector<Owned<ibv_pd>> domains;
  while (ibv_pd* pd = ibv_alloc_pd(context)) domains.emplace_back(pd);
  return domains.size();
}

void HoldEveryDomain(ibv_context* context) {
  while (ibv_alloc_pd(context) != nullptr) {
  }
}

void ServeForEver(ChildProcess& parent) {
  Peer peer(1);
  parent.Connect(peer);
  pause();
}

// Sends its buffer, which stays as it began, and makes and destroys objects between sends.
void WorkForEver(ChildProcess& parent) {
  Peer peer(1);
  parent.Connect(peer);
  while (peer.Post(IBV_WR_SEND, 20'000) == 0) {
    peer.NewQp();
    peer.NextSend();
  }
}

using Processes = VerbsTest;

TEST_F(Processes, OneKilledAtAnyMomentLeavesItsPeerRetriesExceededAndNeverAWrongByte) {
  const ConnectedPair bystanders;
  const std::vector<uint8_t> theirs = Pattern(20'000, 1);
  RandomStream random(1, "kills");
  for (int round = 0; round < 25; ++round) {
    ChildProcess victim(WorkForEver);
    Peer peer(0, {.timeout = 8});
    victim.Connect(peer);
    const std::jthread killer([&, delay = std::chrono::microseconds(random.Below(3000))] {
      std::this_thread::sleep_for(delay);
      victim.Signal(SIGKILL);
    });

    ASSERT_EQ(peer.PostReceive({peer.At(40'000, 20'000)}), 0);
    for (int step = 0;; ++step) {
      const bool read = step % 2 == 0;
      ibv_send_wr request = peer.Request(read ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE);
      if (!read) request.wr.rdma.remote_addr += 30'000;
      std::fill_n(peer.buffer.begin(), 20'000, 0);
      ASSERT_EQ(peer.Post(request, {peer.At(0, 20'000)}), 0);
      const ibv_wc done = peer.NextSend();
      if (done.status != IBV_WC_SUCCESS) {
        ASSERT_THAT(done, HasStatus(IBV_WC_RETRY_EXC_ERR));
        break;
      }
      ASSERT_TRUE(!read || peer.Bytes(0, 20'000) == theirs);
      ibv_wc received{};
      if (ibv_poll_cq(peer.receive_cq.get(), 1, &received) == 1 &&
          received.status == IBV_WC_SUCCESS) {
        ASSERT_TRUE(peer.Bytes(40'000, 20'000) == theirs);
        std::fill_n(&peer.buffer[40'000], 20'000, 0);
        ASSERT_EQ(peer.PostReceive({peer.At(40'000, 20'000)}), 0);
      }
    }
    ASSERT_EQ(bystanders.client.Post(IBV_WR_RDMA_WRITE, 8), 0);
    ASSERT_THAT(bystanders.client.NextSend(), HasStatus(IBV_WC_SUCCESS));
  }
}

TEST_F(Processes, OneKilledFreesItsObjectsAndTheFabricsDescriptors) {
  const Peer observer(1);
  const std::string folder = "/proc/" + std::to_string(FabricPid()) + "/fd";
  // The virtual clock keeps files of /proc open, for as long as it finds them useful.
  const auto descriptors = [&] {
    return std::ranges::count_if(
        std::filesystem::directory_iterator(folder), [](const auto& entry) {
          std::error_code closed;
          return !std::filesystem::read_symlink(entry, closed).string().starts_with("/proc/");
        });
  };
  const size_t domains = CountFreeDomains(observer.context.get());
  const auto before = descriptors();
  ChildProcess victim([](ChildProcess& parent) {
    const Peer peer(1);
    HoldEveryDomain(peer.context.get());
    parent.Meet();
    pause();
  });
  victim.Meet();
  EXPECT_EQ(CountFreeDomains(observer.context.get()), 0);
  EXPECT_GT(descriptors(), before);
  victim.Signal(SIGKILL);
  EXPECT_TRUE(Eventually([&] { return descriptors() == before; }));
  EXPECT_EQ(CountFreeDomains(observer.context.get()), domains);
}

TEST_F(Processes, ClosingTheDeviceFreesWhatWasLeftOnItAtOnce) {
  const Peer observer(1);
  const size_t domains = CountFreeDomains(observer.context.get());
  ChildProcess careless([&](ChildProcess&) {
    HoldEveryDomain(Own(OpenDevice(1)).get());
    Require(CountFreeDomains(Own(OpenDevice(1)).get()) == domains, "getting the domains back");
  });
  EXPECT_EQ(careless.Wait(), 0);
}

TEST_F(Processes, OneThatExecsLosesItsQueuePairs) {
  ChildProcess changeling([](ChildProcess& parent) {
    Peer peer(1);
    parent.Connect(peer);
    execlp("sleep", "sleep", "60", nullptr);
  });
  Peer peer(0);
  changeling.Connect(peer);
  ibv_wc done{};
  while (done.status == IBV_WC_SUCCESS && peer.Post(IBV_WR_RDMA_WRITE, 4096) == 0)
    done = peer.NextSend();
  EXPECT_THAT(done, HasStatus(IBV_WC_RETRY_EXC_ERR));
}

TEST_F(Processes, OneGoesOnAfterItsMainThreadHasExited) {
  ChildProcess child([](ChildProcess&) {
    std::thread([before = std::make_unique<ConnectedPair>()] {
      Eventually([] { return !std::filesystem::exists("/proc/self/fd/2"); });
      const auto works = [](const ConnectedPair& pair) {
        return pair.client.Post(IBV_WR_RDMA_WRITE, 8) == 0 &&
               pair.client.NextSend().status == IBV_WC_SUCCESS;
      };
      _exit(works(*before) && works(ConnectedPair()) ? 0 : 1);
    }).detach();
    syscall(SYS_exit, 0);
  });
  EXPECT_EQ(child.Wait(), 0);
}

TEST_F(Processes, OneSidedOperationsNeedNoHelpFromAStoppedTarget) {
  ChildProcess target(ServeForEver);
  Peer peer(0);
  target.Connect(peer);
  target.Signal(SIGSTOP);
  ASSERT_EQ(peer.Post(IBV_WR_RDMA_WRITE, 5000), 0);
  ASSERT_EQ(peer.Post(peer.Request(IBV_WR_RDMA_READ), {peer.At(5000, 5000)}), 0);
  EXPECT_THAT(Collect(peer.send_cq, 2), Each(HasStatus(IBV_WC_SUCCESS)));
  EXPECT_EQ(peer.Bytes(5000, 5000), peer.Bytes(0, 5000));
}

// More posts than the doorbell ring holds, and a stall far longer than all the retries.
TEST_F(Processes, AStalledFabricCausesNoTimeout) {
  const ConnectedPair pair({.capacities = {3000, 1, 1, 1, 0}, .cq_depth = 3000, .timeout = 8});
  const pid_t fabric = FabricPid();
  ASSERT_EQ(pair.client.Post(IBV_WR_RDMA_WRITE, 60'000), 0);
  kill(fabric, SIGSTOP);
  const std::jthread waker([fabric] {
    // In real time, since a virtual clock stands still with its fabric.
    const timespec stall = {.tv_sec = 0, .tv_nsec = 200'000'000};
    syscall(SYS_nanosleep, &stall, nullptr);
    kill(fabric, SIGCONT);
  });
  for (int i = 1; i < 3000; ++i) ASSERT_EQ(pair.client.Post(IBV_WR_RDMA_WRITE, 8), 0);
  EXPECT_THAT(Collect(pair.client.send_cq, 3000), Each(HasStatus(IBV_WC_SUCCESS)));
}

TEST_F(Processes, AForkedChildCannotUseOrHarmItsParentsObjectsButCanOpenItsOwn) {
  ConnectedPair pair;
  ChildProcess child([&](ChildProcess&) {
    ibv_wc wc{};
    Require(pair.client.Post(IBV_WR_RDMA_WRITE, 8) == EACCES &&
                pair.client.PostReceive({}) == EACCES &&
                ibv_poll_cq(pair.client.send_cq.get(), 1, &wc) < 0 &&
                pair.client.SetState(IBV_QPS_ERR) == EACCES &&
                Refusal(ibv_alloc_pd(pair.client.context.get())) == EACCES,
            "refusing the parent's handles");
    pair.~ConnectedPair();
    ConnectedPair().RoundTrip();
  });
  EXPECT_EQ(child.Wait(), 0);
  ASSERT_EQ(pair.client.Post(IBV_WR_RDMA_WRITE, 8, 5), 0);
  EXPECT_THAT(Collect(pair.client.send_cq, 1), ElementsAre(Completed(5)));
}

TEST_F(Processes, AForkedChildCanQueryItsParentsDeviceAndAllocateMemoryOnIt) {
  const ConnectedPair pair;
  ibv_context* const context = pair.server.context.get();
  ibv_device_attr expected{};
  ASSERT_EQ(ibv_query_device(context, &expected), 0);
  const auto use_the_context = [&] {
    ibv_device_attr device{};
    ibv_port_attr port{};
    Require(ibv_query_device(context, &device) == 0 && device.node_guid == expected.node_guid &&
                ibv_query_port(context, 1, &port) == 0 && port.state == IBV_PORT_ACTIVE,
            "querying");
    ibv_alloc_dm_attr attributes = {.length = 64, .log_align_req = 0, .comp_mask = 0};
    ibv_dm* const memory = ibv_alloc_dm(context, &attributes);
    Require(memory != nullptr && ibv_free_dm(memory) == 0, "allocating");
  };
  ChildProcess child([&](ChildProcess&) {
    setenv("FAUXNIC_HOST", "0", 1);
    use_the_context();
    Require(ChildProcess([&](ChildProcess&) { use_the_context(); }).Wait() == 0, "a grandchild");
    use_the_context();
  });
  EXPECT_EQ(child.Wait(), 0);
}

TEST_F(Processes, TheOneAfterTheLimitOf256IsRefused) {
  const auto open = [](ChildProcess& parent) {
    parent.Exchange(Refusal(OpenDevice(0)));
    pause();
  };
  std::deque<ChildProcess> children;
  for (int i = 0; i < 256; ++i) ASSERT_EQ(children.emplace_back(open).Exchange(0), 0) << i;
  EXPECT_EQ(ChildProcess(open).Exchange(0), ENOMEM);
  children.pop_back();
  EXPECT_TRUE(Eventually([&] { return ChildProcess(open).Exchange(0) == 0; }));
}

}  // namespace
}  // namespace fauxnic::test
