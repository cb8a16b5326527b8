#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <absl/container/inlined_vector.h>

#include "core/units.h"
#include "traces/objects.h"
#include "transport/work.h"

// The lines of a trace's data path, described as in objects.h.
namespace fauxnic::trace {

using Segments = absl::InlinedVector<Segment, 1>;
using Payload = std::vector<std::byte>;

inline constexpr size_t kMaxSegments = 256;
inline constexpr size_t kMaxPayloadKept = 64 << 10;

inline uint64_t LengthOf(const Segments& segments) {
  uint64_t length = 0;
  for (const Segment& segment : segments) length += segment.length;
  return length;
}

// One request, whichever API posted it. A bind's range is its one segment.
struct PostSend {
  static constexpr std::string_view kOp = "post_send";
  static void Describe(auto& visitor) {
    visitor.Uses("qp", &PostSend::qp, Kind::kQp);
    visitor.Optional("wr_id", &PostSend::wr_id, Hex{});
    visitor.Required("opcode", &PostSend::opcode, kRequestOpcodes);
    visitor.Optional("flags", &PostSend::flags, kSendFlags);
    visitor.Optional("sges", &PostSend::segments);
    visitor.Optional("remote_addr", &PostSend::remote_address, Hex{});
    visitor.Optional("rkey", &PostSend::rkey);
    visitor.Optional("more", &PostSend::more);
    visitor.Optional("imm", &PostSend::immediate, Hex{});
    visitor.Optional("compare_add", &PostSend::compare_add, Hex{});
    visitor.Optional("swap", &PostSend::swap, Hex{});
    visitor.MayUse("ah", &PostSend::ah, Kind::kAh);
    visitor.Optional("remote_qpn", &PostSend::remote_qpn);
    visitor.Optional("remote_qkey", &PostSend::remote_qkey);
    visitor.Optional("remote_srqn", &PostSend::remote_srqn);
    visitor.Optional("mw_access", &PostSend::mw_access, kAccessFlags);
    visitor.Optional("data", &PostSend::data);
  }

  bool sends() const {
    return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM ||
           opcode == IBV_WR_SEND_WITH_INV;
  }
  bool has_immediate() const {
    return opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
  }
  bool takes_a_receive() const { return sends() || opcode == IBV_WR_RDMA_WRITE_WITH_IMM; }
  bool is_local() const { return opcode == IBV_WR_BIND_MW || opcode == IBV_WR_LOCAL_INV; }
  bool reaches_memory() const { return !sends() && !is_local(); }

  Handle qp = kNoHandle;
  uint64_t wr_id = 0;
  uint32_t opcode = IBV_WR_SEND;
  uint32_t flags = 0;
  Segments segments = {};
  uint64_t remote_address = 0;
  uint32_t rkey = 0;       // Also the key to invalidate, and a window's after its bind.
  bool more = false;       // The same call posted another after it.
  uint64_t immediate = 0;  // In host order. Only a jetty's has more than 32 bits.
  uint64_t compare_add = 0;
  uint64_t swap = 0;  // Also an atomic write's word.
  Handle ah = kNoHandle;
  uint32_t remote_qpn = 0;
  uint32_t remote_qkey = 0;  // Or a token.
  uint32_t remote_srqn = 0;
  uint32_t mw_access = 0;
  Payload data = {};
};

// To a queue pair or to a shared queue.
struct PostRecv {
  static constexpr std::string_view kOp = "post_recv";
  static void Describe(auto& visitor) {
    visitor.MayUse("qp", &PostRecv::qp, Kind::kQp);
    visitor.MayUse("srq", &PostRecv::srq, Kind::kSrq);
    visitor.Optional("wr_id", &PostRecv::wr_id, Hex{});
    visitor.Optional("sges", &PostRecv::segments);
  }

  Handle qp = kNoHandle;
  Handle srq = kNoHandle;
  uint64_t wr_id = 0;
  Segments segments = {};
};

// It has only what verbs defines: after an error, no opcode, length or immediate.
struct Completion {
  static constexpr std::string_view kOp = "completion";
  static void Describe(auto& visitor) {
    visitor.MayUse("qp", &Completion::qp, Kind::kQp);
    visitor.MayUse("cq", &Completion::cq, Kind::kCq);
    visitor.Optional("wr_id", &Completion::wr_id, Hex{});
    visitor.Optional("status", &Completion::status, kStatuses);
    visitor.Optional("opcode", &Completion::opcode, kCompletionOpcodes);
    visitor.Optional("byte_len", &Completion::byte_len);
    visitor.Optional("waited", &Completion::waited);
    visitor.Optional("imm", &Completion::immediate, Hex{});
    visitor.Optional("src_qp", &Completion::src_qp);
    visitor.Optional("vendor_err", &Completion::vendor_err);
  }

  Handle qp = kNoHandle;  // None if it was destroyed before this was polled.
  Handle cq = kNoHandle;
  uint64_t wr_id = 0;
  uint32_t status = IBV_WC_SUCCESS;
  std::optional<uint32_t> opcode = {};
  std::optional<uint32_t> byte_len = {};  // Of a receive.
  // How long its thread had been polling. Without it, that was ever since the thread's last line.
  std::optional<Time> waited = {};
  std::optional<uint64_t> immediate = {};
  std::optional<uint32_t> src_qp = {};  // Of a datagram.
  uint32_t vendor_err = 0;
};

struct ArmCq {
  static constexpr std::string_view kOp = "arm_cq";
  static void Describe(auto& visitor) {
    visitor.Uses("cq", &ArmCq::cq, Kind::kCq);
    visitor.Optional("solicited_only", &ArmCq::solicited_only);
  }

  Handle cq = kNoHandle;
  bool solicited_only = false;
};

struct CqEvent {
  static constexpr std::string_view kOp = "cq_event";
  static void Describe(auto& visitor) { visitor.Uses("cq", &CqEvent::cq, Kind::kCq); }

  Handle cq = kNoHandle;
};

struct AsyncEvent {
  static constexpr std::string_view kOp = "async_event";
  static void Describe(auto& visitor) {
    visitor.Required("event", &AsyncEvent::event, kAsyncEvents);
    visitor.MayUse("id", &AsyncEvent::id, Kind::kAny);
  }

  uint32_t event = 0;
  Handle id = kNoHandle;
};

struct CmEvent {
  static constexpr std::string_view kOp = "cm_event";
  static void Describe(auto& visitor) {
    visitor.Required("event", &CmEvent::event, kCmEvents);
    visitor.Optional("status", &CmEvent::status);
    visitor.MayUse("qp", &CmEvent::qp, Kind::kQp);
  }

  uint32_t event = 0;
  int32_t status = 0;
  Handle qp = kNoHandle;
};

}  // namespace fauxnic::trace
