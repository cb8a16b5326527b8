#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include <absl/status/statusor.h>

#include "verbs_shim/channel/protocol.h"
#include "verbs_shim/channel/socket.h"
#include "verbs_shim/driver/arena.h"
#include "verbs_shim/driver/device.h"
#include "verbs_shim/driver/event_socket.h"
#include "verbs_shim/driver/handle_table.h"
#include "verbs_shim/driver/oversight.h"

namespace fauxnic {
class QueuePair;
}  // namespace fauxnic

namespace fauxnic::driver {

class Dialect;
struct AddressHandle;
struct Cq;
struct DeviceMemory;
struct Domain;
struct Element;
struct Qp;
struct QpHandle;
struct RateEntry;
struct Registration;
struct Rq;
struct Window;
struct XrcdHandle;

// The descriptors that came with a command, those that go with its reply, and how long that waits.
struct Attachments {
  channel::Descriptors received;
  std::vector<UniqueFd> to_send;
  Time delay{};
};

struct Supervision {
  bool checks_buffers = false;
  // Whether the process may lock this many more bytes.
  std::function<absl::Status(uint64_t bytes)> may_lock;
};

// One ibv_context: a program's objects on one device, and the commands that act on them.
// Destroying it frees them all.
class Context {
 public:
  template <typename Command>
  using Result = absl::StatusOr<typename Command::Reply>;

  Context(Device& device, Reactor& reactor, Arena& arena, AddressSpace& memory,
          std::shared_ptr<EventSocket> async_events, Supervision supervision);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  Result<channel::QueryDevice> Execute(const channel::QueryDevice& command);
  Result<channel::QueryPort> Execute(const channel::QueryPort& command);
  Result<channel::QueryClock> Execute(const channel::QueryClock& command);
  Result<channel::CreateDomain> Execute(const channel::CreateDomain& command);
  Result<channel::DestroyDomain> Execute(const channel::DestroyDomain& command);
  Result<channel::OpenXrcd> Execute(const channel::OpenXrcd& command, Attachments& fds);
  Result<channel::CloseXrcd> Execute(const channel::CloseXrcd& command);
  Result<channel::CreateAddress> Execute(const channel::CreateAddress& command);
  Result<channel::DestroyAddress> Execute(const channel::DestroyAddress& command);

  Result<channel::CreateRegion> Execute(const channel::CreateRegion& command, Attachments& reply);
  Result<channel::ModifyRegion> Execute(const channel::ModifyRegion& command, Attachments& reply);
  Result<channel::DestroyRegion> Execute(const channel::DestroyRegion& command);
  Result<channel::Prefetch> Execute(const channel::Prefetch& command, Attachments& reply);
  Result<channel::CreateWindow> Execute(const channel::CreateWindow& command);
  Result<channel::DestroyWindow> Execute(const channel::DestroyWindow& command);
  Result<channel::CreateDeviceMemory> Execute(const channel::CreateDeviceMemory& command);
  Result<channel::DestroyDeviceMemory> Execute(const channel::DestroyDeviceMemory& command);

  Result<channel::CreateChannel> Execute(const channel::CreateChannel& command, Attachments& fds);
  Result<channel::CreateCq> Execute(const channel::CreateCq& command);
  Result<channel::ResizeCq> Execute(const channel::ResizeCq& command);
  Result<channel::DestroyCq> Execute(const channel::DestroyCq& command, Attachments& fds);

  Result<channel::CreateSrq> Execute(const channel::CreateSrq& command);
  Result<channel::ModifySrq> Execute(const channel::ModifySrq& command);
  Result<channel::QuerySrq> Execute(const channel::QuerySrq& command);
  Result<channel::DestroySrq> Execute(const channel::DestroySrq& command, Attachments& fds);

  Result<channel::CreateQp> Execute(const channel::CreateQp& command);
  Result<channel::OpenQp> Execute(const channel::OpenQp& command);
  Result<channel::ModifyQp> Execute(const channel::ModifyQp& command);
  Result<channel::LimitQp> Execute(const channel::LimitQp& command);
  Result<channel::QueryQp> Execute(const channel::QueryQp& command);
  Result<channel::JoinGroup> Execute(const channel::JoinGroup& command);
  Result<channel::LeaveGroup> Execute(const channel::LeaveGroup& command);
  Result<channel::DestroyQp> Execute(const channel::DestroyQp& command, Attachments& fds);

  Result<channel::CreateRateEntry> Execute(const channel::CreateRateEntry& command);
  Result<channel::DestroyRateEntry> Execute(const channel::DestroyRateEntry& command);
  Result<channel::CreateElement> Execute(const channel::CreateElement& command);
  Result<channel::ModifyElement> Execute(const channel::ModifyElement& command);
  Result<channel::DestroyElement> Execute(const channel::DestroyElement& command);
  Result<channel::AttachQp> Execute(const channel::AttachQp& command);

  // Null on a device of plain verbs.
  Dialect* dialect() const { return dialect_.get(); }

  // Null unless the queue pair has its queues in this context.
  QueuePair* FindQueuePair(uint32_t number) const;

  // Whether a completion was written since the last call.
  bool TakeCompletionNews() { return std::exchange(completion_written_, false); }

  // The device has crashed since it was opened.
  bool lost() const { return lost_; }
  uint64_t locked_bytes() const { return locked_bytes_; }

  // As in "2 QPs, 1 CQ".
  std::string ListObjects() const;
  // What could wake a thread that reads this socket.
  std::vector<std::string> SourcesOf(uint64_t inode) const;
  std::vector<std::string> DescribeQueues(const Oversight& oversight) const;

 private:
  friend Dialect;

  struct ReceiveQueueSpec {
    std::shared_ptr<Domain> domain;
    uint32_t depth;
    uint32_t max_segments;
    uint64_t element;
    uint64_t cookie;
  };

  absl::StatusOr<Region> Describe(const channel::CreateRegion& command);
  uint64_t FingerprintOf(const ProtectionDomain& domain, const SendRequest& read);
  void OnDeviceEvent(AsyncEvent event);
  absl::StatusOr<Qp*> FindQp(channel::Handle handle) const;
  Result<channel::CreateQp> CreateXrcTarget(const channel::CreateQp& command);
  channel::CreateQp::Reply AddHandle(const std::shared_ptr<Qp>& qp,
                                     std::shared_ptr<XrcdHandle> xrcd, uint64_t element);
  absl::StatusOr<std::shared_ptr<Rq>> MakeReceiveQueue(const ReceiveQueueSpec& spec,
                                                       Quota::Share share);
  absl::Status CheckQueueSize(uint32_t depth, uint32_t max_segments) const;
  absl::StatusOr<Arena::Block> AllocateCompletionRing(uint32_t depth);
  // `limit` counts only under IBV_QP_RATE_LIMIT. A failure changes nothing.
  Result<channel::ModifyQp> Modify(const channel::ModifyQp& command, const RateLimit& limit);

  Device& device_;
  Reactor& reactor_;
  Arena& arena_;
  AddressSpace& memory_;
  std::shared_ptr<EventSocket> async_events_;
  bool completion_written_ = false;
  Supervision supervision_;
  AsyncEventHandler device_listener_;
  bool lost_ = false;
  uint64_t locked_bytes_ = 0;

  HandleTable<Domain> domains_;
  HandleTable<XrcdHandle> xrcds_;
  HandleTable<DeviceMemory> device_memories_;
  HandleTable<Registration> regions_;
  HandleTable<Window> windows_;  // They must go before the regions that they are bound to.
  HandleTable<AddressHandle> addresses_;
  HandleTable<EventSocket> channels_;
  HandleTable<Cq> cqs_;
  HandleTable<Rq> srqs_;
  HandleTable<RateEntry> rate_entries_;
  HandleTable<Element> elements_;
  HandleTable<QpHandle> qps_;
  std::unordered_map<uint32_t, QueuePair*> qps_by_number_;
  std::unique_ptr<Dialect> dialect_;  // Its objects use the rest, so they go first.
};

}  // namespace fauxnic::driver
