#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <infiniband/verbs.h>

#include "nic_model/abi/interface.h"
#include "nic_model/abi/rings.h"
#include "nic_model/abi/verbs.h"
#include "verbs_shim/channel/flaws.h"

// The commands that the shim sends to the driver. Each is one message, a CommandHeader and one of
// the structures below, and gets one in return: a ReplyHeader and either its Reply or, after an
// error, a line of text. Handles mean something only on the connection that made them.
namespace fauxnic::channel {

inline constexpr uint32_t kProtocolVersion = 9;
inline constexpr size_t kMaxMessageSize = 2048;

inline constexpr const char* kSocketVariable = "FAUXNIC_SOCKET";
inline constexpr const char* kHostVariable = "FAUXNIC_HOST";

// Hello keeps its number and its first field in every version.
enum class CommandType : uint32_t {
  kHello,
  kReadNode,
  kFindListener,
  kOpenContext,
  kEnableDma,
  kQueryDevice,
  kQueryPort,
  kCreateDomain,
  kDestroyDomain,
  kCreateRegion,
  kDestroyRegion,
  kCreateAddress,
  kDestroyAddress,
  kCreateChannel,
  kCreateCq,
  kResizeCq,
  kDestroyCq,
  kCreateSrq,
  kModifySrq,
  kQuerySrq,
  kDestroySrq,
  kCreateQp,
  kModifyQp,
  kQueryQp,
  kDestroyQp,
  kLimitQp,
  kCreateRateEntry,
  kDestroyRateEntry,
  kCreateElement,
  kModifyElement,
  kDestroyElement,
  kAttachQp,
  kQueryClock,
  kModifyRegion,
  kPrefetch,
  kCreateWindow,
  kDestroyWindow,
  kCreateDeviceMemory,
  kDestroyDeviceMemory,
  kOpenXrcd,
  kCloseXrcd,
  kOpenQp,
  kJoinGroup,
  kLeaveGroup,
  kOpenCm,
  kCmCommand,
  kConsult,
  kReport,
  kAddFault,
  kClearFaults,
  kDescribeWaits,
  kFirstOfDialects = 0x100,  // efa.h and urma.h each number their own from here.
};

constexpr CommandType DialectCommand(uint32_t number) {
  return static_cast<CommandType>(static_cast<uint32_t>(CommandType::kFirstOfDialects) + number);
}

struct CommandHeader {
  CommandType type;
  uint32_t thread;
  uint64_t sequence;
  int64_t time_ps;  // Model time, or 0 before the context is open.
};

struct ReplyHeader {
  int32_t error;  // An errno value.
};

using Handle = uint32_t;
inline constexpr Handle kNoHandle = 0;

struct Nothing {};

struct Created {
  Handle handle;
};

// How closely a fabric's programs are watched.
struct Scrutiny {
  uint32_t explains = 0;
  FlawSet checks;
  uint64_t varies = 0;  // Under a race search, and then the seed says how.
  uint64_t seed = 0;
};

// Comes first on every connection.
struct Hello {
  static constexpr CommandType kType = CommandType::kHello;
  uint32_t version;
  uint32_t host;
  struct Reply {
    int32_t fabric_pid;  // 0 if the fabric can't see the program's own.
    uint32_t host_count;
    uint32_t mlx5dv;  // Whether the device answers to libmlx5's calls.
    uint32_t has_virtual_clock;
    Interface interface;
    uint32_t reserved;
    Scrutiny scrutiny;
    abi::VerbSet watched_verbs;
  };
};

enum class NodeKind : uint32_t { kFile, kDirectory, kDevice, kCmDevice };
inline constexpr unsigned kDeviceMajor = 231;
inline constexpr unsigned kDeviceMinor = 192;

// Looks up a path under /sys/class/infiniband* or /dev/infiniband.
struct ReadNode {
  static constexpr CommandType kType = CommandType::kReadNode;
  std::array<char, 200> path;
  struct Reply {
    NodeKind kind;
    // Zero-terminated. For a directory, a line for each entry, with "/" after a directory's name.
    std::array<char, 1024> content;
  };
};

// Whether an rdma_cm ID of this host would take a connection to the address.
struct FindListener {
  static constexpr CommandType kType = CommandType::kFindListener;
  std::array<uint8_t, 16> address;
  uint16_t port;
  struct Reply {
    uint32_t found;
  };
};

// Whether a call that is watched is to fail.
struct Consult {
  static constexpr CommandType kType = CommandType::kConsult;
  uint32_t verb;
  uint32_t qp;

  struct Reply {
    int32_t error;
  };
};

// Brings a file of text: a line that says what is wrong, and then stacks, each after a line with
// its title.
struct Report {
  enum class When : uint32_t {
    kNow,
    kIfItLasts,    // The thread is about to wait, and closes the connection when that is over.
    kIfAPeerUses,  // The range below.
  };

  static constexpr CommandType kType = CommandType::kReport;
  Flaw flaw;
  When when = When::kNow;
  int32_t thread = 0;
  uint32_t key = 0;
  uint64_t iova = 0;
  uint64_t length = 0;
  using Reply = Nothing;
};

struct AddFault {
  static constexpr CommandType kType = CommandType::kAddFault;
  uint32_t only_check;
  std::array<char, 1020> text;
  using Reply = Nothing;
};

struct ClearFaults {
  static constexpr CommandType kType = CommandType::kClearFaults;
  std::array<char, 64> kind;  // Empty for all.
  using Reply = Nothing;
};

// The reply brings a file of text.
struct DescribeWaits {
  static constexpr CommandType kType = CommandType::kDescribeWaits;
  using Reply = Nothing;
};

inline constexpr const char* kCmDeviceFile = "/dev/infiniband/rdma_cm";
// These mark a pipe as an rdma_cm channel. Hardly any other is sticky.
inline constexpr uint32_t kCmChannelPermissions = 01600;

// The reply brings the descriptor of a new rdma_cm channel, which outlives the connection.
struct OpenCm {
  static constexpr CommandType kType = CommandType::kOpenCm;
  using Reply = Nothing;
};

// A command of rdma/rdma_user_cm.h. It brings its channel's descriptor and, to migrate an ID, that
// of the channel which has it now.
struct CmCommand {
  static constexpr CommandType kType = CommandType::kCmCommand;
  uint32_t operation;
  std::array<std::byte, 320> body;
  std::array<std::byte, 8> option;  // The start of the value that the body points to.
  struct Reply {
    int32_t error;
    uint32_t response_size;
    std::array<std::byte, 384> response;
  };
};

inline constexpr uint32_t kCompletionVectors = 4;
inline constexpr uint8_t kPortNumber = 1;
inline constexpr uint32_t kGidTableSize = 8;  // As on hardware, some entries are empty.

// The reply brings these descriptors. The arena starts with an abi::ContextPage.
enum ContextDescriptor : uint8_t { kArenaFile, kFabricPageFile, kWakeEvent, kAsyncEventSocket };

struct OpenContext {
  static constexpr CommandType kType = CommandType::kOpenContext;
  struct Reply {
    uint32_t gid_count;
    std::array<std::array<uint8_t, 16>, kGidTableSize> gids;
  };
};

// Says where the program has mapped its context page's canary. It brings the program's
// /proc/self/mem and /proc/self/maps, if it could open them.
struct EnableDma {
  static constexpr CommandType kType = CommandType::kEnableDma;
  uint64_t canary_address;
  using Reply = Nothing;
};

struct QueryDevice {
  static constexpr CommandType kType = CommandType::kQueryDevice;
  using Reply = ibv_device_attr_ex;
};

struct QueryPort {
  static constexpr CommandType kType = CommandType::kQueryPort;
  uint8_t port;
  using Reply = ibv_port_attr;
};

struct QueryClock {
  static constexpr CommandType kType = CommandType::kQueryClock;
  struct Reply {
    int64_t time_ps;
    uint64_t khz;
  };
};

template <CommandType Type>
struct Destroy {
  static constexpr CommandType kType = Type;
  Handle handle;
  using Reply = Nothing;
};

// Brings the context's event socket and, for a CQ with a channel, that channel's. The driver takes
// the object's unread events out of them, and says how many the program was handed.
template <CommandType Type>
struct DestroyWithEvents {
  static constexpr CommandType kType = Type;
  Handle handle;
  struct Reply {
    uint32_t async_events;
    uint32_t completion_events;
  };
};

struct CreateDomain {
  static constexpr CommandType kType = CommandType::kCreateDomain;
  Handle protecting = kNoHandle;  // For a parent domain, the one that it stands for.
  using Reply = Created;
};
using DestroyDomain = Destroy<CommandType::kDestroyDomain>;

struct CreateRegion {
  static constexpr CommandType kType = CommandType::kCreateRegion;
  Handle domain;
  uint32_t access;
  uint64_t address;
  uint64_t length;
  uint64_t iova;
  uint32_t unpinnable;  // Told, not acted on, so that bad arguments give EINVAL all the same.
  Handle device_memory = kNoHandle;  // If there is one, `address` is an offset in it.
  uint32_t has_token = 0;
  uint32_t token = 0;
  struct Reply {
    Handle handle;
    uint32_t key;
  };
};
using DestroyRegion = Destroy<CommandType::kDestroyRegion>;

struct ModifyRegion {
  static constexpr CommandType kType = CommandType::kModifyRegion;
  uint64_t handle;
  CreateRegion becomes;
  using Reply = Nothing;
};

// For one segment of an ibv_advise_mr.
struct Prefetch {
  static constexpr CommandType kType = CommandType::kPrefetch;
  ibv_sge segment;
  Handle domain;
  uint16_t advice;
  uint16_t waits;
  struct Reply {
    uint64_t address;  // In the program.
  };
};

struct CreateWindow {
  static constexpr CommandType kType = CommandType::kCreateWindow;
  Handle domain;
  uint32_t type;
  using Reply = CreateRegion::Reply;
};
using DestroyWindow = Destroy<CommandType::kDestroyWindow>;

// The bytes are the shim's, where the program can copy them as it would through the device's BAR.
struct CreateDeviceMemory {
  static constexpr CommandType kType = CommandType::kCreateDeviceMemory;
  uint64_t address;
  uint64_t length;
  using Reply = Created;
};
using DestroyDeviceMemory = Destroy<CommandType::kDestroyDeviceMemory>;

// Brings the file that the domain is known by, if there is one.
struct OpenXrcd {
  static constexpr CommandType kType = CommandType::kOpenXrcd;
  int32_t flags;  // As for open(2).
  using Reply = Created;
};
using CloseXrcd = Destroy<CommandType::kCloseXrcd>;

struct CreateAddress {
  static constexpr CommandType kType = CommandType::kCreateAddress;
  Handle domain;
  ibv_ah_attr attributes;
  struct Reply {
    Handle handle;
    abi::AddressVector vector;
  };
};
using DestroyAddress = Destroy<CommandType::kDestroyAddress>;

// The reply brings the channel's socket. Closing that destroys the channel.
struct CreateChannel {
  static constexpr CommandType kType = CommandType::kCreateChannel;
  using Reply = Created;
};

// An `element` is what events call an object. A `cookie` is what completions call a work queue.
// A `ring` is an offset in the arena.
struct CreateCq {
  static constexpr CommandType kType = CommandType::kCreateCq;
  uint32_t depth;
  Handle channel;
  uint64_t element;
  uint64_t parent_domain = kNoHandle;
  struct Reply {
    Handle handle;
    uint64_t ring;
  };
};

struct ResizeCq {
  static constexpr CommandType kType = CommandType::kResizeCq;
  Handle handle;
  uint32_t depth;
  struct Reply {
    uint64_t ring;
  };
};
using DestroyCq = DestroyWithEvents<CommandType::kDestroyCq>;

struct CreateSrq {
  static constexpr CommandType kType = CommandType::kCreateSrq;
  Handle domain;
  uint32_t depth;
  uint32_t max_segments;
  uint64_t element;
  uint64_t cookie;
  Handle xrcd = kNoHandle;  // These two are for XRC.
  Handle cq = kNoHandle;
  struct Reply {
    Handle handle;
    uint32_t number;
    uint64_t ring;
  };
};

struct ModifySrq {
  static constexpr CommandType kType = CommandType::kModifySrq;
  Handle handle;
  uint32_t mask;
  ibv_srq_attr attributes;
  using Reply = Nothing;
};

struct QuerySrq {
  static constexpr CommandType kType = CommandType::kQuerySrq;
  Handle handle;
  using Reply = ibv_srq_attr;
};
using DestroySrq = DestroyWithEvents<CommandType::kDestroySrq>;

// Exactly the capacities asked for are granted. For IBV_QPT_XRC_RECV, `domain` is an XRC domain
// and there are no queues.
struct CreateQp {
  static constexpr CommandType kType = CommandType::kCreateQp;
  uint32_t type;
  Handle domain;
  Handle send_cq;
  Handle receive_cq;
  Handle srq;
  ibv_qp_cap capacities;
  uint64_t element;
  uint64_t send_cookie;
  uint64_t receive_cookie;
  struct Reply {
    Handle handle;
    uint32_t number;
    uint64_t send_ring;
    uint64_t receive_ring;
    uint64_t max_inline_data;  // As granted.
  };
};

// Gives another handle for an XRC domain's receiving queue pair.
struct OpenQp {
  static constexpr CommandType kType = CommandType::kOpenQp;
  Handle xrcd;
  uint32_t number;
  uint64_t element;
  using Reply = CreateQp::Reply;
};

template <CommandType Type>
struct ChangeMembership {
  static constexpr CommandType kType = Type;
  Handle handle;
  std::array<uint8_t, 16> group;
  using Reply = Nothing;
};
using JoinGroup = ChangeMembership<CommandType::kJoinGroup>;
using LeaveGroup = ChangeMembership<CommandType::kLeaveGroup>;

struct ModifyQp {
  static constexpr CommandType kType = CommandType::kModifyQp;
  Handle handle;
  uint32_t mask;
  ibv_qp_attr attributes;
  using Reply = Nothing;
};

struct QueryQp {
  static constexpr CommandType kType = CommandType::kQueryQp;
  Handle handle;
  using Reply = ibv_qp_attr;
};
using DestroyQp = DestroyWithEvents<CommandType::kDestroyQp>;

struct LimitQp {
  static constexpr CommandType kType = CommandType::kLimitQp;
  Handle handle;
  ibv_qp_rate_limit_attr attributes;
  using Reply = Nothing;
};

// The rest are libmlx5's calls, which only some devices take.

struct CreateRateEntry {
  static constexpr CommandType kType = CommandType::kCreateRateEntry;
  // The firmware's packet pacing context, which is big-endian.
  struct Description {
    uint32_t rate_kbps;
    uint32_t burst;
    uint16_t mode;
    uint16_t typical_packet;
    std::array<uint8_t, 36> reserved;
  } description;
  uint32_t dedicated;
  struct Reply {
    Handle handle;
    uint32_t index;
  };
};
static_assert(sizeof(CreateRateEntry::Description) == 48);
using DestroyRateEntry = Destroy<CommandType::kDestroyRateEntry>;

// Of an element of a scheduling tree. The fields are those of `mlx5dv_sched_attr`.
struct ElementShare {
  uint32_t flags;
  uint32_t bw_share;
  uint32_t max_avg_bw;
};

struct CreateElement {
  static constexpr CommandType kType = CommandType::kCreateElement;
  Handle parent;
  uint32_t leaf;
  ElementShare share;
  using Reply = Created;
};

struct ModifyElement {
  static constexpr CommandType kType = CommandType::kModifyElement;
  Handle handle;
  ElementShare share;
  using Reply = Nothing;
};
using DestroyElement = Destroy<CommandType::kDestroyElement>;

struct AttachQp {
  static constexpr CommandType kType = CommandType::kAttachQp;
  Handle handle;
  Handle requester_leaf;
  Handle responder_leaf;
  using Reply = Nothing;
};

}  // namespace fauxnic::channel
