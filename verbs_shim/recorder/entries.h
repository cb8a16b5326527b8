#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <variant>

#include <infiniband/verbs.h>

// What a recorded thread writes to its ring. Each entry is a Head, one of the structures below, and
// then whatever that says follows. They stay close to verbs: making sense of them is the
// collector's job. Where verbs has no word for something of a jetty's, they have the trace's.
namespace fauxnic::recorder {

inline constexpr uint32_t kProtocolVersion = 2;
inline constexpr const char* kSocketVariable = "FAUXNIC_RECORDER";
inline constexpr const char* kPayloadsVariable = "FAUXNIC_RECORDER_PAYLOADS";

inline constexpr uint32_t kMaxSegments = 256;
inline constexpr uint32_t kMaxPayload = 64 << 10;
inline constexpr uint32_t kMaxGids = 1024;

// Where a verbs object is in its process, or 0.
using Address = uint64_t;
inline Address AddressOf(const void* object) { return reinterpret_cast<Address>(object); }

struct Head {
  uint32_t size;  // Of the whole entry: a multiple of this structure's.
  uint8_t kind;
  uint8_t more;  // The same call posted another after it.
  uint16_t error;
  int64_t time_ns;  // On CLOCK_MONOTONIC.
};
static_assert(sizeof(Head) == 16);

namespace entry {

// Fills the end of the ring, so that no entry wraps around.
struct Padding {};

// Its GIDs follow.
struct Open {
  Address context;
  std::array<char, 64> device;
  std::array<char, 64> program;
  uint32_t gid_count;
  uint16_t lid;
};

struct Destroy {
  Address object;
};

struct AllocPd {
  Address pd, context, protecting;
};

struct OpenXrcd {
  Address xrcd, context;
  uint64_t inode;
};

struct RegMr {
  Address mr, pd;
  uint64_t address, length, iova;
  uint32_t access, lkey, rkey, on_device, has_token, token;
};

struct ReregMr {
  RegMr asked;
  uint32_t flags;
};

struct AllocMw {
  Address mw, pd;
  uint32_t type, rkey;
};

struct CreateCq {
  Address cq, context;
  uint32_t cqe;
};

struct ResizeCq {
  Address cq;
  uint32_t cqe;
};

struct CreateSrq {
  Address srq, pd, xrcd, cq;
  uint32_t max_wr, max_sge, srqn;
};

struct ModifySrq {
  Address srq;
  ibv_srq_attr attributes;
  uint32_t mask;
};

// A size of 0 is no limit.
struct JettyTraits {
  uint64_t max_msg_sz, max_rdma_size;
  uint32_t traits, priority;
};

struct CreateQp {
  Address qp, pd, xrcd, send_cq, recv_cq, srq;
  ibv_qp_cap capacities;
  uint32_t type, qpn, sq_sig_all;
  JettyTraits jetty;
};

struct OpenQp {
  Address qp, xrcd;
  uint32_t qpn;
};

struct CreateAh {
  Address ah, pd;
  ibv_ah_attr attributes;
};

struct ModifyQp {
  Address qp;
  ibv_qp_attr attributes;
  uint32_t mask, max_burst_sz;
};

struct Multicast {
  Address qp;
  ibv_gid group;
  uint32_t attaches;
};

// Its segments follow, and then its payload.
struct PostSend {
  Address qp, ah;
  uint64_t wr_id, remote_address, compare_add, swap, immediate;
  uint32_t opcode, flags, rkey, remote_qpn, remote_qkey, remote_srqn, mw_access;
  uint32_t segment_count, payload_size;
};

// Its segments follow.
struct PostRecv {
  Address queue;
  uint64_t wr_id;
  uint32_t segment_count, shared;
};

struct Completion {
  Address cq;
  uint64_t wr_id, immediate;
  int64_t waited_ns;
  uint32_t status, opcode, flags, byte_len, qpn, src_qp, vendor_err;
  uint32_t tells_only_side;  // As URMA does, of a send and of a failure too.
};

struct ArmCq {
  Address cq;
  uint32_t solicited_only;
};

struct CqEvent {
  Address cq;
};

struct AsyncEvent {
  Address object;
  uint32_t event;
};

struct CmEvent {
  Address qp;
  uint32_t event;
  int32_t status;
};

// From a fabric. The fields of a trace's ModelEvent follow.
struct Model {
  uint32_t host, qpn;
};

template <typename... Entries>
struct List {
  template <typename Entry>
  static constexpr uint8_t kKindOf =
      std::variant<std::type_identity<Entries>...>(std::type_identity<Entry>()).index();

  // Calls `visit` with the std::type_identity of a kind. Returns false if there is none such.
  static bool Visit(uint8_t kind, auto visit) {
    return ((kind == kKindOf<Entries> && visit(std::type_identity<Entries>())) || ...);
  }
};

using All = List<PostSend, Completion, PostRecv, Model, ArmCq, CqEvent, AsyncEvent, CmEvent, Open,
                 Destroy, AllocPd, OpenXrcd, RegMr, ReregMr, AllocMw, CreateCq, ResizeCq, CreateSrq,
                 ModifySrq, CreateQp, OpenQp, CreateAh, ModifyQp, Multicast, Padding>;

}  // namespace entry
}  // namespace fauxnic::recorder
