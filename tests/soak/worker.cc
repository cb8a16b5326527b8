#include "tests/soak/worker.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/support/verbs_peer.h"

namespace fauxnic::test {
namespace {

constexpr uint32_t kDepth = 8;
constexpr uint32_t kSlotSize = 16 << 10;
constexpr std::chrono::seconds kLongestSilence(100);

// The buffer, in slots. A write lands before it takes its receive, so those have twice as many.
constexpr size_t kSource = 0;  // Two, which never change.
constexpr size_t kFetches = kSource + 2;
constexpr size_t kArrivals = kFetches + kDepth;
constexpr size_t kCounter = kArrivals + (2 * size_t{kDepth});
constexpr size_t kSlots = kCounter + 1;

constexpr size_t FetchOffset(uint64_t request) {
  return (kFetches + (request % kDepth)) * kSlotSize;
}
constexpr size_t ArrivalOffset(uint64_t message) {
  return (kArrivals + (message % (2 * uint64_t{kDepth}))) * kSlotSize;
}

void Expect(bool condition, const char* complaint) {
  if (!condition) throw std::runtime_error(complaint);
}

struct Operation {
  bool is_message() const { return opcode == IBV_WR_SEND || opcode == IBV_WR_RDMA_WRITE_WITH_IMM; }

  ibv_wr_opcode opcode;
  uint32_t offset;  // In the source.
  uint32_t length;
};

// What a worker does follows from its seed, so its partner knows what to expect.
class Plan {
 public:
  explicit Plan(uint64_t seed) : random_(seed) {}

  Operation Next() {
    constexpr std::array kOpcodes = {IBV_WR_SEND, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_READ,
                                     IBV_WR_ATOMIC_FETCH_AND_ADD};
    const ibv_wr_opcode opcode = kOpcodes[random_() % kOpcodes.size()];
    const auto offset = static_cast<uint32_t>(random_() % kSlotSize);
    const uint32_t longest = kSlotSize >> (random_() % 12);
    const auto length = static_cast<uint32_t>(1 + (random_() % longest));
    return {opcode, offset, opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ? 8 : length};
  }

  Operation NextMessage() {
    Operation operation = Next();
    while (!operation.is_message()) operation = Next();
    return operation;
  }

 private:
  std::mt19937_64 random_;
};

struct Introduction {
  Card card;
  uint64_t seed;
};

std::vector<uint8_t> SourceOf(uint64_t seed) { return Pattern(2 * size_t{kSlotSize}, seed); }

class Worker {
 public:
  Worker(Peer& peer, uint64_t seed, uint64_t partners_seed, SoakTotals& totals)
      : peer_(peer),
        totals_(totals),
        plan_(seed),
        partners_plan_(partners_seed),
        partners_source_(SourceOf(partners_seed)) {}

  void Run() {
    while (!broken_ || sends_done_ < sends_posted_ || receives_done_ < receives_posted_) {
      while (!broken_ && receives_posted_ - receives_done_ < kDepth) PostReceive();
      while (!broken_ && sends_posted_ - sends_done_ < kDepth) PostSend();
      if (!Poll()) Await();
    }
    Expect(Peer::Drain(peer_.send_cq.get()).empty() && Peer::Drain(peer_.receive_cq.get()).empty(),
           "a completion came after the last request's");
    ++totals_.broken_connections;
  }

 private:
  void PostReceive() {
    const uint64_t id = receives_posted_++;
    Require(peer_.PostReceive({peer_.At(ArrivalOffset(id), kSlotSize)}, id) == 0, "ibv_post_recv");
  }

  void PostSend() {
    const uint64_t id = sends_posted_++;
    const Operation operation = outstanding_[id % kDepth] = plan_.Next();
    const Card& partner = peer_.remote;
    ibv_send_wr request = peer_.Request(operation.opcode, id);
    if (operation.is_message()) {
      request.wr.rdma.remote_addr = partner.address + ArrivalOffset(messages_posted_++);
    } else if (operation.opcode == IBV_WR_RDMA_READ) {
      request.wr.rdma.remote_addr = partner.address + operation.offset;
    } else {
      request.wr.atomic = {.remote_addr = partner.address + (kCounter * kSlotSize),
                           .compare_add = 1,
                           .swap = 0,
                           .rkey = partner.key};
    }
    const size_t local = operation.is_message() ? operation.offset : FetchOffset(id);
    Require(peer_.Post(request, {peer_.At(local, operation.length)}) == 0, "ibv_post_send");
  }

  bool Poll() {
    const uint64_t before = sends_done_ + receives_done_;
    ibv_wc wc{};
    while (ibv_poll_cq(peer_.send_cq.get(), 1, &wc) == 1) {
      if (Account(wc, sends_done_, sends_posted_)) CheckSend(wc.wr_id);
    }
    while (ibv_poll_cq(peer_.receive_cq.get(), 1, &wc) == 1) {
      if (Account(wc, receives_done_, receives_posted_)) CheckArrival(wc);
    }
    return sends_done_ + receives_done_ > before;
  }

  void Await() {
    for (ibv_cq* const cq : {peer_.send_cq.get(), peer_.receive_cq.get()}) ibv_req_notify_cq(cq, 0);
    if (Poll()) return;
    Expect(Readable(peer_.channel->fd, kLongestSilence), "a request has hung");
    ibv_cq* cq = nullptr;
    void* context = nullptr;
    Require(ibv_get_cq_event(peer_.channel.get(), &cq, &context) == 0, "ibv_get_cq_event");
    ibv_ack_cq_events(cq, 1);
  }

  // Returns whether it has succeeded.
  bool Account(const ibv_wc& wc, uint64_t& done, uint64_t posted) {
    Expect(done < posted && wc.wr_id == done, "a completion is lost, doubled or out of order");
    ++done;
    if (wc.status == IBV_WC_SUCCESS) return true;
    // A target that dies in the middle of a request can't reach its memory.
    const bool explained = wc.status == IBV_WC_WR_FLUSH_ERR || wc.status == IBV_WC_RETRY_EXC_ERR ||
                           wc.status == IBV_WC_REM_OP_ERR;
    Expect(explained, ibv_wc_status_str(wc.status));
    ++totals_.failed_or_flushed;
    broken_ = true;
    return false;
  }

  void CheckSend(uint64_t id) {
    ++totals_.requests;
    const Operation& operation = outstanding_[id % kDepth];
    if (operation.opcode == IBV_WR_RDMA_READ) CheckAndClear(FetchOffset(id), operation);
    if (operation.opcode != IBV_WR_ATOMIC_FETCH_AND_ADD) return;
    Expect(peer_.Word(FetchOffset(id)) == atomics_done_++, "an atomic was not done exactly once");
  }

  void CheckArrival(const ibv_wc& wc) {
    const Operation operation = partners_plan_.NextMessage();
    Expect((wc.opcode == IBV_WC_RECV) == (operation.opcode == IBV_WR_SEND) &&
               wc.byte_len == operation.length,
           "a message is not the one that was due");
    CheckAndClear(ArrivalOffset(wc.wr_id), operation);
  }

  void CheckAndClear(size_t offset, const Operation& operation) {
    uint8_t* const bytes = &peer_.buffer[offset];
    Expect(std::memcmp(bytes, &partners_source_[operation.offset], operation.length) == 0,
           "a byte is wrong");
    std::memset(bytes, 0, operation.length);
    totals_.checked_bytes += operation.length;
  }

  Peer& peer_;
  SoakTotals& totals_;
  Plan plan_;
  Plan partners_plan_;
  std::vector<uint8_t> partners_source_;
  std::array<Operation, kDepth> outstanding_{};
  uint64_t sends_posted_ = 0;
  uint64_t sends_done_ = 0;
  uint64_t receives_posted_ = 0;
  uint64_t receives_done_ = 0;
  uint64_t messages_posted_ = 0;
  uint64_t atomics_done_ = 0;
  bool broken_ = false;
};

// Returns false if the partner has been killed.
bool Exchange(int partner, Introduction& introduction) {
  return send(partner, &introduction, sizeof(introduction), MSG_NOSIGNAL) > 0 &&
         recv(partner, &introduction, sizeof(introduction), 0) > 0;
}

}  // namespace

void WorkUntilBroken(int host, uint64_t seed, int partner, SoakTotals& totals) {
  Peer peer(host, {.buffer_size = kSlots * kSlotSize});
  std::ranges::fill(peer.buffer, 0);
  std::ranges::copy(SourceOf(seed), peer.buffer.begin());
  Introduction theirs = {.card = peer.card(), .seed = seed};
  if (!Exchange(partner, theirs)) return;
  peer.Connect(theirs.card);
  // Nothing is sent before both are ready, or a fault could break a QP that is still connecting.
  if (Introduction ready{}; !Exchange(partner, ready)) return;
  Worker(peer, seed, theirs.seed, totals).Run();
}

}  // namespace fauxnic::test
