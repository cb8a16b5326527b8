#pragma once

#include <cstdint>
#include <optional>
#include <ostream>
#include <vector>

#include <infiniband/efadv.h>

#include "nic_model/abi/efa.h"
#include "tests/support/verbs_fixture.h"

// EFA's queue pairs through the stock libefa, wrapped for tests. A helper that can't do its job
// throws.
namespace fauxnic::test::efa {

using abi::efa::Status;
using Bytes = std::vector<uint8_t>;

struct Options {
  int host = 0;
  ibv_qp_type type = IBV_QPT_DRIVER;
  uint32_t depth = 64;
  uint32_t cq_depth = 256;
  uint8_t rnr_retry = 7;
  size_t memory = 1 << 16;
  int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
  decltype(&efadv_create_cq) create_cq = efadv_create_cq;
  decltype(&efadv_create_qp_ex) create_qp = efadv_create_qp_ex;
};

struct Outcome : ibv_wc {
  Status code() const { return static_cast<Status>(vendor_err); }

  std::optional<ibv_gid> source;
};
void PrintTo(const Outcome& outcome, std::ostream* out);

inline auto Ended(uint64_t id, Status code = Status::kOk) {
  return ::testing::AllOf(::testing::Field(&ibv_wc::wr_id, id),
                          ::testing::Property(&Outcome::code, code));
}

struct Target {
  ibv_ah* ah;
  uint32_t qp;
  uint32_t queue_key = kQueueKey;
};

// A context with one queue pair, in RTS, whose memory starts as its host's pattern.
struct Endpoint {
  explicit Endpoint(const Options& chosen);

  void Start() const;
  int MoveTo(ibv_qp_state state) const;
  ibv_qp_state state() const;
  ibv_gid gid() const;
  uint64_t address(size_t offset = 0) const;
  ibv_sge Segment(size_t offset, uint32_t length) const;
  Bytes Slice(size_t offset, size_t length) const;

  // Each makes an address handle, which lasts as long as this does.
  ibv_ah* AddressOf(const ibv_gid& other);
  Target Meet(const Endpoint& other) { return {AddressOf(other.gid()), other.qp->qp_num}; }

  // These return what the post does.
  int Send(uint64_t id, const Target& target, const std::vector<ibv_sge>& data) const;
  int Read(uint64_t id, const Target& target, const ibv_sge& into, uint32_t key,
           uint64_t from) const;
  int Receive(uint64_t id, std::vector<ibv_sge> buffers) const;
  ibv_qp_ex* Begin(uint64_t id) const;
  int Finish(const Target& target) const;

  std::optional<Outcome> Poll() const;
  Outcome Next() const;

  Options options;
  Bytes memory;
  Owned<ibv_context> context;
  Owned<ibv_pd> pd;
  Owned<ibv_mr> mr;
  Owned<ibv_comp_channel> channel;
  Owned<ibv_cq> cq;
  std::vector<Owned<ibv_ah>> addresses;
  Owned<ibv_qp> qp;
};

class EfaTest : public VerbsTest {
 protected:
  explicit EfaTest(Settings settings = {});
};

// With two SRD endpoints that know each other.
class EfaPairTest : public EfaTest {
 protected:
  explicit EfaPairTest(const Settings& settings = {}) : EfaTest(settings) {}

  // Checks that the client can still send, and the server receive.
  void ExpectStillWorking();

  Endpoint client{{.host = 0}};
  Endpoint server{{.host = 1}};
  Target to_server = client.Meet(server);
  Target to_client = server.Meet(client);
};

}  // namespace fauxnic::test::efa
