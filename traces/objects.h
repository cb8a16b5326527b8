#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/address.h"
#include "traces/vocabulary.h"

// The lines of a trace that make, change and destroy objects. docs/trace_format.md defines them.
//
// Each has the one description of its keys, which serves for reading, writing and following
// handles. A visitor answers these, of which the last two may be given a spelling:
//
//   Makes(key, member, kind)   a new handle
//   Uses(key, member, kind)    a handle that must be there
//   MayUse(key, member, kind)  one that is 0 if it isn't
//   Required(key, member)
//   Optional(key, member)      left out if it has its default
namespace fauxnic::trace {

using Handle = uint64_t;
inline constexpr Handle kNoHandle = 0;

enum class Kind : uint8_t { kAny, kContext, kPd, kXrcd, kMr, kMw, kCq, kSrq, kQp, kAh };

struct Open {
  static constexpr std::string_view kOp = "open";
  static void Describe(auto& visitor) {
    visitor.Makes("id", &Open::id, Kind::kContext);
    visitor.Optional("device", &Open::device);
    visitor.Required("gids", &Open::gids);
    visitor.Optional("lid", &Open::lid);
    visitor.Optional("program", &Open::program);
  }

  Handle id = kNoHandle;
  std::string device = {};
  std::vector<IpAddress> gids = {};
  uint16_t lid = 0;
  std::string program = {};
};

// A context takes its objects with it.
struct Destroy {
  static constexpr std::string_view kOp = "destroy";
  static void Describe(auto& visitor) {
    visitor.Uses("id", &Destroy::id, Kind::kAny);
    visitor.Optional("exit", &Destroy::exit);
  }

  Handle id = kNoHandle;
  bool exit = false;  // It was no call, but the end of the process.
};

struct AllocPd {
  static constexpr std::string_view kOp = "alloc_pd";
  static void Describe(auto& visitor) {
    visitor.Makes("id", &AllocPd::id, Kind::kPd);
    visitor.Uses("context", &AllocPd::context, Kind::kContext);
    visitor.MayUse("pd", &AllocPd::protecting, Kind::kPd);
  }

  Handle id = kNoHandle;
  Handle context = kNoHandle;
  Handle protecting = kNoHandle;  // What a parent domain stands for.
};

struct OpenXrcd {
  static constexpr std::string_view kOp = "open_xrcd";
  static void Describe(auto& visitor) {
    visitor.Makes("id", &OpenXrcd::id, Kind::kXrcd);
    visitor.Uses("context", &OpenXrcd::context, Kind::kContext);
    visitor.Optional("inode", &OpenXrcd::inode, Hex{});
  }

  Handle id = kNoHandle;
  Handle context = kNoHandle;
  uint64_t inode = 0;
};

struct Registration {
  static void Describe(auto& visitor) {
    visitor.Uses("pd", &Registration::pd, Kind::kPd);
    visitor.Optional("addr", &Registration::address, Hex{});
    visitor.Required("length", &Registration::length);
    visitor.Optional("iova", &Registration::iova, Hex{});
    visitor.Optional("access", &Registration::access, kAccessFlags);
    visitor.Required("lkey", &Registration::lkey);
    visitor.Optional("rkey", &Registration::rkey);
    visitor.Optional("page_size", &Registration::page_size);
    visitor.Optional("on_device", &Registration::on_device);
    visitor.Optional("token", &Registration::token);
  }

  // What requests call its first byte.
  uint64_t start() const {
    return (access & IBV_ACCESS_ZERO_BASED) != 0 ? 0 : iova.value_or(address);
  }

  Handle pd = kNoHandle;
  uint64_t address = 0;
  uint64_t length = 0;
  std::optional<uint64_t> iova = {};
  uint32_t access = 0;
  uint32_t lkey = 0;
  std::optional<uint32_t> rkey = {};  // If it differs.
  std::optional<uint64_t> page_size = {};
  bool on_device = false;
  std::optional<uint32_t> token = {};  // That a jetty's request must show.
};

struct RegMr : Registration {
  static constexpr std::string_view kOp = "reg_mr";
  static void Describe(auto& visitor) {
    visitor.Makes("id", &RegMr::id, Kind::kMr);
    Registration::Describe(visitor);
  }

  Handle id = kNoHandle;
};

// It holds all that the region then is.
struct ReregMr : Registration {
  static constexpr std::string_view kOp = "rereg_mr";
  static void Describe(auto& visitor) {
    visitor.Uses("mr", &ReregMr::mr, Kind::kMr);
    Registration::Describe(visitor);
  }

  Handle mr = kNoHandle;
};

struct AllocMw {
  static constexpr std::string_view kOp = "alloc_mw";
  static void Describe(auto& visitor) {
    visitor.Makes("id", &AllocMw::id, Kind::kMw);
    visitor.Uses("pd", &AllocMw::pd, Kind::kPd);
    visitor.Required("type", &AllocMw::type);
    visitor.Required("rkey", &AllocMw::rkey);
  }

  Handle id = kNoHandle;
  Handle pd = kNoHandle;
  uint8_t type = IBV_MW_TYPE_1;
  uint32_t rkey = 0;
};

struct CreateCq {
  static constexpr std::string_view kOp = "create_cq";
  static void Describe(auto& visitor) {
    visitor.Makes("id", &CreateCq::id, Kind::kCq);
    visitor.Uses("context", &CreateCq::context, Kind::kContext);
    visitor.Optional("cqe", &CreateCq::cqe);
  }

  Handle id = kNoHandle;
  Handle context = kNoHandle;
  uint32_t cqe = 256;
};

struct ResizeCq {
  static constexpr std::string_view kOp = "resize_cq";
  static void Describe(auto& visitor) {
    visitor.Uses("cq", &ResizeCq::cq, Kind::kCq);
    visitor.Required("cqe", &ResizeCq::cqe);
  }

  Handle cq = kNoHandle;
  uint32_t cqe = 0;
};

struct CreateSrq {
  static constexpr std::string_view kOp = "create_srq";
  static void Describe(auto& visitor) {
    visitor.Makes("id", &CreateSrq::id, Kind::kSrq);
    visitor.Uses("pd", &CreateSrq::pd, Kind::kPd);
    visitor.Optional("max_wr", &CreateSrq::max_wr);
    visitor.Optional("max_sge", &CreateSrq::max_sge);
    visitor.MayUse("xrcd", &CreateSrq::xrcd, Kind::kXrcd);
    visitor.MayUse("cq", &CreateSrq::cq, Kind::kCq);
    visitor.Optional("srqn", &CreateSrq::srqn);
  }

  Handle id = kNoHandle;
  Handle pd = kNoHandle;
  uint32_t max_wr = 128;
  uint32_t max_sge = 1;
  Handle xrcd = kNoHandle;  // The rest are for XRC.
  Handle cq = kNoHandle;
  uint32_t srqn = 0;
};

struct ModifySrq {
  static constexpr std::string_view kOp = "modify_srq";
  static void Describe(auto& visitor) {
    visitor.Uses("srq", &ModifySrq::srq, Kind::kSrq);
    visitor.Optional("srq_limit", &ModifySrq::srq_limit);
    visitor.Optional("max_wr", &ModifySrq::max_wr);
  }

  Handle srq = kNoHandle;
  std::optional<uint32_t> srq_limit = {};
  std::optional<uint32_t> max_wr = {};
};

// A receiving XRC queue pair has only `xrcd`, and a sending one no `recv_cq`. Nor has a JFS, and
// a JFR has no `send_cq`.
struct CreateQp {
  static constexpr std::string_view kOp = "create_qp";
  static void Describe(auto& visitor) {
    visitor.Makes("id", &CreateQp::id, Kind::kQp);
    visitor.Optional("type", &CreateQp::type, kQpTypes);
    visitor.Required("qpn", &CreateQp::qpn);
    visitor.MayUse("pd", &CreateQp::pd, Kind::kPd);
    visitor.MayUse("xrcd", &CreateQp::xrcd, Kind::kXrcd);
    visitor.MayUse("send_cq", &CreateQp::send_cq, Kind::kCq);
    visitor.MayUse("recv_cq", &CreateQp::recv_cq, Kind::kCq);
    visitor.MayUse("srq", &CreateQp::srq, Kind::kSrq);
    visitor.Optional("max_send_wr", &CreateQp::max_send_wr);
    visitor.Optional("max_recv_wr", &CreateQp::max_recv_wr);
    visitor.Optional("max_send_sge", &CreateQp::max_send_sge);
    visitor.Optional("max_recv_sge", &CreateQp::max_recv_sge);
    visitor.Optional("max_inline_data", &CreateQp::max_inline_data);
    visitor.Optional("sq_sig_all", &CreateQp::sq_sig_all);
    visitor.Optional("name", &CreateQp::name);
    visitor.Optional("traits", &CreateQp::traits, kTraits);
    visitor.Optional("priority", &CreateQp::priority);
    visitor.Optional("max_msg_sz", &CreateQp::max_msg_sz);
    visitor.Optional("max_rdma_size", &CreateQp::max_rdma_size);
  }

  Handle id = kNoHandle;
  uint32_t type = IBV_QPT_RC;
  uint32_t qpn = 0;
  Handle pd = kNoHandle;
  Handle xrcd = kNoHandle;
  Handle send_cq = kNoHandle;
  Handle recv_cq = kNoHandle;
  Handle srq = kNoHandle;
  uint32_t max_send_wr = 128;
  uint32_t max_recv_wr = 128;
  uint32_t max_send_sge = 1;
  uint32_t max_recv_sge = 1;
  uint32_t max_inline_data = 0;
  bool sq_sig_all = false;
  std::string name = {};  // For results. A scenario's flow gives it.
  uint32_t traits = 0;    // The rest are for jetties.
  uint8_t priority = 0;
  std::optional<uint64_t> max_msg_sz = {};
  std::optional<uint64_t> max_rdma_size = {};
};

// Another handle for a receiving XRC queue pair.
struct OpenQp {
  static constexpr std::string_view kOp = "open_qp";
  static void Describe(auto& visitor) {
    visitor.Makes("id", &OpenQp::id, Kind::kQp);
    visitor.Uses("xrcd", &OpenQp::xrcd, Kind::kXrcd);
    visitor.Required("qpn", &OpenQp::qpn);
  }

  Handle id = kNoHandle;
  Handle xrcd = kNoHandle;
  uint32_t qpn = 0;
};

// An `ibv_ah_attr`. Without a GID, which only InfiniBand allows, it is the LID that counts.
struct Destination {
  static void Describe(auto& visitor) {
    visitor.Optional("dgid", &Destination::dgid);
    visitor.Optional("dlid", &Destination::dlid);
    visitor.Optional("sgid_index", &Destination::sgid_index);
    visitor.Optional("sl", &Destination::sl);
    visitor.Optional("traffic_class", &Destination::traffic_class);
    visitor.Optional("flow_label", &Destination::flow_label);
    visitor.Optional("hop_limit", &Destination::hop_limit);
  }

  bool given() const { return dgid || dlid != 0; }

  std::optional<IpAddress> dgid = {};
  uint16_t dlid = 0;
  uint8_t sgid_index = 0;
  uint8_t sl = 0;
  uint8_t traffic_class = 0;
  uint32_t flow_label = 0;
  uint8_t hop_limit = 0;
};

struct CreateAh : Destination {
  static constexpr std::string_view kOp = "create_ah";
  static void Describe(auto& visitor) {
    visitor.Makes("id", &CreateAh::id, Kind::kAh);
    visitor.Uses("pd", &CreateAh::pd, Kind::kPd);
    Destination::Describe(visitor);
  }

  Handle id = kNoHandle;
  Handle pd = kNoHandle;
};

// What is there is what the call's mask named.
struct ModifyQp : Destination {
  static constexpr std::string_view kOp = "modify_qp";
  static void Describe(auto& visitor) {
    visitor.Uses("qp", &ModifyQp::qp, Kind::kQp);
    visitor.Optional("state", &ModifyQp::state, kQpStates);
    Destination::Describe(visitor);
    visitor.Optional("dest_qpn", &ModifyQp::dest_qpn);
    visitor.Optional("port", &ModifyQp::port);
    visitor.Optional("access", &ModifyQp::access, kAccessFlags);
    visitor.Optional("qkey", &ModifyQp::qkey);
    visitor.Optional("mtu", &ModifyQp::mtu);
    visitor.Optional("rq_psn", &ModifyQp::rq_psn);
    visitor.Optional("sq_psn", &ModifyQp::sq_psn);
    visitor.Optional("timeout", &ModifyQp::timeout);
    visitor.Optional("retry_cnt", &ModifyQp::retry_cnt);
    visitor.Optional("rnr_retry", &ModifyQp::rnr_retry);
    visitor.Optional("min_rnr_timer", &ModifyQp::min_rnr_timer);
    visitor.Optional("max_rd_atomic", &ModifyQp::max_rd_atomic);
    visitor.Optional("max_dest_rd_atomic", &ModifyQp::max_dest_rd_atomic);
    visitor.Optional("rate_limit", &ModifyQp::rate_limit);
    visitor.Optional("max_burst_sz", &ModifyQp::max_burst_sz);
  }

  Handle qp = kNoHandle;
  std::optional<uint32_t> state = {};
  std::optional<uint32_t> dest_qpn = {};
  std::optional<uint8_t> port = {};
  std::optional<uint32_t> access = {};
  std::optional<uint32_t> qkey = {};
  std::optional<uint16_t> mtu = {};  // In bytes.
  std::optional<uint32_t> rq_psn = {};
  std::optional<uint32_t> sq_psn = {};
  std::optional<uint8_t> timeout = {};
  std::optional<uint8_t> retry_cnt = {};
  std::optional<uint8_t> rnr_retry = {};
  std::optional<uint8_t> min_rnr_timer = {};
  std::optional<uint8_t> max_rd_atomic = {};
  std::optional<uint8_t> max_dest_rd_atomic = {};
  std::optional<uint32_t> rate_limit = {};  // In kb/s.
  std::optional<uint32_t> max_burst_sz = {};
};

struct AttachMcast {
  static constexpr std::string_view kOp = "attach_mcast";
  static void Describe(auto& visitor) {
    visitor.Uses("qp", &AttachMcast::qp, Kind::kQp);
    visitor.Required("gid", &AttachMcast::gid);
  }

  Handle qp = kNoHandle;
  IpAddress gid = {};
};

struct DetachMcast : AttachMcast {
  static constexpr std::string_view kOp = "detach_mcast";
};

}  // namespace fauxnic::trace
