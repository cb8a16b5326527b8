#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>

#include <infiniband/verbs.h>

#include "core/address.h"
#include "nic_model/abi/doorbells.h"
#include "verbs_shim/channel/checker.h"
#include "verbs_shim/channel/client.h"
#include "verbs_shim/channel/mapping.h"
#include "verbs_shim/channel/monotonic_clock.h"
#include "verbs_shim/preload/courier.h"
#include "verbs_shim/preload/refusals.h"
#include "verbs_shim/preload/waiting.h"

namespace fauxnic::shim {

// The shim's side of an ibv_context: its connection to the fabric and the memory they share.
// Functions that return an int give 0 or an errno value.
class Context : public std::enable_shared_from_this<Context> {
 public:
  // Contexts are found by the descriptor of their device file. Open tells the user why it fails.
  static int Open(int device_fd);
  static Context* Find(int device_fd);
  static Context& Of(const ibv_context* verbs) { return *Find(verbs->cmd_fd); }
  static void Close(int device_fd);

  // The context that an event descriptor belongs to, if any.
  static Context* OwningEventSocket(int fd);

  // EIO once the fabric has gone. EACCES in a forked child, which must open its own context.
  int error() const { return error_.load(std::memory_order_relaxed); }
  bool inherited() const { return error() == EACCES; }
  void NoteFabricGone() {
    if (!inherited()) error_ = EIO;
  }
  // Returns error(), having looked whether the fabric is still there, at most once a millisecond.
  int CheckFabric(int64_t now_ns = MonotonicNanoseconds());
  // True the first time.
  bool TakeFatalEvent() { return !fatal_event_taken_.exchange(true); }

  // For the calls that name no object, which Linux lets a forked child make on its parent's
  // context. `usable` becomes this context or, in such a child, one of its own on the same host.
  int OrStandIn(std::shared_ptr<Context>& usable);

  template <typename Command>
  int Call(const Command& command, typename Command::Reply& reply, std::span<const int> send = {},
           channel::Descriptors* receive = nullptr) {
    if (const int refusal = error()) return refusal;
    TakeTurn(&channel::HostCosts::command_ps);
    const std::lock_guard lock(command_mutex_);
    const int result = client_.Call(
        command, reply,
        {.thread = ThreadNumber(), .time_ps = ModelTime(), .send = send, .receive = receive});
    if (result == EIO) NoteFabricGone();
    if (result != 0) BecauseOfCopy(client_.complaint());
    return result;
  }

  // Comes before a verb. It returns the error of a fault, and in a race search may take time.
  int Admit(abi::Verb verb, uint32_t qp = 0) {
    if (scrutiny().varies != 0) Dawdle(verb);
    return Watches(verb) ? Consult(verb, qp) : 0;
  }
  bool Watches(abi::Verb verb) const {
    return (fabric().watched_verbs.load(std::memory_order_relaxed) & Only(verb)) != 0;
  }
  int Consult(abi::Verb verb, uint32_t qp);
  // With the thread's latest cause.
  void Explain(abi::Verb verb, int error) const;

  HostId host() const { return host_.value_or(0); }
  const channel::Scrutiny& scrutiny() const { return client_.scrutiny(); }
  // Null unless the program is checked.
  channel::Checker* checker() const { return checker_; }

  // Null if it can't be mapped.
  std::byte* RingAt(uint64_t offset);
  int arena_fd() const { return arena_.fd(); }
  int RingDoorbell(abi::DoorbellKind kind, uint32_t qp, uint64_t produced, int64_t work_ps = 0);

  // Each gives the program a descriptor to read events from.
  int TakeAsyncEventSocket() { return async_events_.Release(); }
  int CreateChannel(int& fd);
  channel::Handle ChannelHandle(int fd);

  const channel::OpenContext::Reply& port() const { return port_; }
  bool mlx5dv() const { return client_.mlx5dv(); }
  abi::ContextPage& page() { return *page_; }
  int64_t ModelTime() const;  // In picoseconds, and no earlier than the model's own.
  int fabric_cpu() const { return fabric().cpu.load(std::memory_order_relaxed); }

  // Small and distinct for each thread of the process.
  static uint32_t ThreadNumber();

  // The stock provider's way to free its part of the ibv_context.
  void (*free_stock_context)(ibv_context*) = nullptr;
  // Whether mlx5dv_open_device was asked for DEVX.
  bool devx = false;
  Courier courier;

 private:
  struct EventSocket {
    ino_t inode = 0;  // The program may have closed the descriptor and reused its number.
    channel::Handle channel = channel::kNoHandle;
  };

  friend class ContextRegistry;

  int Connect(std::optional<HostId> host);
  int EnableDma();
  void Dawdle(abi::Verb verb) const;
  void WakeFabric();
  void RememberEventSocket(int fd, channel::Handle channel);
  void DisownInChild();
  const abi::FabricPage& fabric() const {
    return *reinterpret_cast<const abi::FabricPage*>(fabric_page_.get());
  }

  std::atomic<int> error_ = 0;
  std::atomic<bool> fatal_event_taken_ = false;
  std::atomic<int64_t> next_check_ns_ = 0;
  channel::OpenContext::Reply port_{};
  std::optional<HostId> host_;
  channel::Checker* checker_ = nullptr;
  Mapping fabric_page_;
  abi::ContextPage* page_ = nullptr;
  UniqueFd wake_;
  UniqueFd async_events_;

  std::mutex command_mutex_;
  channel::Client client_;
  ArenaMap arena_;

  std::mutex doorbell_mutex_;
  uint64_t doorbells_taken_ = 0;  // As last read.
  uint64_t woken_epoch_ = 0;

  std::unordered_map<int, EventSocket> event_sockets_;  // Under the registry's lock.
  std::shared_ptr<Context> stand_in_;                   // Likewise.
};

}  // namespace fauxnic::shim
