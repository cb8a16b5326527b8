#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include "core/fifo.h"
#include "sim/replay/foresight.h"
#include "traces/census.h"

// What the planner makes of a trace, for the player to perform.
namespace fauxnic::replay {

struct Thread;
struct Step;
using Waiters = absl::InlinedVector<Thread*, 1>;

// A line's place in the recording, and then in the replay.
struct Mark {
  bool done() const { return done_at != kNever; }

  uint64_t ordinal = 0;
  Time recorded_at{};
  const Thread* thread = nullptr;
  Time done_at = kNever;
  Waiters waiters = {};
};
using MarkPtr = std::shared_ptr<Mark>;

// How far a send queue has got in the replay.
struct Progress {
  uint64_t ordinal = 0;  // Of the line that made it.
  // Requests, signalled or not. Of a jetty's, it has only those for which Step::counts holds,
  // and only up to the first that isn't over.
  uint64_t retired = 0;
  uint64_t writes_landed = 0;
  Time last_landed_at{};
  Waiters waiters = {};
};
using ProgressPtr = std::shared_ptr<Progress>;

// The base of whatever a target makes of an object.
struct Resource {
  virtual ~Resource() = default;

  uint32_t number = 0;  // Of a queue pair or an XRC SRQ.
};

// A completion that the replay has had, and the trace has yet to ask for.
struct Arrived {
  trace::Completion completion;  // Its `src_qp` is the replay's own number.
  const Resource* cq = nullptr;
};

// One of the trace's objects. The planner runs ahead of the player, so each has its own part.
struct Node {
  trace::ObjectPtr object;

  // The planner's.
  MarkPtr last_change;
  MarkPtr last_use;
  std::vector<MarkPtr> mentions;  // Of each thread, the last call that named it.
  // The send queues that it must outlast, each until so many of its requests have retired.
  absl::flat_hash_map<ProgressPtr, uint64_t> users;
  Fifo<MarkPtr> unclaimed_receives;
  int64_t receives_pending = 0;  // Posted and not completed.
  uint64_t messages_early = 0;   // That were sent before their receives were posted.
  uint64_t writes = 0;
  uint64_t counted = 0;   // A jetty's requests, as its Progress counts them.
  MarkPtr last_address;   // That a context has made.
  uint32_t unpolled = 0;  // Signalled requests.
  const Failure* failure = nullptr;

  // The player's.
  std::shared_ptr<Resource> resource;
  ProgressPtr progress;
  Fifo<Arrived> sent;
  Fifo<Arrived> received;
  Waiters waiters;
};
using NodePtr = std::shared_ptr<Node>;

struct Retirement {
  ProgressPtr queue;
  uint64_t count = 0;
};

struct Landing {
  ProgressPtr queue;
  uint64_t writes = 0;
  uint64_t retired = 0;  // That shows it too.
};

// Where a connection or a datagram leads.
struct Peer {
  std::optional<uint32_t> host;  // The census's number.
  NodePtr qp;
};

// What few steps need.
struct Details {
  std::vector<std::pair<trace::Handle, NodePtr>> uses;
  std::vector<NodePtr> destroyed;
  trace::ModifyQp attributes;  // All that a queue pair has after a change.
  std::vector<Retirement> retirements;
};

// A line, with its handles, keys and numbers resolved, and with all that it waits for.
struct Step {
  // Not being trivial, it spares each line the clearing of all its bytes.
  Step() {}  // NOLINT(modernize-use-equals-default)

  // Whether a jetty's request is sure to end by itself, so that its Progress counts it.
  bool counts() const {
    return held_until == 0 && (!fails || failure->status == IBV_WC_RNR_RETRY_EXC_ERR);
  }

  // What a line other than a post or a completion names. Null for no handle.
  Node* Use(trace::Handle handle) const {
    for (const auto& [known, node] : details->uses) {
      if (known == handle) return node.get();
    }
    return nullptr;
  }

  trace::Record record;
  NodePtr subject;
  Peer peer;
  NodePtr helper;  // A datagram's address, an XRC request's SRQ, or a completion's CQ.
  // Null where no key has that number.
  absl::InlinedVector<NodePtr, 1> local_keys;
  NodePtr remote_key;
  std::optional<uint64_t> srq;  // The serial number of the one whose receive a message is to use.
  std::unique_ptr<Details> details;

  uint64_t request = 0;  // As its Progress counts.
  uint64_t request_line = 0;
  bool receive = false;
  bool continues = false;            // The call that posted the step before posted this too.
  const Failure* failure = nullptr;  // If this request fails, or follows one that does.
  bool fails = false;
  uint64_t held_until = 0;  // The line that a straggler is posted with.

  MarkPtr mark;
  absl::InlinedVector<MarkPtr, 2> after;  // Of other threads.
  MarkPtr anchor;  // The latest of those and of its own thread's. Its think time counts from there.
  Time think{};
  std::optional<Landing> landing;
  Time start = kNever;  // Once all of that has happened.
};

}  // namespace fauxnic::replay
