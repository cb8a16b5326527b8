#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include <infiniband/verbs.h>

#include "verbs_shim/channel/efa.h"
#include "verbs_shim/preload/context.h"

// What the shim keeps beside libefa's objects.
//
// libefa guards its queues with spin locks. A thread may be held up inside one, and on the virtual
// clock others must then sleep. So each has a mutex around it.
namespace fauxnic::shim::efa {

struct Objects;

struct Cq {
  static Cq& Of(const void* verbs);

  Context& context;
  Objects& objects;
  ibv_cq* verbs;
  int channel_fd;
  channel::efa::CqPage& page;
  uint32_t depth;
  uint32_t entry_size;

  std::mutex mutex{};
  uint64_t consumed = 0;
  bool has_current = false;  // Between ibv_start_poll and ibv_end_poll.
  std::atomic<bool> wrapped = false;
  ibv_cq_ex stock{};  // libefa's functions.
};

struct Qp {
  struct Queue {
    std::mutex mutex;
    uint64_t produced = 0;
    std::vector<uint64_t> positions;  // By an entry's `request`, if the program is checked.
  };

  static Qp& Of(const void* verbs);

  // Its requests will never complete.
  void Forget() const;

  Context& context;
  ibv_qp* verbs;
  uint32_t number;
  bool signals_all;
  channel::efa::QpMemory memory;

  Queue sends{};
  Queue receives{};
  // As libefa's doorbells count them.
  uint16_t send_entries = 0;
  uint16_t receive_entries = 0;

  // Between ibv_wr_start and ibv_wr_complete.
  struct Origin {
    uint64_t id;
    const void* call_site;
  };
  std::vector<Origin> building{};
  int refusal = 0;
  const char* refusal_cause = nullptr;

  std::atomic<bool> wrapped = false;
  ibv_qp_ex stock{};
};

// Those of one context, by handle.
struct Objects {
  // Null unless it is an EFA device's.
  static Objects*& Of(const Context& context);

  void Add(channel::Handle handle, std::unique_ptr<Cq> cq);
  void Add(channel::Handle handle, std::unique_ptr<Qp> qp);
  Cq* FindCq(channel::Handle handle);
  Qp* FindQp(channel::Handle handle);

  std::mutex mutex;
  std::unordered_map<channel::Handle, std::unique_ptr<Cq>> cqs;
  std::unordered_map<channel::Handle, std::unique_ptr<Qp>> qps;
  std::unordered_map<uint32_t, Qp*> qps_by_number;
  std::unordered_map<channel::Handle, uint32_t> region_keys;
};

}  // namespace fauxnic::shim::efa
