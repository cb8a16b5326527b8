#pragma once

#include <cstdint>

#include "verbs_shim/channel/protocol.h"

// The commands that liburma adds to those of protocol.h. Modes, order types, states and masks have
// URMA's own numbers.
namespace fauxnic::channel::urma {

struct DescribeDevice {
  static constexpr CommandType kType = DialectCommand(0);
  struct Reply {
    uint64_t guid;
    uint64_t bits_per_second;
    uint64_t max_message;
    uint32_t max_jfcs;
    uint32_t max_jfc_depth;
    uint32_t max_send_queues;  // JFSs and jetties together.
    uint32_t max_jfrs;
    uint32_t max_depth;
    uint32_t max_segments;
    uint32_t max_inline;
    uint32_t mtu;  // As ibv_mtu and urma_mtu_t both number it.
    uint32_t link_up;
  };
};

struct QueueCreated {
  Handle handle;
  uint32_t number;
  uint64_t ring;
};

struct CreateJfc {
  static constexpr CommandType kType = DialectCommand(1);
  uint32_t depth;
  Handle channel;
  uint64_t element;
  uint64_t async_element;
  using Reply = QueueCreated;
};
using DestroyJfc = DestroyWithEvents<DialectCommand(2)>;

// It was armed with a record unread that it wants, so its event is due, unless that has come since.
struct WakeJfc {
  static constexpr CommandType kType = DialectCommand(3);
  Handle handle;
  using Reply = Nothing;
};

struct CreateJfr {
  static constexpr CommandType kType = DialectCommand(4);
  Handle domain;
  Handle jfc;
  uint32_t number;  // 0 for any.
  uint32_t depth;
  uint32_t max_segments;
  uint32_t mode;
  uint32_t min_rnr_timer;
  uint32_t has_token;
  uint32_t token;
  uint64_t element;
  uint64_t cookie;
  using Reply = QueueCreated;
};
using DestroyJfr = DestroyWithEvents<DialectCommand(5)>;

// Each of these two changes what it is asked to, if anything, and tells how the queue is then.
struct ModifyJfr {
  static constexpr CommandType kType = DialectCommand(6);
  Handle handle;
  uint32_t mask = 0;
  uint32_t threshold = 0;
  uint32_t state = 0;
  struct Reply {
    uint32_t threshold;
    uint32_t state;
  };
};

struct ModifyJfs {
  static constexpr CommandType kType = DialectCommand(7);
  Handle handle;
  uint32_t changes_state = 0;
  uint32_t state = 0;
  struct Reply {
    uint32_t state;
  };
};

// With a JFR it is a jetty, which the other commands take for a JFS too.
struct CreateJfs {
  static constexpr CommandType kType = DialectCommand(8);
  Handle domain;
  Handle jfc;
  Handle jfr = kNoHandle;
  Handle receive_jfc = kNoHandle;
  uint32_t number = 0;
  uint32_t depth;
  uint32_t max_segments;
  uint32_t max_inline;
  uint32_t mode;
  uint32_t order_type;
  uint32_t priority;
  uint32_t rnr_retry;
  uint32_t err_timeout;
  uint32_t error_suspend;
  uint32_t outorder_comp;
  uint64_t element;
  uint64_t cookie;
  using Reply = QueueCreated;
};
using DestroyJfs = DestroyWithEvents<DialectCommand(9)>;

// Takes back the requests that never began, if the queue has stopped. They are its latest.
struct FlushJfs {
  static constexpr CommandType kType = DialectCommand(10);
  Handle handle;
  struct Reply {
    uint64_t count;
  };
};

}  // namespace fauxnic::channel::urma
