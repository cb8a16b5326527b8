#pragma once

#include <urma_api.h>

#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include <fauxnic/testing.h>

void PrintTo(const urma_cr_t& record, std::ostream* out);

namespace fauxnic::test::urma {

using testing::Bytes;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::Holds;
using testing::HoldsAt;
using testing::Pattern;
using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

// It expects each deletion to succeed.
struct Deleter {
  void operator()(urma_context_t* context) const;
  void operator()(urma_jfce_t* jfce) const;
  void operator()(urma_jfc_t* jfc) const;
  void operator()(urma_jfs_t* jfs) const;
  void operator()(urma_jfr_t* jfr) const;
  void operator()(urma_jetty_t* jetty) const;
  void operator()(urma_target_jetty_t* target) const;
  void operator()(urma_target_seg_t* segment) const;
};

template <typename T>
using Owned = std::unique_ptr<T, Deleter>;

template <typename T>
Owned<T> Made(T* object) {
  if (object == nullptr)
    throw std::system_error(errno, std::generic_category(), "making an object");
  return Owned<T>(object);
}

// The errno of a call that should make nothing, or 0 if it does.
template <typename T>
int ErrorOf(T* object) {
  return Owned<T>(object) ? 0 : errno;
}

inline constexpr uint32_t kToken = 0xfeedbead;
inline constexpr uint32_t kEveryAccess = URMA_ACCESS_READ | URMA_ACCESS_WRITE | URMA_ACCESS_ATOMIC;
inline constexpr uint32_t kMemorySize = 1 << 20;

struct SideOptions {
  urma_transport_mode_t mode = URMA_TM_RM;
  urma_order_type_t order_type = URMA_DEF_ORDER;
  uint32_t depth = 16;
  uint8_t rnr_retry = URMA_TYPICAL_RNR_RETRY;
  uint8_t err_timeout = URMA_TYPICAL_ERR_TIMEOUT;
  bool error_suspend = false;
  bool outorder_comp = false;
};

// A work request that owns its SGEs. It is signalled, and its user_ctx is its number from 1.
struct Request : urma_jfs_wr_t {
  Request& Silent();
  Request& Placed(urma_place_order_t order);

  urma_sge_t local{};
  urma_sge_t remote{};
};

// One host's context, with a jetty, its JFR and its one JFC, and registered memory. All have
// tokens.
class Side {
 public:
  Side(const testing::Host& host, const SideOptions& chosen);

  // Imports the other's jetty and segment, and in RC binds.
  void Meet(const Side& other);
  Owned<urma_target_jetty_t> Import(urma_jetty_t* remote, uint32_t token = kToken) const;
  Owned<urma_target_jetty_t> Import(urma_jfr_t* remote) const;
  Owned<urma_target_seg_t> Import(urma_seg_t remote, uint32_t token = kToken) const;

  // As the side's own objects were made.
  urma_jfs_cfg_t JfsConfig() const;
  urma_jfr_cfg_t JfrConfig() const;
  urma_jetty_cfg_t JettyConfig() const;
  urma_seg_cfg_t SegmentConfig(uint32_t access = kEveryAccess) const;

  urma_sge_t At(uint64_t offset, uint32_t length) const;
  void Fill(const Bytes& bytes, size_t offset = 0);

  // On the same bytes of this side's memory and the peer's. It lasts as long as the side.
  Request& Make(urma_opcode_t opcode, uint32_t length, uint64_t offset = 0);
  urma_status_t TryPost(urma_jfs_wr_t& chain) const;
  // As one chain.
  void Post(const std::vector<urma_jfs_wr_t*>& chain) const;
  // Posts it, and waits for a record.
  urma_cr_t Do(urma_jfs_wr_t& request) const;
  void Receive(uint32_t length, uint64_t offset = 0, uint64_t id = 0) const;

  std::optional<urma_cr_t> Poll() const;
  urma_cr_t Next() const;
  std::vector<urma_cr_t> Next(size_t count) const;
  urma_status_t MoveTo(urma_jetty_state_t next) const;
  urma_jetty_state_t state() const;
  urma_async_event_t NextEvent() const;

  SideOptions options;
  Owned<urma_context_t> context;
  Owned<urma_jfce_t> jfce;
  Owned<urma_jfc_t> jfc;
  Bytes memory = Bytes(kMemorySize);
  Owned<urma_target_seg_t> segment;
  Owned<urma_target_jetty_t> peer;
  Owned<urma_target_seg_t> peer_segment;
  Owned<urma_jfr_t> jfr;
  Owned<urma_jetty_t> jetty;

 private:
  std::deque<Request> requests_;
};

bool IsReadable(int fd);

MATCHER_P2(IsRecord, id, status, "") {
  return arg.user_ctx == static_cast<uint64_t>(id) && arg.status == status;
}
MATCHER_P(Has, status, "") { return arg.status == status; }
inline auto Done(uint64_t id) { return IsRecord(id, URMA_CR_SUCCESS); }

// Three hosts with the profile `ub`, on the virtual clock unless TEST_CLOCK is `real`.
class UrmaTest : public testing::FabricTest {
 protected:
  static testing::FabricOptions With(std::vector<std::string> arguments = {});

  explicit UrmaTest(const testing::FabricOptions& options = With());
  ~UrmaTest() override { urma_uninit(); }

  // Gives two sides, on hosts 0 and 1, that have met.
  std::pair<Side, Side> Pair(const SideOptions& options = {});
};

// A client and a server, in RM.
class UrmaPairTest : public UrmaTest {
 protected:
  std::pair<Side, Side> sides_ = Pair();
  Side& client_ = sides_.first;
  Side& server_ = sides_.second;
};

urma_device_t* TheDevice();

}  // namespace fauxnic::test::urma
