// A correct program of the kind that a sanitizer or valgrind could wrongly accuse. One thread posts
// sends, writes and reads. Others sleep on completion events, compare bytes that only the NIC has
// written, and free each request's record. With an argument it also reads memory that it has freed.
// usage: fauxnic run --hosts 2 -- threaded_transfers [blunder]

#include <array>
#include <atomic>
#include <cstring>
#include <future>
#include <iostream>
#include <memory>
#include <thread>

#include "tests/support/verbs_peer.h"

namespace fauxnic::test {
namespace {

constexpr std::array kOpcodes = {IBV_WR_SEND, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_READ};
constexpr uint32_t kRounds = 40;
constexpr uint32_t kTransfers = kRounds * kOpcodes.size();
constexpr uint32_t kDepth = 8;
constexpr uint32_t kSize = 3000;

// Its address is the request's wr_id.
struct Job {
  const uint8_t* landed;  // Null if nothing is to arrive.
  const uint8_t* source;
};

uint64_t NewJob(const uint8_t* landed = nullptr, const uint8_t* source = nullptr) {
  return reinterpret_cast<uint64_t>(new Job{landed, source});
}

// One peer, with memory that the program never writes and a thread that takes its completions.
class End {
 public:
  End(const Peer& peer, ibv_cq* cq, uint32_t completions)
      : peer_(peer),
        cq_(cq),
        reaper_(std::async(std::launch::async, &End::Reap, this, completions)) {}

  const uint8_t* Slot(size_t transfer) const { return &(*memory_)[transfer * kSize]; }
  ibv_sge SegmentOf(size_t transfer) const {
    return {reinterpret_cast<uint64_t>(Slot(transfer)), kSize, region_->lkey};
  }
  uint32_t remote_key() const { return region_->rkey; }

  // Relaxed, so that only the NIC orders a post before its completion.
  void AwaitRoom() {
    while (posted_ - reaped_.load(std::memory_order_relaxed) == kDepth) {
      Require(reaper_.wait_for(1ms) == std::future_status::timeout, "taking completions");
    }
    ++posted_;
  }
  void Finish() { reaper_.get(); }

 private:
  using Memory = std::array<uint8_t, size_t{kTransfers} * kSize>;

  void Reap(uint32_t completions) {
    while (true) {
      Require(ibv_req_notify_cq(cq_, 0) == 0, "arming");
      for (ibv_wc wc{}; ibv_poll_cq(cq_, 1, &wc) == 1;) {
        Check(wc);
        if (reaped_.fetch_add(1, std::memory_order_relaxed) + 1 == completions) return;
      }
      ibv_cq* cq = nullptr;
      void* context = nullptr;
      Require(ibv_get_cq_event(peer_.channel.get(), &cq, &context) == 0, "ibv_get_cq_event");
      ibv_ack_cq_events(cq, 1);
    }
  }

  static void Check(const ibv_wc& wc) {
    const std::unique_ptr<Job> job(reinterpret_cast<Job*>(wc.wr_id));
    Require(wc.status == IBV_WC_SUCCESS, "a request");
    Require(job->landed == nullptr || std::memcmp(job->landed, job->source, kSize) == 0,
            "comparing the bytes");
  }

  const Peer& peer_;
  ibv_cq* cq_;
  std::unique_ptr<Memory> memory_ = std::make_unique_for_overwrite<Memory>();
  Owned<ibv_mr> region_ =
      Own(ibv_reg_mr(peer_.pd.get(), memory_.get(), sizeof(Memory), kAllAccess));
  uint32_t posted_ = 0;
  std::atomic<uint32_t> reaped_ = 0;
  std::future<void> reaper_;
};

void Transfer() {
  const ConnectedPair pair({.capacities = {kDepth, kDepth, 1, 1, 0}, .cq_depth = kDepth});
  const auto& [client, server] = pair;
  End sender(client, client.send_cq.get(), kTransfers);
  End receiver(server, server.receive_cq.get(), kTransfers - kRounds);
  for (uint32_t i = 0; i < kTransfers; ++i) {
    ibv_send_wr request = client.Request(kOpcodes[i % kOpcodes.size()]);
    const bool read = request.opcode == IBV_WR_RDMA_READ;
    if (read) {
      request.wr.rdma.remote_addr += i;
    } else {
      request.wr.rdma = {receiver.SegmentOf(i).addr, receiver.remote_key()};
      receiver.AwaitRoom();
      const uint64_t job = NewJob(receiver.Slot(i), &client.buffer[i]);
      Require(server.PostReceive({receiver.SegmentOf(i)}, job) == 0, "ibv_post_recv");
    }
    sender.AwaitRoom();
    request.wr_id = read ? NewJob(sender.Slot(i), &server.buffer[i]) : NewJob();
    Require(client.Post(request, {read ? sender.SegmentOf(i) : client.At(i, kSize)}) == 0,
            "ibv_post_send");
  }
  sender.Finish();
  receiver.Finish();
}

void ReadFreedMemory() {
  const Job* const volatile job = new Job{};
  delete job;
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDelete): the tool must object.
  std::cout << static_cast<const void*>(job->landed) << '\n';
}

}  // namespace
}  // namespace fauxnic::test

int main(int argc, char** /*argv*/) try {
  fauxnic::test::Transfer();
  std::cout << fauxnic::test::kTransfers << " transfers were right\n";
  if (argc > 1) fauxnic::test::ReadFreedMemory();
  return 0;
} catch (const std::exception& error) {
  std::cerr << "threaded_transfers: " << error.what() << '\n';
  return 1;
}
