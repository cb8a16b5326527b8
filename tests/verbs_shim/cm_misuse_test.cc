// Wrong calls, interrupted ones, and garbage.

#include <fcntl.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <fstream>
#include <future>
#include <string>
#include <thread>
#include <utility>

#include "tests/support/cm_fixture.h"

namespace fauxnic::test {
namespace {

TEST_F(RdmaCm, MistakesGiveLinuxsErrors) {
  const CmChannel events;
  const Id id = events.NewId();
  EXPECT_THROW(events.NewId(static_cast<rdma_port_space>(1)), std::runtime_error);
  EXPECT_EQ(Bind(id, "127.0.0.2", 0), EADDRNOTAVAIL);
  EXPECT_EQ(SetOption(id, RDMA_OPTION_ID_TOS, 1), EINVAL);
  EXPECT_EQ(SetOption(id, 99, 1), ENOSYS);
  EXPECT_EQ(SetOption(events.NewId(RDMA_PS_UDP), RDMA_OPTION_ID_ACK_TIMEOUT, uint8_t{1}), EINVAL);
  ASSERT_EQ(Bind(id, kHere, 0), 0);
  EXPECT_EQ(rdma_get_peer_addr(id.get())->sa_family, AF_INET);
  EXPECT_EQ(Bind(id, kHere, 0), EINVAL);
  EXPECT_EQ(ErrnoOf(rdma_resolve_addr(id.get(), nullptr, Address("::1", 1).get(), 1)), EINVAL);
  EXPECT_EQ(ErrnoOf(rdma_resolve_route(id.get(), 1)), EINVAL);
  EXPECT_EQ(Connect(id), EINVAL);
  rdma_conn_param parameters{};
  EXPECT_EQ(ErrnoOf(rdma_accept(id.get(), &parameters)), EINVAL);
  EXPECT_EQ(ErrnoOf(rdma_reject(id.get(), nullptr, 0)), EINVAL);
  EXPECT_EQ(ErrnoOf(rdma_disconnect(id.get())), EINVAL);
  ASSERT_EQ(rdma_listen(id.get(), 0), 0);
  EXPECT_EQ(ErrnoOf(rdma_listen(id.get(), 0)), EINVAL);
  EXPECT_FALSE(events.has_event());
}

TEST_F(RdmaCm, AResolvedIdRefusesAnotherAddressAndNoTimeForItsRoute) {
  const CmChannel events;
  const Id id = events.NewId();
  ASSERT_EQ(rdma_resolve_addr(id.get(), nullptr, Address(kHere, 1).get(), 0), 0);
  events.Next(RDMA_CM_EVENT_ADDR_RESOLVED);
  EXPECT_EQ(ErrnoOf(rdma_resolve_addr(id.get(), nullptr, Address("192.0.2.9", 1).get(), 1)),
            EINVAL);
  EXPECT_EQ(ErrnoOf(rdma_resolve_route(id.get(), 0)), EINVAL);
  EXPECT_EQ(ErrnoOf(rdma_listen(id.get(), 0)), EINVAL);
  EXPECT_EQ(rdma_resolve_route(id.get(), 1), 0);
}

TEST_F(RdmaCm, WaitingForAnEventCanBeAvoidedInterruptedOrCancelled) {
  const CmChannel events;
  const auto wait = [](void* channel) -> void* {
    rdma_cm_event* event = nullptr;
    const intptr_t error =
        ErrnoOf(rdma_get_cm_event(static_cast<rdma_event_channel*>(channel), &event));
    return reinterpret_cast<void*>(error);
  };
  pthread_t waiter{};
  void* result = nullptr;
  ASSERT_EQ(pthread_create(&waiter, nullptr, wait, events.get()), 0);
  pthread_cancel(waiter);
  pthread_join(waiter, &result);
  EXPECT_EQ(result, PTHREAD_CANCELED);

  struct sigaction interrupt{};
  interrupt.sa_handler = [](int /*signal*/) {};
  sigaction(SIGUSR1, &interrupt, nullptr);
  ASSERT_EQ(pthread_create(&waiter, nullptr, wait, events.get()), 0);
  while (pthread_tryjoin_np(waiter, &result) != 0) {
    pthread_kill(waiter, SIGUSR1);
    std::this_thread::yield();
  }
  EXPECT_EQ(reinterpret_cast<intptr_t>(result), EINTR);

  fcntl(events.get()->fd, F_SETFL, O_NONBLOCK);
  EXPECT_EQ(reinterpret_cast<intptr_t>(wait(events.get())), EAGAIN);
}

TEST_F(RdmaCm, AWaitOutlastsTheDescriptorThatItBeganWith) {
  const CmChannel events;
  const Id id = events.NewId();
  std::atomic<pid_t> waiter = 0;
  std::future<int> error = std::async(std::launch::async, [&] {
    waiter = gettid();
    rdma_cm_event* event = nullptr;
    const int result = rdma_get_cm_event(events.get(), &event);
    return ErrnoOf(result == 0 ? rdma_ack_cm_event(event) : result);
  });
  for (int call = -1; call != SYS_tee; std::this_thread::yield()) {
    std::ifstream("/proc/self/task/" + std::to_string(waiter) + "/syscall") >> call;
  }
  close(std::exchange(events.get()->fd, dup(events.get()->fd)));
  ASSERT_EQ(rdma_resolve_addr(id.get(), nullptr, Address(kHere, 1).get(), 0), 0);
  EXPECT_EQ(error.get(), 0);
}

// The words are small, so that they often name an ID, a family or a state.
TEST_F(RdmaCm, GarbageCommandsHarmNobodyElse) {
  CmPair pair;
  pair.Establish();
  const int fd = open("/dev/infiniband/rdma_cm", O_RDWR | O_NONBLOCK | O_CLOEXEC);
  std::array<uint32_t, 128> response{};
  int accepted = 0;
  uint32_t handle = 0;
  for (uint64_t seed = 0; seed < 3000; ++seed) {
    const std::vector<uint8_t> dice = Pattern(82, seed);
    const std::array<uint32_t, 8> choices = {0, 0, 1, AF_INET, handle, handle, handle, UINT32_MAX};
    std::array<uint32_t, 82> words{};
    for (size_t i = 0; i < words.size(); ++i) words[i] = choices[dice[i] % choices.size()];
    const bool creating = (words[0] = dice[0] % 25) == 0;
    words[1] = sizeof(response) << 16 | (sizeof(words) - 8);
    // A pointer is the program's own affair, and these commands have one.
    const auto pointer = reinterpret_cast<uint64_t>(response.data());
    constexpr uint32_t kPointerFirst = 1 << 1 | 1 << 5 | 1 << 11 | 1 << 12 | 1 << 14 | 7 << 16;
    if (creating || (kPointerFirst >> words[0] & 1) != 0) {
      std::memcpy(&words[creating ? 4 : 2], &pointer, sizeof(pointer));
    }
    if (creating) words[6] = dice[1] % 2 == 0 ? RDMA_PS_TCP : RDMA_PS_UDP;
    if (words[0] == 18) words[5] = fd;  // Or it might migrate the pair's IDs, as is its right.
    if (write(fd, words.data(), sizeof(words)) < 0) continue;
    ++accepted;
    if (creating) handle = response[0];
  }
  close(fd);
  EXPECT_GT(accepted, 200);
  EXPECT_EQ(Carry(pair.client, pair.server, "unharmed"), "unharmed");
  pair.Disconnect();
}

}  // namespace
}  // namespace fauxnic::test
