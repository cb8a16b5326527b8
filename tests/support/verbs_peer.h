#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <infiniband/verbs.h>

// Plain verbs, wrapped for tests. A helper that can't do its job throws.
namespace fauxnic::test {

inline constexpr size_t kPageSize = 4096;

using std::chrono_literals::operator""ms;

inline constexpr int kAllAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                                  IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
inline constexpr uint32_t kQueueKey = 0x11111111;
inline constexpr uint32_t kGrhSize = 40;

void Require(bool condition, const std::string& what);

struct DestroyVerbsObject {
  void operator()(ibv_context* context) const { ibv_close_device(context); }
  void operator()(ibv_pd* pd) const { ibv_dealloc_pd(pd); }
  void operator()(ibv_mr* mr) const { ibv_dereg_mr(mr); }
  void operator()(ibv_mw* mw) const { ibv_dealloc_mw(mw); }
  void operator()(ibv_dm* dm) const { ibv_free_dm(dm); }
  void operator()(ibv_td* td) const { ibv_dealloc_td(td); }
  void operator()(ibv_xrcd* xrcd) const { ibv_close_xrcd(xrcd); }
  void operator()(ibv_ah* ah) const { ibv_destroy_ah(ah); }
  void operator()(ibv_comp_channel* channel) const { ibv_destroy_comp_channel(channel); }
  void operator()(ibv_cq* cq) const { ibv_destroy_cq(cq); }
  void operator()(ibv_srq* srq) const { ibv_destroy_srq(srq); }
  void operator()(ibv_qp* qp) const { ibv_destroy_qp(qp); }
};
template <typename T>
using Owned = std::unique_ptr<T, DestroyVerbsObject>;

template <typename T>
Owned<T> Own(T* object) {
  Require(object != nullptr, "creating a verbs object");
  return Owned<T>(object);
}

// Null, with errno, on failure.
ibv_context* OpenDevice(int host);

std::vector<uint8_t> Pattern(size_t size, uint64_t seed);
bool Readable(int fd, std::chrono::milliseconds patience);

// What one end tells the other.
struct Card {
  ibv_gid gid;
  uint32_t qp;
  uint32_t key;
  uint64_t address;
};

struct PeerOptions {
  ibv_qp_type type = IBV_QPT_RC;
  ibv_qp_cap capacities = {.max_send_wr = 64,
                           .max_recv_wr = 64,
                           .max_send_sge = 32,
                           .max_recv_sge = 32,
                           .max_inline_data = 512};
  int cq_depth = 256;
  uint32_t srq_depth = 0;  // For receives from a shared queue.
  size_t buffer_size = 1 << 16;
  uint8_t gid_index = 0;
  ibv_mtu path_mtu = IBV_MTU_1024;
  int remote_access = kAllAccess;
  uint8_t timeout = 10;
  uint8_t rnr_retry = 7;
};

// A context on one host with a queue pair, a CQ for each direction on one channel, and a registered
// buffer that starts as a pattern of its own.
class Peer {
 public:
  explicit Peer(int host, const PeerOptions& chosen = {});

  Owned<ibv_qp> NewQp(ibv_pd* domain = nullptr) const;
  ibv_qp_init_attr_ex QpRecipe() const;
  Card card() const;
  ibv_ah_attr AddressOf(const Card& target) const;

  // The attributes and the least mask for each step from reset to ready-to-send.
  std::pair<ibv_qp_attr, int> StepTo(ibv_qp_state state) const;
  void Connect(const Card& target, ibv_qp_state until = IBV_QPS_RTS);
  int SetState(ibv_qp_state state) const;
  ibv_qp_attr Query() const;
  ibv_qp_state state() const { return Query().qp_state; }

  ibv_sge At(size_t offset, uint32_t length) const;
  std::vector<uint8_t> Bytes(size_t offset, size_t length) const;
  uint64_t& Word(size_t offset) { return *reinterpret_cast<uint64_t*>(&buffer[offset]); }

  // A signalled request for the start of the remote buffer, without local data.
  ibv_send_wr Request(ibv_wr_opcode opcode, uint64_t id = 0) const;
  int Post(ibv_send_wr request, std::vector<ibv_sge> segments) const;
  int Post(ibv_wr_opcode opcode, uint32_t length, uint64_t id = 0) const {
    return Post(Request(opcode, id), {At(0, length)});
  }
  int PostReceive(std::vector<ibv_sge> segments, uint64_t id = 0) const;

  ibv_wc NextSend() const { return Next(send_cq.get()); }
  ibv_wc NextReceive() const { return Next(receive_cq.get()); }
  static ibv_wc Next(ibv_cq* cq);
  // All that comes until the queue has been quiet for a while.
  static std::vector<ibv_wc> Drain(ibv_cq* cq);

  // Acknowledges it too.
  std::optional<ibv_async_event> NextEvent(std::chrono::milliseconds patience = 10'000ms) const;

  PeerOptions options;
  Owned<ibv_context> context;
  Owned<ibv_pd> pd;
  std::vector<uint8_t> buffer;
  Owned<ibv_mr> mr;
  Owned<ibv_comp_channel> channel;
  Owned<ibv_cq> send_cq;
  Owned<ibv_cq> receive_cq;
  Owned<ibv_srq> srq;
  Owned<ibv_qp> qp;
  Card remote{};
  Owned<ibv_ah> ah;
};

// A client on host 0 and a server on host 1, ready to send.
struct ConnectedPair {
  explicit ConnectedPair(const PeerOptions& options = {}) : ConnectedPair(options, options) {}
  ConnectedPair(const PeerOptions& for_client, const PeerOptions& for_server);

  // Returns once the server's NIC has dealt with all that the client posted before.
  void RoundTrip() const;

  Peer client;
  Peer server;
};

}  // namespace fauxnic::test
